import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model folder or a checkpoint")
    parser.add_argument(
        "--format",
        required=True,
        choices=["ctranslate2", "huggingface", "cmpt"],
        help="for serving without torch, or in int8; for stock transformers; or a model folder, from a checkpoint",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--quantization",
        default="float32",
        choices=["float32", "int8", "float16", "bfloat16"],
        help="of a CTranslate2 model's weights (%(default)s)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a folder of the same format")


def run(args: Namespace) -> None:
    from fairseq_cmpt.interop.export import export

    export(args.model, args.out, args.format, args.quantization, args.overwrite)
    logger.info("wrote %s", args.out)
