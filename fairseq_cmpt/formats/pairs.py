"""Reads a corpus's file as rows of text. A reader is told where the text is, and guesses nothing."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.formats.catalogues import Entry
from fairseq_cmpt.formats.endings import CATALOGUES, read_whole
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.formats.rows import (
    GAP,
    FileLayout,
    Languages,
    NoPairs,
    Notes,
    Row,
    Rows,
    cached_by_file,
    closed_up,
    refuse_long,
)
from fairseq_cmpt.formats.tables import SEPARATED, TABLES, WORKBOOKS, json_texts, open_table, table_pairs
from fairseq_cmpt.formats.xliff import XliffCatalogue
from fairseq_cmpt.formats.xml_units import UNIT_FORMATS, sgml_segments, unit_pairs
from fairseq_cmpt.support.errors import UserError

# The formats of files that hold both sides.
PAIR_FORMATS = (*TABLES, *CATALOGUES, *UNIT_FORMATS)
# The readers of files that hold one side. Each takes a path and an encoding.
SIDE_FORMATS: dict[str, Callable[[Path, str], Iterator[str]]] = {
    ".txt": read_lines,
    **dict.fromkeys((".sgm", ".sgml", ".xml"), sgml_segments),
    ".jsonl": json_texts,
}
SIDES = ("source", "target")

_INLINE_ELEMENT = re.compile(r"</?g\d+>|(<x\d+/>)")


def reader_keys(ending: str) -> tuple[str, ...]:
    """Returns the manifest keys that apply to one of `PAIR_FORMATS`. Only text formats need an encoding."""
    own = ["sheet"] if ending in WORKBOOKS else ["encoding"]
    if ending in SEPARATED:
        own += ["separator", "quotes"]
    return ("columns", "header_rows", "width", "language_columns", *own) if ending in TABLES else ("columns",)


def read_pairs(
    path: Path, ending: str, encoding: str, layout: FileLayout, languages: Languages, notes: Notes, line_break: str
) -> Rows:
    """The pairs of a file in one of `PAIR_FORMATS`, in the order of `languages`. `line_break` joins a cell's lines."""
    if ending in TABLES:
        return table_pairs(open_table(path, ending, encoding, layout), languages, notes, line_break)
    if ending in CATALOGUES:
        return catalogue_pairs(path, ending, layout.columns, notes)
    return unit_pairs(path, UNIT_FORMATS[ending], layout.columns or languages, notes)


class Messages(NamedTuple):
    languages: tuple[str | None, str | None]  # the source's and the target's, as the file writes them
    rows: list[tuple[int, Row]]
    notes: Notes


def catalogue_pairs(path: Path, ending: str, columns: tuple[str, ...], notes: Notes) -> Rows:
    if columns not in ((), SIDES, SIDES[::-1]):
        raise UserError(f"{path} is a catalogue; give source and target as its columns, in the order of its languages")
    messages = read_messages(path, ending)
    notes.update(messages.notes)
    return ((line, row[::-1] if columns == SIDES[::-1] else row) for line, row in messages.rows)


@cached_by_file(256)
def read_messages(path: Path, ending: str) -> Messages:
    catalogue, notes = CATALOGUES[ending](read_whole(path), str(path)), Notes()

    def plain(text: str) -> str:
        if isinstance(catalogue, XliffCatalogue):
            text, count = _INLINE_ELEMENT.subn(lambda element: GAP if element[1] else "", text)
            notes["inline codes removed"] += count
        return closed_up(text)

    finished = [entry for entry in catalogue.entries if entry.finished]
    rows = [(one.line, refuse_long((plain(_source(one)), plain(one.target)), path, one.line)) for one in finished]
    notes["unfinished messages passed over"] = len(catalogue.entries) - len(finished)
    if not rows:
        raise NoPairs(
            f"{path} has no finished message among its {len(catalogue.entries):,}; name a translated catalogue"
        )
    return Messages((catalogue.source_language, catalogue.target_language), rows, +notes)


def _source(entry: Entry) -> str:
    """Returns the source for an entry's translation: "%d files" and not "One file", if that shows the number."""
    shows_number = entry.plural and "%" in entry.target and "%" not in entry.source
    return (entry.plural or "") if shows_number else entry.source
