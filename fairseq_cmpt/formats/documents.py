"""The interface of a document: it gives segments to translate, and is filled with their translations."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.formats.lines import refuse_garbling
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Doubt, Result, Severity

BROKEN_MARKUP = Doubt("markup", "is left untranslated, as its translation breaks its markup", Severity.FAULT)


class BrokenMarkup(ValueError):
    """A translation has lost, repeated or crossed its source's tags."""


class Unsupported(UserError):
    """A file has a supported ending, but is of another kind."""


class FileOptions(NamedTuple):
    """How the user wants a file to be read."""

    encoding: str = "utf-8"
    columns: str | Sequence[str | int] = ()  # of a table, to translate; one string may list several, with commas
    reflow: bool = False  # joins hard-wrapped lines
    is_running_text: bool = False  # its reader cuts it up, so a line may have any length


class InputFile(NamedTuple):
    """What every format's reader is given."""

    content: bytes
    name: str  # for messages
    to: str  # the language that it is translated into
    options: FileOptions = FileOptions()

    def text(self, encoding: str | None = None) -> str:
        """The content without a byte-order mark. It is read in the user's encoding, unless another is given."""
        encoding = encoding or self.options.encoding
        try:
            refuse_garbling(self.content, Path(self.name), encoding)
            return self.content.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise UserError(f"unknown --encoding {encoding}; try utf-8, gb18030 or utf-16") from None
        except UnicodeError as error:
            line = self.content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            remedy = "save it as UTF-8, or give cmpt translate its --encoding"
            raise UserError(f"{self.name}, line {line}: not valid {encoding}; {remedy}") from None


class Segment(NamedTuple):
    line: int  # in the document; where it has no lines, the number of a paragraph, a slide or a row
    text: str


class Filled(NamedTuple):
    content: str | bytes  # the whole document
    results: Sequence[Result]  # one for each segment, with an added doubt if it could not be inserted

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else self.content.decode()

    @property
    def data(self) -> bytes:
        return self.content.encode() if isinstance(self.content, str) else self.content


class Document(ABC):
    segments: list[Segment]
    source_language: str | None = None  # if the file names it
    is_html = False  # segments hold inline tags, and their text is escaped

    @abstractmethod
    def filled(self, results: Sequence[Result]) -> Filled:
        """Returns the document with `results` in it, which has one translation for each segment."""

    def paragraphs(self) -> list[Segment]:
        """The text as a reader sees it, in order and without tags."""
        if not self.is_html:
            return self.segments
        return [Segment(line, without_tags(text)) for line, text in self.segments]


def without_tags(markup: str) -> str:
    """The plain text of a segment that is HTML."""
    return html.unescape(re.sub("<[^<>]*>", "", markup.replace("<br ", " <br "))).strip()


def unpaired(tags: Iterable[str]) -> list[str]:
    """The opening and closing tags that have no partner, or that cross another pair."""
    left: list[str] = []
    for tag in tags:
        if left and tag == f"</{left[-1][1:-1].split()[0]}>":
            left.pop()
        elif not tag.endswith("/>"):
            left.append(tag)
    return left
