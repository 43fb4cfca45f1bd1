"""What a document gives a translator, and takes back."""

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
    results: Sequence[Result]  # of each segment, with a further doubt if it could not be put in


class Document(ABC):
    segments: list[Segment]
    source_language: str | None = None  # if the file names it
    is_html = False

    @abstractmethod
    def filled(self, results: Sequence[Result]) -> Filled:
        """`results` has one translation for each segment."""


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
