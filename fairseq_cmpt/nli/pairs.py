"""Reads sentence pairs: JSON lines, or a table under a header."""

import csv
import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.tables import HEADER_SEARCH_ROWS, unquote
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import name_of, read_lines

logger = logging.getLogger(__name__)

NLI = "nli"  # the name of its head, its label set and its files
LABELS = ("entailment", "neutral", "contradiction")
_UNLABELLED = ("", "-", "-1")
# Of the premise, the hypothesis and the label: in SNLI and MultiNLI, in SICK, and in most others.
_USUAL_COLUMNS = (
    ("sentence1", "sentence_a", "premise", "text_a"),
    ("sentence2", "sentence_b", "hypothesis", "text_b"),
    ("gold_label", "entailment_label", "entailment_judgment", "label"),
)
_REMEDY = "name the columns, like --columns premise,hypothesis,label"

Numbered = Iterator[tuple[int, str]]
Records = Iterator[tuple[int, list[str]]]


class Pair(NamedTuple):
    premise: str
    hypothesis: str
    label: str | None = None


@dataclass(frozen=True)
class PairFormat:
    columns: Sequence[str] = ()  # names of the premise, the hypothesis and the label
    labels: Sequence[str] = LABELS
    encoding: str = "utf-8"
    quotes: str | None = None  # what a quoted cell of a tab-separated table means: "text" or "syntax"

    def __post_init__(self) -> None:
        if len(self.columns) not in (0, 2, 3):
            raise UserError("--columns takes the names of the premise, the hypothesis and the label")
        if not 2 <= len(self.labels) == len({label.casefold() for label in self.labels if label}):
            raise UserError("--labels takes two or more different labels, like yes,no")

    def names(self, count: int) -> list[Sequence[str]]:
        """For each of the first `count` columns, the names that it may have."""
        given: list[Sequence[str]] = [[name] for name in self.columns]
        return [*given, *_USUAL_COLUMNS[len(given) :]][:count]


def nli_labels(card: ModelCard) -> tuple[str, ...]:
    """Refuses a model that cannot classify."""
    if NLI not in card.labels:
        raise UserError("this model has no classifier; name one from cmpt nli train")
    return card.labels[NLI]


def read_labelled_pairs(path: Path, format: PairFormat) -> tuple[list[Pair], int]:
    """The labelled pairs, and how many were skipped for having no label."""
    known = {label.casefold(): label for label in format.labels}
    pairs, skipped = [], 0
    for line, (premise, hypothesis, written) in _records(path, format, columns=3):
        label = written.strip().casefold()
        if label in known:
            pairs.append(_whole(Pair(premise, hypothesis, known[label]), path, line))
        elif label in _UNLABELLED:
            skipped += 1
        else:
            raise UserError(
                f"{name_of(path)}, line {line}: unknown label {written!r:.40}; the labels are "
                f"{', '.join(format.labels)} (--labels names others, in training), and - for none"
            )
    if not pairs:
        raise UserError(f"{name_of(path)} has no labelled pair")
    return pairs, skipped


def read_pairs(path: Path, format: PairFormat) -> Iterator[Pair]:
    """Every pair, labelled or not. Here a table of just two columns needs no header."""
    return (_whole(Pair(*cells), path, line) for line, cells in _records(path, format, columns=2))


def _whole(pair: Pair, path: Path, line: int) -> Pair:
    for side in ("premise", "hypothesis"):
        if not getattr(pair, side).strip():
            raise UserError(f"{name_of(path)}, line {line}: the {side} is empty; fill it in, in merged cells too")
    return pair


def _records(path: Path, format: PairFormat, columns: int) -> Records:
    """Each row that has a sentence. A spreadsheet's empty rows may still be numbered."""
    return ((line, cells) for line, cells in _rows(path, format, columns) if any(map(str.strip, cells[:2])))


def _rows(path: Path, format: PairFormat, columns: int) -> Records:
    lines = enumerate(read_lines(path, format.encoding), start=1)
    rows = ((number, line) for number, line in lines if line.strip(" \t,;"))
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return iter(())
    if top[0][1].lstrip().startswith("{"):
        return _json_records(chain(top, rows), name_of(path), format.names(columns))
    fewest_missing = [names[0] for names in format.names(columns)]
    for position, (_, line) in enumerate(top):
        for separator in "\t,;":
            titles = line.split(separator)
            places, missing = _places(titles, format.names(columns))
            fewest_missing = min(fewest_missing, missing, key=len)
            if not missing:
                body = chain(top[position + 1 :], rows)
                cells = _split_at_tabs(body, path, format, line) if separator == "\t" else _csv(body, path, separator)
                return _chosen_cells(cells, name_of(path), len(titles), places)
    if columns == 2 and not format.columns and top[0][1].count("\t") == 1:
        logger.info("%s has no header that names its columns, so line %d is a pair too", name_of(path), top[0][0])
        return _chosen_cells(_split_at_tabs(chain(top, rows), path, format, ""), name_of(path), 2, [0, 1])
    if len(fewest_missing) < columns:
        raise UserError(f"{name_of(path)}: the header has no column for {', '.join(fewest_missing)}; {_REMEDY}")
    wanted = ", ".join(fewest_missing)
    raise UserError(f"{name_of(path)}, line {top[0][0]}: neither JSON lines nor a header with {wanted}; {_REMEDY}")


def _places(titles: list[str], names: list[Sequence[str]]) -> tuple[list[int], list[str]]:
    """Where the columns are, and the names of those that are missing."""
    bare = list(map(_bare, titles))
    found = [[bare.index(name) for name in map(_bare, choices) if name in bare] for choices in names]
    missing = [choices[0] for choices, places in zip(names, found, strict=True) if not places]
    return [places[0] for places in found if places], missing


@lru_cache(maxsize=256)  # JSON lines repeat their titles in every row
def _bare(title: str) -> str:
    return re.sub(r'[\s_"]', "", title).casefold()


def _json_records(rows: Numbered, origin: str, names: list[Sequence[str]]) -> Records:
    for number, line in rows:
        try:
            record = json.loads(line)
            titles, values = list(record), list(record.values())
            json.dumps(record, ensure_ascii=False).encode()  # refuses an escaped lone surrogate
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise UserError(f"{origin}, line {number}: no JSON object; put one whole object on each line") from None
        places, missing = _places(titles, names)
        if missing:
            raise UserError(f"{origin}, line {number}: no key for {', '.join(missing)}; {_REMEDY}")
        cells = [values[place] for place in places]
        if not all(isinstance(sentence, str) for sentence in cells[:2]):
            raise UserError(f"{origin}, line {number}: the premise and the hypothesis must be strings")
        yield number, ["" if cell is None else re.sub(r"\r?\n", " ", str(cell)) for cell in cells]


def _split_at_tabs(rows: Numbered, path: Path, format: PairFormat, header: str) -> Records:
    """Published sets use quotation marks as text, and leave them unbalanced. A spreadsheet doubles them."""
    quotes = format.quotes or ("syntax" if header.startswith('"') else None)
    for number, line in rows:
        cells = line.split("\t")
        yield number, [unquote(cell, quotes, path, number) if quotes or '""' in cell else cell for cell in cells]


def _csv(rows: Numbered, path: Path, separator: str) -> Records:
    for number, line in rows:
        try:
            yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise UserError(
                f"{name_of(path)}, line {number}: broken quotation marks or a line break in a cell ({error}); "
                "save it tab-separated, or as JSON lines"
            ) from None


def _chosen_cells(records: Records, origin: str, width: int, places: list[int]) -> Records:
    for number, cells in records:
        # Editors strip the tabs of empty cells from a row's end.
        if len(cells) <= max(places) or any(map(str.strip, cells[width:])):
            remedy = "; write - for a missing label" * (len(places) == 3 and len(cells) == places[-1])
            raise UserError(f"{origin}, line {number}: {len(cells)} columns, but the table has {width}{remedy}")
        yield number, [cells[place] for place in places]
