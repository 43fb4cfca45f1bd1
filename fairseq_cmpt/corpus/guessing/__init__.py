"""Guesses the entries of a corpus's manifest, from the names and the first rows of its files."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction


@dataclass(frozen=True)
class ReadOptions:
    """The user's reading flags, which apply to every file."""

    encoding: str = "utf-8"
    pair: Direction | None = None  # for files whose names give none
    quotes: str | None = None  # what a quoted cell of a table means: "text" or "syntax"
    columns: Sequence[str] = ()  # a table's two columns, by heading or by number from 1


class Ambiguous(UserError):
    """A file could be read in several ways, and its entry in a manifest would settle which."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}; or describe the file in a manifest (docs/data.md#the-manifest)")
