"""Guesses a table's layout: where its titles and its header end, and which of its sheets hold the pair."""

import re
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

import regex

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.columns import Column, ColumnChooser, columns_of, fits_script, holds_text
from fairseq_cmpt.corpus.guessing.dialects import (
    HEADER_SEARCH_ROWS,
    find_header,
    one_split,
    read_tables,
    refuse_sheets_of_splits,
    split_columns,
)
from fairseq_cmpt.corpus.guessing.headings import mentions_heading, read_heading
from fairseq_cmpt.formats.rows import Cells, FileLayout, Languages, NoPairs
from fairseq_cmpt.formats.tables import FINAL_STOP, Table, column_named
from fairseq_cmpt.support.errors import warn_once
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, is_wrong_script, scripts_of

_SHORT_LABEL = regex.compile(r"(?=.{0,24}[\p{L}\p{M}\d)]$)(?!.*\p{Han}{9})\S+( \S+){0,2}")


def table_languages(path: Path, options: ReadOptions) -> list[str]:
    """Returns the languages that the headings of a table's text columns name."""
    found: list[str] = []
    for table in read_tables(path, options, partial(_is_header, languages=())):
        if (place := find_header(table, partial(_is_header, languages=()))) is not None:
            columns = columns_of(table.top[place][1], table.top[place + 1 :], ())
            if len(tags := [column for column in columns if column.names_languages]) == 2:
                found += [as_code(cell) for column in tags for cell in column.cells]
                continue
            chosen = [column_named(name, table.top[place][1]) for name in options.columns]
            columns = [columns[place] for place in chosen if place is not None] or columns
            found += [one.heading.language for one in columns if one.heading.language and one.may_be_side]
    return list(dict.fromkeys(found))


def table_layouts(path: Path, languages: Languages, options: ReadOptions) -> list[tuple[str, FileLayout]]:
    """The format and the layout of each table in the file that holds the pair."""
    tables = read_tables(path, options, partial(_is_header, languages=languages, named=options.columns))
    tables, found, errors = [table for table in tables if table.top[table.has_keys :]], {}, []
    for table in tables:
        try:
            found[table] = _TableGuess(table, languages, options.columns)
        except NoPairs as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    # If other sheets show the pair, one without its headings or its scripts is taken for notes.
    found = {table: guess for table, guess in found.items() if options.columns or guess.shows_the_pair()} or found
    if others := [table.layout.sheet for table in tables if table not in found]:
        warn_once(f"{path}: passed over, as they hold no {'-'.join(languages)} pairs: sheets {', '.join(others)}")
    refuse_sheets_of_splits(found, Ambiguous)
    return [(table.ending, guess.layout()) for table, guess in found.items()]


class _TableGuess:
    """Finds one table's pairs. `named` is what --columns gave, and a `row` is an index into the table's `top`."""

    def __init__(self, table: Table, languages: Languages, named: Sequence[str]) -> None:
        self.table, self.top, self.languages, self.named = table, table.top, languages, named
        self.header_rows = self.width = 0
        self.sides: list[Column] = []
        self.language_columns: list[Column] = []
        row = 0 if table.has_keys else find_header(table, partial(_places_named, named))
        if row is None:
            row = find_header(table, partial(_is_header, languages=languages))
        if row is None or self._is_a_pair_too(row):
            self._find_start()
        else:
            self._use_header(row)

    def shows_the_pair(self) -> bool:
        sides = zip(self.sides, self.languages, strict=True)
        return all(side.heading.language or fits_script(side.cells, code) for side, code in sides)

    def layout(self) -> FileLayout:
        table, line, columns = self.table, self.header_rows, [*self.sides, *self.language_columns]
        if split_columns(table, line, places := [column.place for column in columns]):
            deque(one_split(table, line, self.width, places), maxlen=0)
        # A column is named by its heading if that is unique, and otherwise by its number.
        unique = {title: place for place, title in reversed(list(enumerate(dict(self.top).get(line, []))))}
        unique = {title: place for title, place in unique.items() if title and not title.isdecimal()}
        names = tuple(one.title if unique.get(one.title) == one.place else str(one.place + 1) for one in columns)
        return table.layout._replace(columns=names[:2], language_columns=names[2:], header_rows=line, width=self.width)

    def _use_header(self, row: int) -> None:
        table, languages, named = self.table, self.languages, self.named
        (self.header_rows, titles), *rows = self.top[row:]
        columns, self.width = columns_of(titles, rows, languages), len(titles)
        # A second row of headings may say the same in another language, or name the languages under their roles.
        if rows[1:] and not table.has_keys and _is_header(rows[0][1], languages):
            second = columns_of(rows[0][1], rows[1:], languages)
            if all(one.heading.is_plain for one in second if one.is_text and one.title):
                is_clearer = len(second) == self.width and not (named or any(one.heading.language for one in columns))
                self.header_rows, columns = (
                    rows[0][0],
                    second if is_clearer else columns_of(titles, rows[1:], languages),
                )
        if table.has_keys and len(rows) == 1 and not _is_header(titles, languages, named):
            raise NoPairs(f"{table.place} is one object, whose keys name no pair; name the keys with --columns")
        if places := _places_named(named, titles):
            self.sides = [columns[place] for place in places]
            return
        self.sides = ColumnChooser(table, columns, languages).choose(named)
        labels = [column for column in columns if column.names_languages]
        if len(labels) == 2 and not any(side.heading.language or side in labels for side in self.sides):
            in_order = partial(sorted, key=lambda column: (column.heading.kind == "target", column.place))
            self.sides, self.language_columns = in_order(self.sides), in_order(labels)

    def _find_start(self) -> None:
        """Finds the first pair of a table that has no header of known words."""
        table, top = self.table, self.top
        first = next((n for n, (_, cells) in enumerate(top[:HEADER_SEARCH_ROWS]) if sum(map(bool, cells)) > 1), None)
        split_rows = sum(len(cells) > 1 for _, cells in top)
        if first is None or (not table.layout.sheet and 3 * split_rows < len(top) - first):
            raise NoPairs(
                f"{table.place}, line {top[0][0]}: no tab or other separator between two texts; put each pair on a "
                "row, or name a file of one language like train.zh"
            )
        for row in range(first, min(first + HEADER_SEARCH_ROWS, len(top))):
            if not _is_unknown_header(top[row:], self.languages):
                return self._start_with_pair(row)
            if not _is_unknown_header(top[row + 1 :], self.languages):  # otherwise this row was a title with a comma
                return self._use_header(row)
        raise Ambiguous(f"{table.place}: cannot tell where its pairs start; add a header: {', '.join(self.languages)}")

    def _start_with_pair(self, row: int) -> None:
        rows, self.header_rows = self.top[row:], self.top[row - 1][0] if row else 0
        ((width, _),) = Counter(len(cells) for _, cells in rows if len(cells) > 1).most_common(1)
        columns = columns_of([""] * width, rows, self.languages)
        self.sides = ColumnChooser(self.table, columns, self.languages).choose(self.named)
        if not self.named and self._may_be_header(row):
            self._ask_if_header(row, [side.place for side in self.sides])
        # A longer row has a separator in its last sentence, unless the rest is in another script.
        language = self.languages[self.sides[1].place > self.sides[0].place]
        extra = [cell for _, cells in rows for cell in cells[width:] if cell]
        are_notes = extra and all(is_wrong_script(cell, language) for cell in extra)
        self.width = max(len(cells) for _, cells in rows) if are_notes else width

    def _is_a_pair_too(self, row: int) -> bool:
        """True if a header-like row is probably a pair, as `English,中文` is in a word list with pairs above it."""
        cells = self.top[row][1]
        headings = [read_heading(cell, self.languages) for cell in cells]
        places = [place for place, one in enumerate(headings) if one.language or one.kind in ("source", "target")]
        pairs = 0
        for _, above in self.top[:row]:
            texts = [cell for place, cell in enumerate(above) if place in places and holds_text([cell])]
            pairs += len(texts) > 1 and all(any(fits_script([one], code) for one in texts) for code in self.languages)
        # Language codes are never a pair, so one row above them is taken for a title in two languages.
        titles = int(all(is_known_language(as_code(cells[place])) for place in places))
        if pairs <= titles or _places_named(self.named, cells):
            return False
        if not self.named and sum(one.is_plain for one in headings) > 1:
            self._ask_if_header(row, places[:2])
        return True

    def _may_be_header(self, row: int) -> bool:
        """True if this row alone is short, lacks a full stop, or mentions languages or sentences, as a header might."""
        languages = self.languages
        first, *below = ([cells[one.place] for one in self.sides if cells[one.place :]] for _, cells in self.top[row:])

        def stands_out(has_trait: Callable[[str], object]) -> bool:
            return all(map(has_trait, first)) and not any(all(map(has_trait, other)) for other in below)

        if len(below) < 3 or sum(map(bool, first)) < 2 or any(map(FINAL_STOP.search, first)):
            return False
        if not all(map(_SHORT_LABEL.fullmatch, first)):
            lacks_stops = stands_out(lambda cell: cell and not FINAL_STOP.search(cell))
            return lacks_stops or stands_out(partial(mentions_heading, languages=languages))
        # A row of unknown words, each in its column's own script, is more likely a pair than a header.
        in_own_scripts = len(set(map(scripts_of, languages)) - {()}) == 2 and not any(
            is_wrong_script(cell, code) or any(read_heading(cell, languages))
            for cell, code in zip(first, languages, strict=True)
        )
        return stands_out(_SHORT_LABEL.fullmatch) and not in_own_scripts

    def _ask_if_header(self, row: int, places: Sequence[int]) -> NoReturn:
        line, cells = self.top[row]
        names, numbers = ",".join(cells[place] for place in places), ",".join(str(place + 1) for place in places)
        raise Ambiguous(
            f"{self.table.place}, line {line}: this row may be a header or a pair; start the table with a header of "
            f"{' and '.join(self.languages)}, and keep only pairs below it; or for a corpus, pass --columns '{names}' "
            f"if it is a header and --columns {numbers} if it is a pair, in the order of the languages"
        )


def _is_header(cells: list[str], languages: Languages, named: Sequence[str] = ()) -> bool:
    """True if the row names both sides, each by its language or as the source or the target."""
    if _places_named(named, cells):
        return True
    headings = [heading for cell in cells if (heading := read_heading(cell.strip(), languages)).kind != "aside"]
    bases = {identify(one.language).base for one in headings if one.language}
    plain = [one for one in headings if one.is_plain]
    wanted = {identify(code).base for code in languages}
    stated = {one.language for one in plain if one.language and (not wanted or identify(one.language).base in wanted)}
    if len(stated) > 1:
        return bool(wanted) or len(bases) > 1
    if len(bases) > 1 and len(plain) == len(headings) and any(as_code(cell) in languages for cell in cells):
        return True
    # With other words around them, names of languages could be part of sentences.
    are_labels = all(
        _SHORT_LABEL.fullmatch(cell.strip()) or not read_heading(cell, languages).language for cell in cells
    )
    return {"source", "target"} <= {one.kind for one in plain} or (len(wanted) > 1 and wanted <= bases and are_labels)


def _places_named(named: Sequence[str], headings: list[str]) -> list[int]:
    places = [column_named(name, headings) for name in named if not name.isdecimal()]
    return [place for place in places if place is not None] if len(places) == 2 and None not in places else []


def _is_unknown_header(rows: list[Cells], languages: Languages) -> bool:
    """True if the first row looks like a header, although it does not name both sides.

    The signs are heading words, a word above a column of numbers, or a label in another script than its column's.
    """
    columns = [column for column in columns_of(rows[0][1], rows[1:], languages) if column.cells]
    texts = [column for column in columns if column.is_text]
    titles = [column.title for column in texts]
    if len({title.casefold() for title in titles}) < 2 or not all(map(_SHORT_LABEL.fullmatch, filter(None, titles))):
        return False
    if any(
        all(re.search(r"\d", cell) for cell in column.cells) and not re.search(r"\d", column.title)
        for column in columns
        if not column.is_text and len(column.cells) == len(rows) - 1
    ):
        return True
    has_sentences = any(not _SHORT_LABEL.fullmatch(cell) for column in texts for cell in column.cells)
    headings = [column.heading for column in texts if column.title and column.heading.kind != "aside"]
    if len(headings) > 1 and all(one.is_plain and (has_sentences or not one.language) for one in headings):
        return True
    return any(
        is_wrong_script(column.title, language)
        and not any(is_wrong_script(cell, language) for cell in column.cells[:20])
        for column in texts
        for language in languages
        if has_sentences
    )
