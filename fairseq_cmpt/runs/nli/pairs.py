"""Reads NLI's sentence pairs from CSV, TSV, JSON or a workbook, and checks that a model can classify them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple, NoReturn

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.guessing.dialects import (
    HEADER_SEARCH_ROWS,
    find_header,
    one_split,
    read_tables,
    refuse_sheets_of_splits,
)
from fairseq_cmpt.corpus.guessing.headings import read_heading
from fairseq_cmpt.corpus.labels import NLI, room_for_text
from fairseq_cmpt.formats.lines import name_of
from fairseq_cmpt.formats.rows import Cells
from fairseq_cmpt.formats.tables import Table, column_named
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

LABELS = ("entailment", "neutral", "contradiction")
_UNLABELLED = ("", "-", "-1")
# The usual headings of the premise, the hypothesis and the label, as in SNLI, MultiNLI, SICK and XNLI.
_USUAL_COLUMNS = (
    ("sentence1", "sentence_a", "premise", "text_a", "前提"),
    ("sentence2", "sentence_b", "hypothesis", "hypo", "text_b", "假设"),
    ("gold_label", "entailment_label", "entailment_judgment", "label", "标签"),
)
_REMEDY = "name the columns, like --columns premise,hypothesis,label"


class Pair(NamedTuple):
    premise: str
    hypothesis: str
    label: str | None = None


@dataclass(frozen=True)
class PairFormat:
    columns: Sequence[str] = ()  # names of the premise, the hypothesis and the label
    labels: Sequence[str] = LABELS  # each a name, or like `0=entailment` where the file writes it otherwise
    encoding: str = "utf-8"
    quotes: str | None = None  # what a quoted cell of a tab-separated table means: "text" or "syntax"
    label_spellings: Sequence[str] = ()  # the labels given like `0=entailment`; `labels` keeps only the names

    def __post_init__(self) -> None:
        if len(self.columns) not in (0, 2, 3):
            raise UserError("--columns takes the names of the premise, the hypothesis and the label")
        written = {label.partition("=")[0].strip().casefold() for label in self.labels}
        names = tuple(dict.fromkeys(label.split("=", 1)[-1].strip() for label in self.labels))
        is_distinct = len(written) == len(self.labels) and len(names) == len(set(map(str.casefold, names)))
        if len(names) < 2 or not is_distinct or "" in {*written, *names}:
            raise UserError("--labels takes two or more different labels, like yes,no or 0=no,1=yes")
        if spellings := tuple(label for label in self.labels if "=" in label):
            object.__setattr__(self, "label_spellings", spellings)
            object.__setattr__(self, "labels", names)

    def names_by_spelling(self) -> dict[str, str]:
        spellings = (label.partition("=")[::2] for label in self.label_spellings)
        own = {written.strip().casefold(): name.strip() for written, name in spellings}
        return {name.casefold(): name for name in self.labels} | own

    def places(self, headings: list[str], count: int) -> list[int | None]:
        """Returns the indices in `headings` of the first `count` columns, with None for a missing one."""
        given: list[Sequence[str]] = [[name] for name in self.columns]
        choices = [*given, *_USUAL_COLUMNS[len(given) :]][:count]
        found = ([column_named(name, headings) for name in names] for names in choices)
        return [next((place for place in places if place is not None), None) for places in found]


def nli_labels(card: ModelCard) -> tuple[str, ...]:
    """Returns the labels of the model's NLI head. Refuses a model that has none."""
    if NLI not in card.labels:
        raise UserError("this model has no classifier; name one from cmpt nli train")
    return card.labels[NLI]


def over_long_pairs(tokenizer: Tokenizer, positions: int, pairs: Sequence[Sequence[str]]) -> list[int]:
    """Returns the indices of the pairs that do not fit into an encoder of so many `positions`."""
    room = room_for_text(tokenizer, positions)
    sides = (tokenizer.encode_batch([pair[side] for pair in pairs]) for side in (0, 1))
    return [index for index, pieces in enumerate(zip(*sides, strict=True)) if sum(map(len, pieces)) > room]


def refuse_over_long(place: str, positions: int, flag: str = "--over-long cut") -> NoReturn:
    """Raises the error for an over-long pair. Cutting is not the default, as it can remove the deciding words."""
    raise UserError(f"{place}: the pair is over the model's {positions} tokens; shorten it, or pass {flag}")


def read_labelled_pairs(path: Path, format: PairFormat) -> tuple[list[Pair], int]:
    """Returns the labelled pairs, and how many rows were skipped for having no label."""
    numbered, skipped = read_numbered_pairs(path, format)
    return [pair for _, pair in numbered], skipped


def read_numbered_pairs(path: Path, format: PairFormat) -> tuple[list[tuple[int, Pair]], int]:
    """Like `read_labelled_pairs`, with each pair's line number."""
    known, pairs, skipped = format.names_by_spelling(), [], 0
    for line, (premise, hypothesis, written) in _rows(path, format, columns=3):
        label = written.casefold()
        label = label if label in known else label.removesuffix(".0")  # as pandas writes a column with gaps
        if not (premise or hypothesis):  # a spreadsheet's empty rows may still be numbered
            continue
        if label in known:
            pairs.append((line, _whole(Pair(premise, hypothesis, known[label]), path, line)))
        elif label in _UNLABELLED:
            skipped += 1
        else:
            names = format.labels
            spellings = range(len(names)) if label.isdecimal() else ascii_uppercase
            remedy = ",".join(f"{spelling}={name}" for spelling, name in zip(spellings, names, strict=False))
            raise UserError(
                f"{name_of(path)}, line {line}: unknown label {written!r:.40}; the labels are {', '.join(names)}, "
                f"and - for none; say what the file's own mean, like --labels {remedy}"
            )
    if not pairs:
        raise UserError(f"{name_of(path)} has no labelled pair")
    return pairs, skipped


def read_pairs(path: Path, format: PairFormat) -> Iterator[tuple[int, Pair | None]]:
    """Yields each row's line number and unlabelled pair, or None if blank. A two-column table needs no header."""
    for line, (premise, hypothesis) in _rows(path, format, columns=2):
        yield line, _whole(Pair(premise, hypothesis), path, line) if premise or hypothesis else None


def _whole(pair: Pair, path: Path, line: int) -> Pair:
    for side in ("premise", "hypothesis"):
        if not getattr(pair, side):
            raise UserError(f"{name_of(path)}, line {line}: the {side} is empty; fill it in, in merged cells too")
    return pair


def _rows(path: Path, format: PairFormat, columns: int) -> Iterator[Cells]:
    def is_header(cells: list[str]) -> bool:
        return None not in format.places(cells, columns)

    options = ReadOptions(format.encoding, quotes=format.quotes)
    tables = read_tables(path, options, lambda cells: format.places(cells, 2) != [None, None])
    headed = {table: place for table in tables if (place := find_header(table, is_header)) is not None}
    if columns == 3:
        refuse_sheets_of_splits(headed)
    for table in headed or tables[:1]:
        if table not in headed:
            yield from _without_header(table, format, columns)
            continue
        line, headings = table.top[headed[table]]
        places = [place for place in format.places(headings, columns) if place is not None]
        for place in places[:2]:
            cells = [cells[place] for _, cells in table.top[headed[table] + 1 :] if "".join(cells[place : place + 1])]
            if cells and not format.columns and all(cell.isdecimal() for cell in cells):
                raise UserError(
                    f"{table.place}: {headings[place]} holds numbers, but sentences must be strings; {_REMEDY}"
                )
        remedy = "; write - for a missing label" if columns == 3 else ""
        yield from (one_split if columns == 3 else Table.body)(table, line, len(headings), places, remedy)
    if passed_over := [table.layout.sheet for table in tables if table not in (headed or tables[:1])]:
        logger.warning("%s: passed over, as they have no such header: sheets %s", path, ", ".join(passed_over))


def _without_header(table: Table, format: PairFormat, columns: int) -> Iterator[Cells]:
    if not table.top:
        return table.body(0, 2, range(columns))
    line, cells = table.top[0]
    if len(format.columns) >= columns and all(name.isdecimal() and int(name) for name in format.columns):
        places, width = [int(name) - 1 for name in format.columns[:columns]], max(len(row[1]) for row in table.top)
        return (one_split if columns == 3 else Table.body)(table, 0, width, places)
    if columns == 3 or format.columns or table.has_keys or len(cells) != 2:
        _refuse_header(table, format, columns)
    if all(len(cell) > 3 and read_heading(cell, ()).is_plain and cell[0].isalpha() for cell in cells):
        raise UserError(f"{table.place}, line {line} may be a header; if so, {_REMEDY}, and if not, pass --columns 1,2")
    logger.info("%s has no header that names its columns, so line %d is a pair too", table.place, line)
    return table.body(0, 2, [0, 1])


def _refuse_header(table: Table, format: PairFormat, columns: int) -> NoReturn:
    names = [*format.columns, *(usual[0] for usual in _USUAL_COLUMNS[len(format.columns) :])]
    missing = min(
        (
            [name for name, place in zip(names, format.places(cells, columns), strict=False) if place is None]
            for _, cells in table.top[: 1 if table.has_keys else HEADER_SEARCH_ROWS]
        ),
        key=len,
    )
    if table.has_keys:
        raise UserError(f"{table.place}, line 1: no key for {', '.join(missing)}; {_REMEDY}")
    if len(missing) < columns:
        raise UserError(f"{table.place}: the header has no column for {', '.join(missing)}; {_REMEDY}")
    raise UserError(
        f"{table.place}, line {table.top[0][0]}: neither JSON nor a header with {', '.join(missing)}; {_REMEDY}, "
        "or where there is no header, number them, like --columns 1,2,3"
    )
