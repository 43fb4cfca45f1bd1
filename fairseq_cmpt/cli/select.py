from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_encoding, add_overwrite, positive
from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.translation.selecting import select


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder, best where its run left it")
    add("pool", type=Path, nargs="+", metavar="POOL", help="untranslated text: a sentence a line, or documents")
    add("--count", type=positive(int), metavar="N", help="choose at most N sentences")
    add("--words", type=positive(int), metavar="N", help="choose at most N words; syllables in Tibetan and Chinese")
    add("--output", type=Path, metavar="FILE", help="a sentence a line, best first (standard output)")
    add_overwrite(parser)
    add("--columns", metavar="NAMES", help="of a table, by heading, letter or number, as in title,C")
    add_encoding(parser)


def run(args: Namespace) -> list[str]:
    check_outputs(args.output, overwrite=args.overwrite)
    reading = FileOptions(args.encoding, args.columns or ())
    chosen = select(args.model, args.pool, args.count, words=args.words, reading=reading)
    if args.output:
        with text_output(args.output, args.overwrite) as output:
            print(*chosen, sep="\n", file=output)
    return chosen


def show(chosen: list[str], args: Namespace) -> None:
    if not args.output:
        print(*chosen, sep="\n")
