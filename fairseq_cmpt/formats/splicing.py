"""Translates a text file by replacing stretches of it, so that all else stays to the byte."""

import codecs
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import regex

from fairseq_cmpt.formats.documents import BROKEN_MARKUP, BrokenMarkup, Document, Filled, InputFile, Segment, unpaired
from fairseq_cmpt.text.results import MADE_UP, Result

SHORT_TAG = re.compile(r"</?[gx]\d+/?>")
_TAG = re.compile("(<[^<>]*>)")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # which an escape can stand for, and no model can read


class Place(NamedTuple):
    """A stretch of a file, and the texts in it."""

    start: int
    end: int
    texts: Sequence[str]
    write: Callable[..., str]  # makes the new stretch from their translations; may raise `BrokenMarkup`


class Spliced(Document):
    holds_messages = False  # a program fills their placeholders, and would fail on one that was made up

    def __init__(self, file: InputFile, text: str, places: Iterable[Place]) -> None:
        self._text, self._mark = text, "\ufeff" if file.content.startswith(codecs.BOM_UTF8) else ""
        readable = (one for one in places if all(t.strip() and not _HALF_CHARACTER.search(t) for t in one.texts))
        self._places = sorted(readable, key=lambda place: place.start)
        line_starts = [0, *(found.end() for found in re.finditer("\r\n?|\n", text))]
        self.segments = [Segment(bisect(line_starts, one.start), text) for one in self._places for text in one.texts]

    def filled(self, results: Sequence[Result]) -> Filled:
        parts, done, remaining, checked = [self._mark], 0, iter(results), list[Result]()
        for place in self._places:
            own = list(islice(remaining, len(place.texts)))
            try:
                parts += self._text[done : place.start], self._written(place, own)
                done = place.end
            except BrokenMarkup:
                own = [result.with_doubts(BROKEN_MARKUP) for result in own]
            checked += own
        return Filled("".join(parts) + self._text[done:], checked)

    def paragraphs(self) -> list[Segment]:
        return [Segment(line, SHORT_TAG.sub("", text)) for line, text in super().paragraphs()]

    def _written(self, place: Place, results: list[Result]) -> str:
        texts = [one.text if one.text.strip() else source for one, source in zip(results, place.texts, strict=True)]
        if texts and texts == list(place.texts):
            return self._text[place.start : place.end]
        if self.holds_messages and any(doubt.kind == MADE_UP for one in results for doubt in one.doubts):
            raise BrokenMarkup
        return place.write(*texts)


def declarations(pattern: str, text: str, value: str) -> Iterator[Place]:
    """Sets the pattern's group to `value`, as where a file names its language."""
    return (Place(*found.span(1), (), lambda: value) for found in re.finditer(pattern, text))


class Inline(dict[str, str]):
    """The markup behind the short tags that a translator is given: `<g1>…</g1>` around words, and `<x2/>` alone."""

    def single(self, markup: str) -> str:
        self[tag := f"<x{len(self) + 1}/>"] = markup
        return tag

    def pair(self, opening: str, closing: str) -> tuple[str, str]:
        tags = f"<g{len(self) + 1}>", f"</g{len(self) + 1}>"
        self.update(zip(tags, (opening, closing), strict=True))
        return tags

    def shown(self, text: str, markup: regex.Pattern[str], unescape: Callable[[str], str]) -> str:
        """`text` with short tags. The groups `opens` and `closes` of `markup` hold the name of a paired tag."""
        parts, opened, done = list[str](), list[tuple[str, int]](), 0
        for found in markup.finditer(text):
            parts.append(unescape(text[done : found.start()]))
            done = found.end()
            if opened and found["closes"] == opened[-1][0]:
                _, first = opened.pop()
                parts[first], tag = self.pair(self[parts[first]], found[0])
            else:
                tag = self.single(found[0])
                if found["opens"]:
                    opened.append((found["opens"], len(parts)))
            parts.append(tag)
        return "".join(parts) + unescape(text[done:])

    def check(self, source: str, translation: str) -> None:
        """Raises `BrokenMarkup` if the translation has lost, repeated or crossed the source's tags."""
        wanted, found = ([tag for tag in _TAG.findall(text) if tag in self] for text in (source, translation))
        if unpaired(filter(SHORT_TAG.fullmatch, found)) or sorted(wanted) != sorted(found):
            raise BrokenMarkup

    def written(self, text: str, escape: Callable[[str], str]) -> str:
        """`text` with the markup in place of its tags."""
        return "".join(self[part] if part in self else escape(part) for part in _TAG.split(text))
