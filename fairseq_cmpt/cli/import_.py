import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import NameOrFolder
from fairseq_cmpt.cli.prepare import add_reading_arguments, read_options
from fairseq_cmpt.corpus.sources import find_sources

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=NameOrFolder, metavar="SOURCE", help="a Hugging Face folder, or a name on the hub"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL")
    parser.add_argument(
        "--trim-to",
        type=Path,
        nargs="+",
        metavar="CORPUS",
        help="keep the pieces that this training text uses, and make the vocabulary lossless",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model folder")
    add_reading_arguments(parser)


def run(args: Namespace) -> None:
    sources = find_sources(args.trim_to, read_options(args)) if args.trim_to else []

    from fairseq_cmpt.interop.importing import import_model, trimmed

    stored = import_model(args.source)
    if sources:
        rows = (row for source in sources if source.split == "train" for _, row in source.rows())
        stored = trimmed(stored, (text for row in rows for text in row))
    stored.save(args.out, args.overwrite)
    logger.info("wrote %s", args.out)
