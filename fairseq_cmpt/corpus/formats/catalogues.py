"""The finished messages of a PO, TS or XLIFF catalogue, as pairs."""

import re
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.catalogues.base import Entry
from fairseq_cmpt.catalogues.formats import CATALOGUES, read_whole
from fairseq_cmpt.catalogues.xliff import XliffCatalogue
from fairseq_cmpt.corpus.formats.base import GAP, NoPairs, Notes, Row, Rows, cached_by_file, closed_up, refuse_long
from fairseq_cmpt.support.errors import UserError

SIDES = ("source", "target")

_INLINE_ELEMENT = re.compile(r"</?g\d+>|(<x\d+/>)")


class Messages(NamedTuple):
    languages: tuple[str | None, str | None]  # of the source and the target, as the file writes them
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
            text, count = _INLINE_ELEMENT.subn(lambda element: GAP * bool(element[1]), text)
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
    """Beside a language's one form, which shows the number, "%d files" is right and "One file" is not."""
    shows_number = entry.plural and "%" in entry.target and "%" not in entry.source
    return (entry.plural or "") if shows_number else entry.source
