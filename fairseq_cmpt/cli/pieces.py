"""`cmpt encode` and `cmpt decode`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import Subcommand, add_input
from fairseq_cmpt.formats.lines import MAX_LINE_CHARACTERS, name_of, read_blocks, read_lines
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

_LONGEST_SPELLING = len("<0xF0> <0x9F> <0x98> <0x80> ")  # the most that one character takes as pieces


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA_OR_MODEL", help="the folder that has the vocabulary")
    parser.add_argument("--ids", action="store_true", help="numbers, in place of pieces")
    add_input(parser)


def _encode(args: Namespace) -> None:
    tokenizer = Tokenizer.load(args.folder)
    for block in read_blocks(args.input, args.encoding):
        lines = (" ".join(map(str, ids)) if args.ids else tokenizer.spell(ids) for ids in tokenizer.encode_batch(block))
        print(*lines, sep="\n", flush=True)


def _decode(args: Namespace) -> None:
    tokenizer = Tokenizer.load(args.folder)
    known = {str(index): index for index in range(len(tokenizer))} if args.ids else tokenizer.ids
    lines = read_lines(args.input, args.encoding, max_characters=_LONGEST_SPELLING * (MAX_LINE_CHARACTERS + 1))
    for number, line in enumerate(lines, start=1):
        try:
            print(tokenizer.decode([known[piece] for piece in line.split()]))
        except KeyError as unknown:
            raise UserError(
                f"{name_of(args.input)}, line {number}: {str(unknown)[:40]} is not in the vocabulary of "
                f"{args.folder}; decode with the folder and the flags that encoded it"
            ) from None


ENCODE = Subcommand(_add_arguments, _encode)
DECODE = Subcommand(_add_arguments, _decode)
