"""`cmpt import` and `cmpt export`."""

import logging
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.cli.arguments import NameOrFolder, Subcommand, warn_of_unused
from fairseq_cmpt.cli.prepare import add_reading_arguments, read_options
from fairseq_cmpt.corpus.sources import find_sources

logger = logging.getLogger(__name__)


def _add_import_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=NameOrFolder,
        metavar="SOURCE",
        help="a name on the Hugging Face hub, such a model's folder, or a stock fairseq checkpoint or its folder",
    )
    add("--out", type=Path, required=True, metavar="MODEL")
    add("--trim-to", type=Path, nargs="+", metavar="CORPUS", help="keep only the pieces that this training text needs")
    add("--to", metavar="LANG", help="the language that a model without tags writes (as its files say)")
    add("--license", "--licence", metavar="ID", help="its licence, like cc-by-4.0 (as its model card says)")
    add("--deepnorm", action=BooleanOptionalAction, help="whether a BART is the CMPT authors' (guessed)")
    add("--overwrite", action="store_true", help="replace an earlier model folder")

    add = parser.add_argument_group("a stock fairseq checkpoint").add_argument
    add("--data", type=Path, metavar="DIR", help="the folder of its dictionaries (sought around it)")
    add("--vocab", type=Path, nargs="+", metavar="FILE", help="its SentencePiece model, or its two (sought around it)")
    add_reading_arguments(parser)


def _import(args: Namespace) -> None:
    sources = find_sources(args.trim_to, read_options(args)) if args.trim_to else []

    from fairseq_cmpt.saved.interop.from_fairseq import checkpoint_in, import_checkpoint
    from fairseq_cmpt.saved.interop.importing import import_model, trimmed, writing_only

    if checkpoint := checkpoint_in(Path(args.source)):
        stored = import_checkpoint(checkpoint, args.data, args.vocab or (), args.to)
    else:
        warn_of_unused(args, "on a Hugging Face model", "data", "vocab")
        stored = import_model(args.source, args.deepnorm)
    if args.to:
        stored = writing_only(stored, args.to)
    if sources:
        rows = (row for source in sources if source.split == "train" for _, row in source.rows())
        stored = trimmed(stored, (text for row in rows for text in row))
    assert stored.card.imported is not None
    imported = replace(stored.card.imported, license=args.license or stored.card.imported.license)
    replace(stored, card=replace(stored.card, imported=imported)).save(args.out, args.overwrite)
    if imported.license:
        logger.info("its licence, %s, also binds what you fine-tune from it", imported.license)
    logger.info("wrote %s", args.out)


def _add_export_arguments(parser: ArgumentParser) -> None:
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
        help="the number format of a CTranslate2 model's weights (%(default)s)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a folder of the same format")


def _export(args: Namespace) -> None:
    from fairseq_cmpt.saved.interop.export import export

    export(args.model, args.out, args.format, args.quantization, args.overwrite)
    logger.info("wrote %s", args.out)


IMPORT = Subcommand(_add_import_arguments, _import)
EXPORT = Subcommand(_add_export_arguments, _export)
