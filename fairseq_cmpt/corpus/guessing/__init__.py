"""All guessing about a corpus: from the names and the first rows of its files to the entries of its manifest."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction


@dataclass(frozen=True)
class ReadOptions:
    """What the user's flags settle, for every file."""

    encoding: str = "utf-8"
    pair: Direction | None = None  # for files whose names give none
    quotes: str | None = None  # what a quoted cell of a table means: "text" or "syntax"
    columns: Sequence[str] = ()  # of a table: their headings, or their numbers from 1


class Ambiguous(UserError):
    """A file could be read in several ways, and its entry in a manifest would settle which."""

    def __init__(self, message: str) -> None:
        super().__init__(f"{message}; or describe the file in a manifest (docs/data.md#the-manifest)")


@cache
def warn_once(message: str) -> None:
    """`cmpt train` looks at its corpus more than once."""
    logging.getLogger(__name__).warning("%s", message)
