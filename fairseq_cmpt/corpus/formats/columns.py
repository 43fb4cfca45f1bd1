"""Which two columns of a table are the pair: by their headings, checked against their content."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple, NoReturn

import regex

from fairseq_cmpt.corpus.formats.base import Languages, NoPairs, Notes, ReadOptions, Rows, labels_for
from fairseq_cmpt.corpus.formats.headings import read_heading
from fairseq_cmpt.corpus.formats.separated import HEADER_SEARCH_ROWS, Cells
from fairseq_cmpt.corpus.formats.tables import Table, column_named, read_tables
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import identify, is_known_language, is_wrong_script, scripts_of

_LETTER = regex.compile(r"\p{L}")
_ID = re.compile(r"(?=.*(\d|_|[a-z][./:@#]+[a-z]))[!-~]+")  # like 17, book-2, menu.file or an address
_SHORT_LABEL = regex.compile(r"(?=.{0,24}[\p{L}\p{M}\d)]$)(?!.*\p{Han}{9})\S+( \S+){0,2}")
_SPLIT_TITLE = re.compile(r"(?i)\b(test|dev|val|valid|validation)\b|测试|验证")
_MAX_TEXT_COLUMNS = 30


class _Column:
    def __init__(self, place: int, title: str, cells: Sequence[str], languages: Languages) -> None:
        self.place, self.title, self.cells = place, title, list(filter(None, cells))
        self.heading = read_heading(title, languages)

    def __str__(self) -> str:
        return self.title[:30] or str(self.place + 1)

    @cached_property
    def is_text(self) -> bool:
        return holds_text(self.cells)

    @cached_property
    def names_languages(self) -> bool:
        codes = {cell.lower().replace("-", "_") for cell in self.cells}
        return 0 < len(codes) <= max(2, len(self.cells) // 4) and all(map(is_known_language, codes))

    @cached_property
    def variety(self) -> int:
        """How many cells differ. Credits and the like, which all start the same, count as one."""
        return 1 if len(self.cells) > 1 and len({cell[:20] for cell in self.cells}) == 1 else len(set(self.cells))


class _Layout(NamedTuple):
    after_line: int  # of the header or the last title
    width: int
    sides: Sequence[_Column]
    tags: Sequence[_Column] = ()  # columns that name each row's own two languages


def languages_of(path: Path, options: ReadOptions) -> list[str]:
    """Those that the headings of text columns name."""
    found: list[str] = []
    for table in read_tables(path, options, partial(_is_header, languages=())):
        if (place := table.find_header(partial(_is_header, languages=()))) is not None:
            columns = _columns(table.top[place][1], table.top[place + 1 :], ())
            if len(tags := [column for column in columns if column.names_languages]) == 2:
                found += [cell.lower().replace("-", "_") for column in tags for cell in column.cells]
                continue
            chosen = [column_named(name, table.top[place][1]) for name in options.columns]
            columns = [columns[place] for place in chosen if place is not None] or columns
            found += [one.heading.language for one in columns if one.heading.language and _may_be_side(one)]
    return list(dict.fromkeys(found))


def read_rows(path: Path, languages: Languages, options: ReadOptions, notes: Notes) -> Rows:
    """The pairs of each table in the file. Blank rows are none."""
    is_header = partial(_is_header, languages=languages, named=options.columns)
    tables = [table for table in read_tables(path, options, is_header) if table.top[table.has_keys :]]
    layouts, strays = {}, []
    for table in tables:
        try:
            layouts[table] = _layout(table, languages, options.columns, is_header)
        except NoPairs as error:
            strays.append(error)
            notes[f"sheet {table.sheet} passed over"] = 0
    if strays and not layouts:
        raise strays[0]
    if len(layouts) > 1 and (held_out := [one for one in layouts if _SPLIT_TITLE.search(one.sheet or "")]):
        raise UserError(f"{held_out[0].place} seems to be held-out text; save each split's sheet in a file of its own")
    for table, layout in layouts.items():
        notes[f"{f'sheet {table.sheet}, ' * bool(table.sheet)}columns {' and '.join(map(str, layout.sides))}"] = 0
        if above := sum(0 < line <= layout.after_line for line, _ in table.top):
            notes["title and header rows"] += above
        yield from _pairs(table, layout, languages, notes)


def read_texts(path: Path, encoding: str) -> Iterator[str]:
    """One side, from the key or column `text`, as FLORES+ has it."""
    (table,) = read_tables(path, ReadOptions(encoding), lambda cells: False)
    keys = table.top[0][1] if table.has_keys and table.top else []
    places = [place for name in ("text", "sentence") if (place := column_named(name, keys)) is not None]
    if not places:
        raise NoPairs(f"{path} has no key called text; if it holds both sides, name it like train.bo-zh.jsonl")
    return (cells[0] for _, cells in table.body(0, len(keys), places[:1]))


def holds_text(cells: Sequence[str]) -> bool:
    """As opposed to numbers, dates, ids and addresses."""
    return 2 * sum(bool(_LETTER.search(cell)) and not _ID.fullmatch(cell) for cell in cells) >= max(len(cells), 1)


def fits_script(cells: Sequence[str], language: str) -> bool:
    sample = list(islice(filter(None, cells), 50))
    return 2 * sum(is_wrong_script(cell, language) for cell in sample) <= len(sample)


def _pairs(table: Table, layout: _Layout, languages: Languages, notes: Notes) -> Rows:
    places = [column.place for column in (*layout.sides, *layout.tags)]
    remedy = "" if layout.sides[0].title else ", or add a header row that names every column"
    for line, cells in table.body(layout.after_line, layout.width, places, remedy):
        if not (cells[0] or cells[1]):
            continue
        if not layout.tags or all(map(labels_for, languages, ([cells[2]], [cells[3]]))):
            yield line, (cells[0], cells[1])
        elif all(map(labels_for, languages, ([cells[3]], [cells[2]]))):
            yield line, (cells[1], cells[0])
        else:
            notes["rows in other languages passed over"] += 1


def _is_header(cells: list[str], languages: Languages, named: Sequence[str] = ()) -> bool:
    """It names both sides, each by its language or as the source or the target."""
    if _places_named(named, cells):
        return True
    headings = [heading for cell in cells if (heading := read_heading(cell.strip(), languages)).kind != "aside"]
    bases = {identify(one.language).base for one in headings if one.language}
    plain = [one for one in headings if one.is_plain]
    wanted = {identify(code).base for code in languages}
    if (
        len({one.language for one in plain if one.language and (not wanted or identify(one.language).base in wanted)})
        > 1
    ):
        return bool(wanted) or len(bases) > 1
    # With other words around them, names of languages could be part of sentences.
    are_labels = all(
        _SHORT_LABEL.fullmatch(cell.strip()) or not read_heading(cell, languages).language for cell in cells
    )
    return {"source", "target"} <= {one.kind for one in plain} or (len(wanted) > 1 and wanted <= bases and are_labels)


def _places_named(named: Sequence[str], headings: list[str]) -> list[int]:
    places = [column_named(name, headings) for name in named if not name.isdecimal()]
    return [place for place in places if place is not None] if len(places) == 2 and None not in places else []


def _layout(
    table: Table, languages: Languages, named: Sequence[str], is_header: Callable[[list[str]], bool]
) -> _Layout:
    header = table.find_header(partial(_places_named, named))
    header = 0 if table.has_keys else table.find_header(is_header) if header is None else header
    if header is not None:
        return _layout_under(table, header, languages, named)
    filled = [sum(map(bool, cells)) for _, cells in table.top]
    first = next((place for place, count in enumerate(filled[:HEADER_SEARCH_ROWS]) if count > 1), None)
    if first is None or (not table.sheet and 3 * sum(len(row[1]) > 1 for row in table.top) < len(filled) - first):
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
            return _layout_under(table, place, languages, named)
        width = _usual_width(table.top[place:])
        sides = _sides(table, _columns([""] * width, table.top[place:], languages), languages, named)
        if not named:
            _refuse_doubtful_header(table, place, sides, languages)
        width = _width_with_notes(table.top[place:], width, sides, languages)
        return _Layout(table.top[place - 1][0] if place else 0, width, sides)
    raise UserError(f"{table.place}: cannot tell where its pairs start; add a header row: {', '.join(languages)}")


def _layout_under(table: Table, header: int, languages: Languages, named: Sequence[str]) -> _Layout:
    (line, titles), rows = table.top[header], table.top[header + 1 :]
    columns = _columns(titles, rows, languages)
    if table.has_keys and len(rows) == 1 and not _is_header(titles, languages, named):
        raise NoPairs(f"{table.place} is one object, whose keys name no pair; name the keys with --columns")
    if places := _places_named(named, titles):
        return _Layout(line, len(titles), [columns[place] for place in places])
    sides, tags = _sides(table, columns, languages, named), [one for one in columns if one.names_languages]
    if len(tags) == 2 and not any(side.heading.language or side in tags for side in sides):
        in_order = partial(sorted, key=lambda column: (column.heading.kind == "target", column.place))
        return _Layout(line, len(titles), in_order(sides), in_order(tags))
    return _Layout(line, len(titles), sides)


def _columns(titles: list[str], rows: list[Cells], languages: Languages) -> list[_Column]:
    return [
        _Column(place, title, [cells[place] for _, cells in rows if place < len(cells)], languages)
        for place, title in enumerate(titles)
    ]


def _usual_width(rows: list[Cells]) -> int:
    return Counter(len(cells) for _, cells in rows if len(cells) > 1).most_common(1)[0][0]


def _width_with_notes(rows: list[Cells], width: int, sides: list[_Column], languages: Languages) -> int:
    """Without a header, a longer row has a separator in its last sentence, unless the rest cannot be of that."""
    language = languages[sides[1].place > sides[0].place]
    extra = [cell for _, cells in rows for cell in cells[width:] if cell]
    are_notes = extra and all(is_wrong_script(cell, language) for cell in extra)
    return max(len(cells) for _, cells in rows) if are_notes else width


def _is_unknown_header(cells: list[str], rows: list[Cells], languages: Languages) -> bool:
    """By its words, by a word above a column of numbers, or by a label in another script than its column's."""
    columns = [column for column in _columns(cells, rows, languages) if column.cells]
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


def _refuse_doubtful_header(table: Table, place: int, sides: list[_Column], languages: Languages) -> None:
    (line, cells), rows = table.top[place], table.top[place + 1 :]

    def are_labels(cells: list[str]) -> bool:
        return all(side.place < len(cells) and _SHORT_LABEL.fullmatch(cells[side.place]) for side in sides)

    if len(rows) < 3 or not are_labels(cells) or any(are_labels(below) for _, below in rows):
        return
    # Few people head each column in its own script, with words that no other heading has.
    in_own_scripts = scripts_of(languages[0]) != scripts_of(languages[1]) and not any(
        is_wrong_script(cells[side.place], language) or any(read_heading(cells[side.place], languages))
        for side, language in zip(sides, languages, strict=True)
    )
    if not (in_own_scripts and all(map(scripts_of, languages))):
        names, numbers = ",".join(cells[side.place] for side in sides), ",".join(map(str, sides))
        raise UserError(
            f"{table.place}, line {line}: this row may be a header; if so, pass --columns '{names}', in the order of "
            f"the languages, and if it is a pair, --columns {numbers}"
        )


def _may_be_side(column: _Column) -> bool:
    return column.heading.kind != "aside" and (column.is_text or not column.cells) and not column.names_languages


def _sides(table: Table, columns: list[_Column], languages: Languages, named: Sequence[str]) -> list[_Column]:
    if named and all(name.isdecimal() for name in named):
        if not all(0 < int(name) <= len(columns) for name in named):
            raise UserError(f"{table.place} has {len(columns)} columns; number them from 1 in --columns")
        return [columns[int(name) - 1] for name in named]
    headed = [_headed_column(table, columns, language, languages) for language in languages]
    if named and not all(headed):
        _ask(table, f"no header has {' and '.join(named)}", columns, languages)
    free = [one for one in columns if _may_be_side(one) and one.cells and not one.heading.language]
    most = max((column.variety for column in columns if column.is_text), default=0)
    free = [column for column in free if 10 * len(set(column.cells)) > most]
    choices = [
        pair for pair in product(*([one] if one else free[:_MAX_TEXT_COLUMNS] for one in headed)) if len({*pair}) > 1
    ]
    if not choices:
        _refuse_missing_side(table, columns, languages, headed)
    fits = {
        (one, code): fits_script(one.cells, code)
        for one in {one for pair in choices for one in pair}
        for code in languages
    }

    def in_script(pair: Sequence[_Column]) -> bool:
        return all(fits[item] for item in zip(pair, languages, strict=True))

    for is_likely in (
        in_script,
        lambda pair: all(one.heading.language or (one.heading.kind and one.heading.is_plain) for one in pair),
        lambda pair: all(2 * one.variety > most or one in headed for one in pair),
    ):
        choices = list(filter(is_likely, choices)) or choices
    if len(set(map(frozenset, choices))) > 1:
        _ask(table, "more than two columns hold text", columns, languages)
    sides = min(choices, key=lambda pair: (pair[0].heading.kind == "target", pair[1].heading.kind == "source"))
    if any(headed) and not in_script(sides) and in_script(sides[::-1]):
        _ask(table, f"the scripts of columns {sides[0]} and {sides[1]} belie their headings", sides[::-1], languages)
    return list(sides)


def _headed_column(table: Table, columns: list[_Column], language: str, languages: Languages) -> _Column | None:
    others = [code for code in languages if code != language and identify(code).base == identify(language).base]
    named = [one for one in columns if one.heading.language and one.heading.language not in others]
    # A few rows may well be numbers or addresses.
    named = [
        one
        for one in named
        if _may_be_side(one) or (one.heading.is_plain and not one.heading.kind and len(one.cells) < 3)
    ]
    labels = labels_for(language, (one.heading.language or "" for one in named))
    found = [one for one in named if one.heading.language in labels]
    # The name "Chinese" leaves open which Chinese, where the code zh does not.
    base = identify(language).base
    found = found or [one for one in named if one.heading.language == base and not is_known_language(one.title.lower())]
    found = [one for one in found if one.heading.is_plain] or found
    if len(found) > 1:
        _ask(table, f"both {found[0]} and {found[1]} may be {language}", columns, languages)
    return next(iter(found), None)


def _refuse_missing_side(
    table: Table, columns: list[_Column], languages: Languages, headed: list[_Column | None]
) -> NoReturn:
    missing = " and ".join(code for code, column in zip(languages, headed, strict=True) if not column or all(headed))
    if others := [one for one in columns if one.heading.language and one.is_text and one not in headed]:
        codes = ", ".join(f"{one} is {one.heading.language}" for one in others[:5])
        raise UserError(
            f"{table.place} has no {missing} column ({codes}); put its codes in the name or --pair, or pass --columns"
        )
    raise NoPairs(
        f"{table.place} has no column of {missing} text, but only numbers, ids or labels; "
        "if two columns are the pair, name or number them, like --columns 1,2"
    )


def _ask(table: Table, cause: str, columns: Sequence[_Column], languages: Languages) -> NoReturn:
    texts = [column for column in columns if column.is_text] or list(columns)
    example: list[_Column] = []
    for language in languages:
        unused = [column for column in texts if column not in example] or texts
        example.append(max(unused, key=partial(_suits, language)))
    raise UserError(
        f"{table.place}: {cause}; name or number the {' and '.join(languages)} columns, of "
        f"{', '.join(map(str, texts[:10]))}, like --columns '{','.join(map(str, example))}'"
    )


def _suits(language: str, column: _Column) -> tuple[bool, bool]:
    label = column.heading.language
    in_script = not scripts_of(language) or fits_script(column.cells, language)
    return in_script, bool(label and labels_for(language, [label]))
