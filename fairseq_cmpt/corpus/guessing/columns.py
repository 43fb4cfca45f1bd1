"""Chooses the two columns of a table that hold the pair, by their headings and their content."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, product
from typing import NoReturn

import regex

from fairseq_cmpt.corpus.guessing import Ambiguous
from fairseq_cmpt.corpus.guessing.headings import Heading, read_heading
from fairseq_cmpt.formats.rows import Cells, Languages, NoPairs, labels_for
from fairseq_cmpt.formats.tables import Table
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, is_wrong_script

_LETTER = regex.compile(r"\p{L}")
_ID = re.compile(r"(?=.*(\d|_|[a-z][./:@#]+[a-z]))[!-~]+")  # like 17, book-2, menu.file or an address
_MAX_TEXT_COLUMNS = 30


class UnsureColumns(Ambiguous):
    """A table seems to hold the pair, but which of its columns do is unclear."""


class Column:
    """A column's heading, and the filled cells among its first rows. `place` counts from 0."""

    def __init__(self, place: int, title: str, cells: Sequence[str], languages: Languages) -> None:
        self.place, self.title, self.cells = place, title, list(filter(None, cells))
        self.heading = read_heading(title, languages)
        self.is_text = holds_text(self.cells)
        self.script_fits = {language: fits_script(cells, language) for language in languages}
        # Above Tibetan and Chinese text, `ti` and `ch` are short names, and no codes of Tigrinya and Chamorro.
        code = self.heading.language if len(title) == 2 and title.isascii() else None
        if code and not any(labels_for(one, [code]) for one in languages) and not fits_script(cells, code):
            self.heading = Heading(is_plain=True)

    def __str__(self) -> str:
        return self.title[:30] or str(self.place + 1)

    @cached_property
    def names_languages(self) -> bool:
        codes = {as_code(cell) for cell in self.cells}
        return 0 < len(codes) <= max(2, len(self.cells) // 4) and all(map(is_known_language, codes))

    @cached_property
    def variety(self) -> int:
        """The number of distinct cells. Cells that all start the same, such as credits, count as one."""
        return 1 if len(self.cells) > 1 and len({cell[:20] for cell in self.cells}) == 1 else len(set(self.cells))

    @property
    def may_be_side(self) -> bool:
        """False for notes, ids, numbers and language codes."""
        return self.heading.kind != "aside" and (self.is_text or not self.cells) and not self.names_languages

    def suitability(self, language: str) -> tuple[bool, ...]:
        is_named = bool(self.heading.language and labels_for(language, [self.heading.language]))
        return self.script_fits[language], self.heading.is_clear, is_named


def columns_of(titles: list[str], rows: list[Cells], languages: Languages) -> list[Column]:
    """Returns a column for each title. Without a header, the titles are empty."""
    return [
        Column(place, title, [cells[place] for _, cells in rows if place < len(cells)], languages)
        for place, title in enumerate(titles)
    ]


def holds_text(cells: Sequence[str]) -> bool:
    """Whether most cells have words, and are no numbers, dates, ids or addresses."""
    return 2 * sum(bool(_LETTER.search(cell)) and not _ID.fullmatch(cell) for cell in cells) >= max(len(cells), 1)


def fits_script(cells: Sequence[str], language: str) -> bool:
    """Whether at least half of the first cells could be in the language's script."""
    sample = list(islice(filter(None, cells), 50))
    return 2 * sum(is_wrong_script(cell, language) for cell in sample) <= len(sample)


class ColumnChooser:
    def __init__(self, table: Table, columns: list[Column], languages: Languages) -> None:
        self.table, self.columns, self.languages = table, columns, languages

    def choose(self, named: Sequence[str]) -> list[Column]:
        """Returns the column of each language, or raises an error that asks for `--columns`. `named` is that flag."""
        columns = self.columns
        if named and all(name.isdecimal() for name in named):
            if not all(0 < int(name) <= len(columns) for name in named):
                raise UserError(f"{self.table.place} has {len(columns)} columns; number them from 1 in --columns")
            return [columns[int(name) - 1] for name in named]
        # Then a heading like `description_en` marks the text itself.
        if not any(one.may_be_side and one.cells for one in columns):
            for column in columns:
                column.heading = column.heading._replace(kind=None) if column.heading.language else column.heading
        headed = list(map(self._headed_column, self.languages))
        if named and not all(headed):
            self._ask(f"no header has {' and '.join(named)}")
        most = max((column.variety for column in columns if column.is_text), default=0)
        free = [one for one in columns if one.may_be_side and not one.heading.language]
        free = [column for column in free if 10 * len(set(column.cells)) > most]
        candidates = ([one] if one else free[:_MAX_TEXT_COLUMNS] for one in headed)
        if not (choices := [pair for pair in product(*candidates) if pair[0] is not pair[1]]):
            self._refuse_missing_side(headed)
        for is_likely in (
            self._in_script,
            lambda pair: all(one.heading.language or one.heading.is_clear for one in pair),
            lambda pair: all(2 * one.variety > most or one in headed for one in pair),
        ):
            choices = list(filter(is_likely, choices)) or choices
        if len(set(map(frozenset, choices))) > 1:
            self._ask("more than two columns hold text")
        sides = min(choices, key=lambda pair: (pair[0].heading.kind == "target", pair[1].heading.kind == "source"))
        if any(headed) and not self._in_script(sides) and self._in_script(sides[::-1]):
            self._ask(f"the scripts of columns {sides[0]} and {sides[1]} contradict their headings", sides[::-1])
        # A side headed `English title` or `Checked by` is ambiguous beside `Translation`, even an empty one.
        rivals = [one for one in columns if one.heading.kind in ("source", "target") and (one in free or not one.cells)]
        for (side, language), rival in product(zip(sides, self.languages, strict=True), rivals):
            if not side.heading.is_clear and rival not in sides and fits_script(rival.cells, language):
                self._ask(f"both {rival} and {side} may be {language}")
        return list(sides)

    def _in_script(self, pair: Sequence[Column]) -> bool:
        return all(column.script_fits[code] for column, code in zip(pair, self.languages, strict=True))

    def _headed_column(self, language: str) -> Column | None:
        base = identify(language).base
        others = [code for code in self.languages if code != language and identify(code).base == base]
        named = [one for one in self.columns if one.heading.language and one.heading.language not in others]
        # A column of under three cells counts by its heading alone, as those may well be numbers or addresses.
        short = [one for one in named if one.heading.is_plain and not one.heading.kind and len(one.cells) < 3]
        named = [one for one in named if one.may_be_side or one in short]
        labels = labels_for(language, (one.heading.language or "" for one in named))
        found = [one for one in named if one.heading.language in labels]
        # The name "Chinese" leaves open which Chinese, where the code zh does not.
        spelt_out = [one for one in named if one.heading.language == base and not is_known_language(one.title.lower())]
        found = [one for one in found or spelt_out if one.heading.is_plain] or found or spelt_out
        if len(found) > 1:
            self._ask(f"both {found[0]} and {found[1]} may be {language}")
        return next(iter(found), None)

    def _refuse_missing_side(self, headed: list[Column | None]) -> NoReturn:
        place, columns = self.table.place, self.columns
        missing = " and ".join(code for code, one in zip(self.languages, headed, strict=True) if not one or all(headed))
        if lost := [one for one in columns if one.cells and all(cell.count("?") > len(cell) / 2 for cell in one.cells)]:
            raise UserError(
                f"{place}: column {lost[0]} has only question marks, as it was saved in an encoding without its "
                "script; save the original again as CSV UTF-8, or as .xlsx"
            )
        if others := [one for one in columns if one.heading.language and one.is_text and one not in headed]:
            codes = ", ".join(f"{one} is {one.heading.language}" for one in others[:5])
            raise (NoPairs if self.table.layout.sheet else Ambiguous)(
                f"{place} has no {missing} column ({codes}); put its codes in the name or --pair, or pass --columns"
            )
        raise NoPairs(
            f"{place} has no column of {missing} text, but only numbers, ids or labels; "
            "if two columns are the pair, name or number them, like --columns 1,2"
        )

    def _ask(self, cause: str, among: Sequence[Column] = ()) -> NoReturn:
        columns = list(among or self.columns)
        texts = [one for one in columns if one.is_text or (one.heading.is_clear and one.may_be_side)] or columns
        first = max(texts, key=lambda column: column.suitability(self.languages[0]))
        second = max(texts, key=lambda column: (column is not first, column.suitability(self.languages[1])))
        raise (UnsureColumns if self._in_script((first, second)) else Ambiguous)(
            f"{self.table.place}: {cause}; name or number the {' and '.join(self.languages)} columns, of "
            f"{', '.join(map(str, texts[:10]))}, like --columns '{first},{second}'"
        )
