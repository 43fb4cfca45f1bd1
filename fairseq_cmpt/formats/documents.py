"""The interface of a document: it gives segments to translate, and is filled with their translations."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from fairseq_cmpt.text.results import Result


class Segment(NamedTuple):
    line: int  # in the document
    text: str


class Filled(NamedTuple):
    text: str  # the whole document
    results: Sequence[Result]  # one for each segment, with an added doubt if it could not be inserted


class Document(ABC):
    segments: list[Segment]
    source_language: str | None = None  # if the file names it
    is_html = False

    @abstractmethod
    def filled(self, results: Sequence[Result]) -> Filled:
        """Returns the document with `results` in it, which has one translation for each segment."""


class PlainText(Document):
    """Each line with text is a segment. Line ends stay as they are."""

    def __init__(self, text: str) -> None:
        self._parts = re.split(r"(\r\n?|\n)", text)
        self.segments = [Segment(number, line) for number, line in enumerate(self._parts[::2], 1) if line.strip()]

    def filled(self, results: Sequence[Result]) -> Filled:
        parts = list(self._parts)
        for segment, result in zip(self.segments, results, strict=True):
            parts[2 * segment.line - 2] = result.text
        return Filled("".join(parts), results)
