from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_input
from fairseq_cmpt.text.lines import read_blocks
from fairseq_cmpt.text.tokenizer import Tokenizer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA_OR_MODEL", help="the folder that has the vocabulary")
    parser.add_argument("--ids", action="store_true", help="numbers, in place of pieces")
    add_input(parser)


def run(args: Namespace) -> None:
    tokenizer = Tokenizer.load(args.folder)
    for block in read_blocks(args.input, args.encoding):
        lines = (" ".join(map(str, ids)) if args.ids else tokenizer.spell(ids) for ids in tokenizer.encode_batch(block))
        print(*lines, sep="\n", flush=True)
