"""WMT's test sets: one XML file with both sides since 2021, and before that an SGML file for each side."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from fairseq_cmpt.corpus.formats.base import (
    Languages,
    NoPairs,
    Notes,
    ReadOptions,
    Rows,
    labels_for,
    one_segment,
    refuse_long,
)
from fairseq_cmpt.corpus.formats.xml import read_elements
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code
from fairseq_cmpt.text.lines import read_text

_MAX_CHARACTERS = 64_000_000
_ENTITY = re.compile(r"&#?\w{1,8};")


def languages_of(path: Path, options: ReadOptions) -> list[str]:
    documents = read_elements(path, "doc", "XML")
    return list(dict.fromkeys(label for document in documents for label in _sides(document) if label))


def read_rows(path: Path, languages: Languages, options: ReadOptions, notes: Notes) -> Rows:
    """The source, and the first reference of each segment. Systems' translations are not read."""
    seen: dict[str, None] = {}
    has_pairs = False
    for document in read_elements(path, "doc", "XML"):
        sides = _sides(document)
        seen |= dict.fromkeys(sides)
        labels = [labels_for(language, sides) for language in languages]
        if any(len(choices) != 1 for choices in labels):
            notes["documents without both sides passed over"] += 1
            continue
        first, second = (_segments(sides[choices[0]], notes) for choices in labels)
        for key, (line, text) in first.items():
            if key in second:
                has_pairs = True
                yield line, refuse_long((text, second[key][1]), path, line)
        if unpaired := len(first.keys() ^ second.keys()):
            notes["segments without a translation passed over"] += unpaired
    if not has_pairs:
        found = " and ".join(seen) or "no"
        raise NoPairs(
            f"{path} is a WMT set with {found} text, and no {'-'.join(languages)} pair; "
            "take the release with references, or use its codes in the name or in --pair"
        )


def read_segments(path: Path, encoding: str) -> Iterator[str]:
    """The text of each <seg>. These files leave `&` and `<` bare, so no XML parser reads them."""
    text = read_text(path, encoding, _MAX_CHARACTERS)
    tags, opened = list(re.finditer(r"(?i)<(/?)seg\b[^<>]{0,500}>", text)), None
    if not tags:
        raise NoPairs(f"{path} has no <seg>, as WMT's files have; save its text, a sentence a line")
    for tag in tags:
        if bool(tag[1]) != (opened is not None) or (tag is tags[-1] and not tag[1] and not tag[0].endswith("/>")):
            line = text.count("\n", 0, (opened or tag).start()) + 1
            raise UserError(f"{path}, line {line}: <seg> and </seg> do not match; copy the file again")
        if opened:
            segment = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text[opened.end() : tag.start()])
            yield refuse_long((one_segment(segment),), path, 1)[0]
        elif tag[0].endswith("/>"):
            yield ""
            continue
        opened = None if opened else tag


def _sides(document: etree._Element) -> dict[str, list[etree._Element]]:
    sides: dict[str, list[etree._Element]] = {}
    for side in document.iter("{*}src", "{*}ref"):
        sides.setdefault(as_code(side.get("lang", "")), []).append(side)
    return sides


def _segments(versions: list[etree._Element], notes: Notes) -> dict[tuple[str | None, int], tuple[int, str]]:
    """By id, and by its turn where an id comes again."""
    segments: dict[tuple[str | None, int], tuple[int, str]] = {}
    for version in versions:
        turns = Notes()
        for segment in version.iter("{*}seg"):
            turns[name := segment.get("id", "")] += 1
            if (name, turns[name]) in segments:
                notes["further references passed over"] += 1
            elif text := one_segment("".join(segment.itertext())):
                segments[name, turns[name]] = segment.sourceline, text
    return segments
