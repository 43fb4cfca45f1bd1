"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from collections.abc import Callable
from math import inf
from pathlib import Path

from fairseq_cmpt.text.lines import STANDARD_INPUT


def positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < inf:
            raise ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number


def names(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace("-", "_").replace(",", " ").split())


def add_encoding(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", help="like gb18030 or utf-16; zh=gb18030 is for files that end in .zh (utf-8)"
    )


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument("--input", type=Path, default=STANDARD_INPUT, metavar="FILE", help="(standard input)")
    add_encoding(parser)
