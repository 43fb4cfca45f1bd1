from argparse import Namespace

from fairseq_cmpt.cli.encode import add_arguments
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS, name_of, read_lines
from fairseq_cmpt.text.tokenizer import Tokenizer

__all__ = ["add_arguments", "run"]

_LONGEST_SPELLING = len("<0xF0> <0x9F> <0x98> <0x80> ")  # of one character


def run(args: Namespace) -> None:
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
