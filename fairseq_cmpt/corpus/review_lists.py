"""Reads a review list that a person has worked on, or the table of corrections that the page writes."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.guessing.dialects import find_header, read_tables
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.formats.tables import JSON, SEPARATED, WORKBOOKS, Table, column_named
from fairseq_cmpt.support.text_tables import MACHINE_HEADING, as_typed
from fairseq_cmpt.text.languages import find_language

logger = logging.getLogger(__name__)

# A reviewer may add a column for the corrections, and the server names the languages.
_SIDES, _LANGUAGES = ("source", "translation"), ("source_lang", "target_lang")
_OPTIONAL = ("severity", MACHINE_HEADING, *_LANGUAGES, "correction")
_LONGEST_SOURCE_OF_OK = 12  # characters; for a button's label, OK may be the translation


class ReviewedRow(NamedTuple):
    line: int
    source: str
    translation: str  # as the reviewer left it
    labels: tuple[str, ...]  # of its two languages; empty where the table names none
    is_reviewed: bool | None  # None if the list has no second copy of the model's translation to tell that by

    def may_be_in(self, side: int, language: str) -> bool:
        return self.labels[side] in ("", "auto") or find_language(self.labels[side], [language]) is not None


class ReviewList(NamedTuple):
    place: str
    rows: list[ReviewedRow]


def review_lists(path: Path, options: ReadOptions) -> Iterator[ReviewList]:
    """Yields each table of the file that is a review list, or names each row's direction. --columns makes it plain."""
    if path.is_file() and ending_of(path.name) in (*SEPARATED, *WORKBOOKS, *JSON) and not options.columns:
        for table in read_tables(path, options, _is_header):
            if (header := find_header(table, _is_header)) is not None:
                yield ReviewList(table.place, [row for row in _rows(table, header) if row.source and row.translation])


def _is_header(cells: list[str]) -> bool:
    has_sides = all(column_named(name, cells) is not None for name in _SIDES)
    return has_sides and any(column_named(name, cells) is not None for name in _OPTIONAL)


def _rows(table: Table, header: int) -> Iterator[ReviewedRow]:
    start, headings = table.top[header]
    places = {name: place for name in (*_SIDES, *_OPTIONAL) if (place := column_named(name, headings)) is not None}
    for line, cells in table.body(start, len(headings), list(places.values())):
        row = dict(zip(places, map(as_typed, cells), strict=True))
        if _is_a_remark(row.get("correction", ""), row["source"]):
            logger.warning(
                "%s, line %d: %s is no translation, and is passed over", table.place, line, row["correction"]
            )
            row["correction"] = ""
        labels = tuple(row.get(name, "") for name in _LANGUAGES)
        yield ReviewedRow(line, row["source"], row.get("correction") or row["translation"], labels, _is_reviewed(row))


def _is_a_remark(correction: str, source: str) -> bool:
    """True for a tick, or for OK beside a sentence."""
    is_a_sign = not any(map(str.isalnum, correction)) and any(map(str.isalnum, source))
    return bool(correction) and (is_a_sign or (correction.casefold() == "ok" and len(source) > _LONGEST_SOURCE_OF_OK))


def _is_reviewed(row: dict[str, str]) -> bool | None:
    """A row that nobody touched is the model's own doubtful output."""
    if row.get("correction"):
        return True
    if MACHINE_HEADING in row:
        return row["translation"] != row[MACHINE_HEADING]
    return None if "severity" in row else "correction" not in row
