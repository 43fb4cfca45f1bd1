"""The layout of a table of pairs: where its titles and its header end, and which of its sheets hold the pair."""

import re
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import regex

from fairseq_cmpt.corpus.formats.base import Cells, FileLayout, Languages, NoPairs
from fairseq_cmpt.corpus.formats.tables import FINAL_STOP, Table, column_named
from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions, warn_once
from fairseq_cmpt.corpus.guessing import tables as opening
from fairseq_cmpt.corpus.guessing.columns import Column, choose_sides, columns_of, fits_script, holds_text, may_be_side
from fairseq_cmpt.corpus.guessing.headings import mentions_heading, read_heading
from fairseq_cmpt.corpus.guessing.tables import HEADER_SEARCH_ROWS, find_header, read_tables
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, is_wrong_script, scripts_of

_SHORT_LABEL = regex.compile(r"(?=.{0,24}[\p{L}\p{M}\d)]$)(?!.*\p{Han}{9})\S+( \S+){0,2}")


class _Pairs(NamedTuple):
    after_line: int  # of the header or the last title
    width: int
    sides: Sequence[Column]
    tags: Sequence[Column] = ()  # columns that name each row's own two languages


def table_languages(path: Path, options: ReadOptions) -> list[str]:
    """Those that the headings of text columns name."""
    found: list[str] = []
    for table in read_tables(path, options, partial(_is_header, languages=())):
        if (place := find_header(table, partial(_is_header, languages=()))) is not None:
            columns = columns_of(table.top[place][1], table.top[place + 1 :], ())
            if len(tags := [column for column in columns if column.names_languages]) == 2:
                found += [as_code(cell) for column in tags for cell in column.cells]
                continue
            chosen = [column_named(name, table.top[place][1]) for name in options.columns]
            columns = [columns[place] for place in chosen if place is not None] or columns
            found += [one.heading.language for one in columns if one.heading.language and may_be_side(one)]
    return list(dict.fromkeys(found))


def table_layouts(path: Path, languages: Languages, options: ReadOptions) -> list[tuple[str, FileLayout]]:
    """The format and the layout of each table in the file that holds the pair."""
    is_header = partial(_is_header, languages=languages, named=options.columns)
    tables = [table for table in read_tables(path, options, is_header) if table.top[table.has_keys :]]
    found, errors = {}, []
    for table in tables:
        try:
            found[table] = _find_pairs(table, languages, options.columns, is_header)
        except NoPairs as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    # Beside sheets of pairs, one without headings or text in the pair's scripts holds notes.
    sure = {table: one for table, one in found.items() if options.columns or _shows_the_pair(one.sides, languages)}
    found = sure or found
    if others := [table.layout.sheet for table in tables if table not in found]:
        warn_once(f"{path}: passed over, as they hold no {'-'.join(languages)} pairs: sheets {', '.join(others)}")
    opening.refuse_sheets_of_splits(found, Ambiguous)
    return [(table.ending, _layout(table, *one)) for table, one in found.items()]


def _layout(table: Table, after_line: int, width: int, sides: Sequence[Column], tags: Sequence[Column]) -> FileLayout:
    places = [column.place for column in (*sides, *tags)]
    if opening.split_columns(table, after_line, places):
        deque(opening.one_split(table, after_line, width, places), maxlen=0)
    header = dict(table.top).get(after_line, [])

    def name(column: Column) -> str:
        """Its heading, if the reader would find it by that, and otherwise its number."""
        title = column.title
        is_clear = title and not title.isdecimal() and title in header and header.index(title) == column.place
        return title if is_clear else str(column.place + 1)

    columns, language_columns = tuple(map(name, sides)), tuple(map(name, tags))
    return table.layout._replace(
        columns=columns, header_rows=after_line, width=width, language_columns=language_columns
    )


def _shows_the_pair(sides: Sequence[Column], languages: Languages) -> bool:
    return all(
        side.heading.language or fits_script(side.cells, code) for side, code in zip(sides, languages, strict=True)
    )


def _is_header(cells: list[str], languages: Languages, named: Sequence[str] = ()) -> bool:
    """It names both sides, each by its language or as the source or the target."""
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


def _find_pairs(
    table: Table, languages: Languages, named: Sequence[str], is_header: Callable[[list[str]], bool]
) -> _Pairs:
    header = find_header(table, partial(_places_named, named))
    header = 0 if table.has_keys else find_header(table, is_header) if header is None else header
    if header is not None and not _is_a_pair_too(table, header, languages, named):
        return _pairs_under(table, header, languages, named)
    filled = [sum(map(bool, cells)) for _, cells in table.top]
    first = next((place for place, count in enumerate(filled[:HEADER_SEARCH_ROWS]) if count > 1), None)
    if first is None or (
        not table.layout.sheet and 3 * sum(len(row[1]) > 1 for row in table.top) < len(filled) - first
    ):
        raise NoPairs(
            f"{table.place}, line {table.top[0][0]}: no tab or other separator between two texts; put each pair on a "
            "row, or name a file of one language like train.zh"
        )
    for place in range(first, min(first + HEADER_SEARCH_ROWS, len(table.top))):
        cells, rows = table.top[place][1], table.top[place + 1 :]
        if rows and _is_unknown_header(cells, rows, languages):
            # A title with a comma looks the same, and the real header follows it.
            if rows[1:] and _is_unknown_header(rows[0][1], rows[1:], languages):
                continue
            return _pairs_under(table, place, languages, named)
        width = _usual_width(table.top[place:])
        sides = choose_sides(table, columns_of([""] * width, table.top[place:], languages), languages, named)
        if not named:
            _refuse_doubtful_header(table, place, sides, languages)
        width = _width_with_notes(table.top[place:], width, sides, languages)
        return _Pairs(table.top[place - 1][0] if place else 0, width, sides)
    raise Ambiguous(f"{table.place}: cannot tell where its pairs start; add a header row: {', '.join(languages)}")


def _is_a_pair_too(table: Table, header: int, languages: Languages, named: Sequence[str]) -> bool:
    """In a list of words, `English,中文` may be a pair like those above it."""
    cells = table.top[header][1]
    headings = {place: one for place, cell in enumerate(cells) if any(one := read_heading(cell, languages))}
    places = [place for place, one in headings.items() if one.language or one.kind in ("source", "target")]
    above = [[row[place] for place in places] for _, row in table.top[:header] if len(row) > max(places, default=0)]
    pairs = [
        row
        for row in above
        if all(any(holds_text([cell]) and fits_script([cell], code) for cell in row) for code in languages)
        and sum(holds_text([cell]) for cell in row) > 1
    ]
    # Codes are no words, so one row above them is a title in two languages.
    has_codes = all(is_known_language(as_code(cells[place])) for place in places)
    if len(pairs) <= has_codes or _places_named(named, cells):
        return False
    if not named and sum(one.is_plain for one in headings.values()) > 1:
        _ask_if_header(table, header, places[:2], languages)
    return True


def _pairs_under(table: Table, header: int, languages: Languages, named: Sequence[str]) -> _Pairs:
    (line, titles), rows = table.top[header], table.top[header + 1 :]
    columns = columns_of(titles, rows, languages)
    # A second row of headings may say the same in another language, or name the languages under their roles.
    if rows[1:] and not table.has_keys and _is_header(rows[0][1], languages):
        second = columns_of(rows[0][1], rows[1:], languages)
        if all(one.heading.is_plain for one in second if one.is_text and one.title):
            is_clearer = not any(one.heading.language for one in columns) and len(second) == len(columns) and not named
            line, columns = rows[0][0], second if is_clearer else columns_of(titles, rows[1:], languages)
    if table.has_keys and len(rows) == 1 and not _is_header(titles, languages, named):
        raise NoPairs(f"{table.place} is one object, whose keys name no pair; name the keys with --columns")
    if places := _places_named(named, titles):
        return _Pairs(line, len(titles), [columns[place] for place in places])
    sides, tags = choose_sides(table, columns, languages, named), [one for one in columns if one.names_languages]
    if len(tags) == 2 and not any(side.heading.language or side in tags for side in sides):
        in_order = partial(sorted, key=lambda column: (column.heading.kind == "target", column.place))
        return _Pairs(line, len(titles), in_order(sides), in_order(tags))
    return _Pairs(line, len(titles), sides)


def _usual_width(rows: list[Cells]) -> int:
    return Counter(len(cells) for _, cells in rows if len(cells) > 1).most_common(1)[0][0]


def _width_with_notes(rows: list[Cells], width: int, sides: list[Column], languages: Languages) -> int:
    """Without a header, a longer row has a separator in its last sentence, unless the rest cannot be of that."""
    language = languages[sides[1].place > sides[0].place]
    extra = [cell for _, cells in rows for cell in cells[width:] if cell]
    are_notes = extra and all(is_wrong_script(cell, language) for cell in extra)
    return max(len(cells) for _, cells in rows) if are_notes else width


def _is_unknown_header(cells: list[str], rows: list[Cells], languages: Languages) -> bool:
    """By its words, by a word above a column of numbers, or by a label in another script than its column's."""
    columns = [column for column in columns_of(cells, rows, languages) if column.cells]
    texts = [column for column in columns if column.is_text]
    titles = [column.title for column in texts]
    if len({title.casefold() for title in titles}) < 2 or not all(map(_SHORT_LABEL.fullmatch, filter(None, titles))):
        return False
    if any(
        all(re.search(r"\d", cell) for cell in column.cells) and not re.search(r"\d", column.title)
        for column in columns
        if not column.is_text and len(column.cells) == len(rows)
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


def _refuse_doubtful_header(table: Table, place: int, sides: list[Column], languages: Languages) -> None:
    """A first row may be a header if it alone is short, lacks a full stop, or speaks of languages and sentences."""
    rows = ([cells[side.place] for side in sides if side.place < len(cells)] for _, cells in table.top[place:])
    first, *below = rows

    def stands_out(has_trait: Callable[[str], object]) -> bool:
        return len(first) == 2 and all(map(has_trait, first)) and not any(all(map(has_trait, row)) for row in below)

    if len(below) < 3 or not all(first) or any(map(FINAL_STOP.search, first)):
        return
    if all(map(_SHORT_LABEL.fullmatch, first)):
        # Few people head each column in its own script, with words that no other heading has.
        in_own_scripts = len({scripts_of(code) for code in languages} - {()}) == 2 and not any(
            is_wrong_script(cell, code) or any(read_heading(cell, languages))
            for cell, code in zip(first, languages, strict=False)
        )
        is_doubtful = stands_out(_SHORT_LABEL.fullmatch) and not in_own_scripts
    else:
        lacks_stops = stands_out(lambda cell: cell and not FINAL_STOP.search(cell))
        is_doubtful = lacks_stops or stands_out(partial(mentions_heading, languages=languages))
    if is_doubtful:
        _ask_if_header(table, place, [side.place for side in sides], languages)


def _ask_if_header(table: Table, row: int, places: Sequence[int], languages: Languages) -> NoReturn:
    line, cells = table.top[row]
    names, numbers = ",".join(cells[place] for place in places), ",".join(str(place + 1) for place in places)
    raise Ambiguous(
        f"{table.place}, line {line}: this row may be a header or a pair; start the table with a header of "
        f"{' and '.join(languages)}, and keep only pairs below it; or for a corpus, pass --columns '{names}' if it "
        f"is a header and --columns {numbers} if it is a pair, in the order of the languages"
    )
