"""The finished messages of a PO, TS or XLIFF catalogue, as pairs."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.catalogues.base import Entry, language_meant
from fairseq_cmpt.catalogues.formats import CATALOGUES, ending_of, read_whole
from fairseq_cmpt.catalogues.xliff import XliffCatalogue
from fairseq_cmpt.corpus.formats.base import (
    GAP,
    Languages,
    NoPairs,
    Notes,
    ReadOptions,
    Row,
    Rows,
    closed_up,
    labels_for,
    refuse_long,
)
from fairseq_cmpt.corpus.formats.columns import fits_script
from fairseq_cmpt.corpus.formats.xml import root_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, split_codes

_USUAL_SOURCE = "en"
_INLINE_ELEMENT = re.compile(r"</?g\d+>|(<x\d+/>)")


class _Messages(NamedTuple):
    labels: tuple[str | None, str | None]  # of the source and the target, where the file gives them
    rows: list[tuple[int, Row]]
    notes: Notes


def languages_of(path: Path, options: ReadOptions) -> list[str]:
    """A source that is not named is English, as gettext and Qt expect."""
    (source, target), rows, _ = _read(path)
    if not source and target and not fits_script([row[0] for _, row in rows], _USUAL_SOURCE):
        raise UserError(f"{path} names no source language, and it is not English; pass both, like --pair zh-{target}")
    if (source or _USUAL_SOURCE) == target:
        raise NoPairs(f"{path} has {target} on both sides; name a catalogue of another language")
    return [source or _USUAL_SOURCE, target] if target else []


def read_rows(path: Path, languages: Languages, options: ReadOptions, notes: Notes) -> Rows:
    labels, rows, own_notes = _read(path)
    notes.update(own_notes)
    orders = [
        order
        for order in (languages, languages[::-1])
        if all(not label or labels_for(language, [label]) for language, label in zip(order, labels, strict=True))
    ]
    if not orders:
        stated = "-".join(label or _USUAL_SOURCE for label in labels)
        raise NoPairs(f"{path} says that it is {stated}, not {'-'.join(languages)}; use that in the name or in --pair")
    sides = list(zip(*(row for _, row in rows[:200]), strict=True))
    order = max(orders, key=lambda order: (sum(map(fits_script, sides, order)), identify(order[0]).base == "en"))
    return ((line, row if order == languages else row[::-1]) for line, row in rows)


def _read(path: Path) -> _Messages:
    status = path.stat()
    return _messages(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=256)  # a corpus is read in several passes, and a catalogue is slow to parse
def _messages(path: Path, *version: int) -> _Messages:
    ending = ending_of(path.name)
    ending = ending if ending in CATALOGUES else "." + root_of(path).lower()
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
    source, target = map(_label, (catalogue.source_language, catalogue.target_language))
    words = split_codes(path.name.lower().removesuffix(".gz").rpartition(".")[0], "[-_.]")
    if not target and len(words) == 1 and len(identify(words[0]).base) == 2 and is_known_language(words[0]):
        target = words[0]  # as in po/zh_CN.po
    source = source and language_meant(source, (row[0] for _, row in rows))
    target = target and language_meant(target, (row[1] for _, row in rows))
    return _Messages((source, target), rows, +notes)


def _source(entry: Entry) -> str:
    """Beside a language's one form, which shows the number, "%d files" is right and "One file" is not."""
    shows_number = entry.plural and "%" in entry.target and "%" not in entry.source
    return (entry.plural or "") if shows_number else entry.source


def _label(written: str | None) -> str | None:
    """Templates hold such words as LANGUAGE and C, and gettext writes `sr@latin` and `zh_CN.UTF-8`."""
    label = as_code(written or "").replace("@latin", "_latn").replace("@cyrillic", "_cyrl")
    label = re.sub(r"\.[\w]*", "", label).replace("@", "_")
    return label if re.fullmatch("[a-z]{2,3}(_[a-z0-9]+)*", label) else None
