"""The one reader of tables, for corpora and NLI alike: separated text, JSON and workbooks, as rows of cells."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

from fairseq_cmpt.catalogues.formats import ending_of
from fairseq_cmpt.corpus.formats.base import ReadOptions, one_segment
from fairseq_cmpt.corpus.formats.records import is_json, read_json_file, read_json_lines
from fairseq_cmpt.corpus.formats.separated import HEADER_SEARCH_ROWS, Cells, read_separated, take_top
from fairseq_cmpt.corpus.splits import split_of_word, splits_in
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import name_of, read_lines

FINAL_STOP = re.compile(r"[.!?…。！？།༎؟۔᠃।][\s\"'”’»」』)）]*$")


class Table:
    """`top` has its first rows to look at, without the blank ones. `body` goes through it once."""

    def __init__(
        self, file: str, rows: Iterator[Cells], separator: str = "", sheet: str | None = None, has_keys: bool = False
    ) -> None:
        self.separator = separator
        self.sheet, self.place = sheet, f"{file}, sheet {sheet}" if sheet else file
        self.has_keys = has_keys  # its first row, at line 0, is JSON's keys
        self._first, self._rest = take_top(rows, lambda row: any(map(str.strip, row[1]))), rows
        self.top = [(line, list(map(one_segment, cells))) for line, cells in self._first if any(map(str.strip, cells))]

    def find_header(self, is_header: Callable[[list[str]], object]) -> int | None:
        """Its place in `top`. Whatever is above it is a title."""
        candidates = self.top[: 1 if self.has_keys else HEADER_SEARCH_ROWS]
        return next((place for place, (_, cells) in enumerate(candidates) if is_header(cells)), None)

    def body(
        self, after_line: int, width: int, columns: Sequence[int], remedy: str = "", is_one_split: bool = False
    ) -> Iterator[Cells]:
        """The chosen cells of each row, blank ones too. A row may lack cells to the right of them.

        With `is_one_split`, a column that marks some rows as train and others as valid or test is refused.
        """
        marks = self._split_marks(after_line, columns) if is_one_split else {}
        needed = max(columns) + 1
        header = next((cells for line, cells in self._first if line == after_line and not self.has_keys), None)
        rows = [cells for line, cells in self.top if line > after_line]
        is_ragged = any(needed <= len(cells) < width for cells in rows)
        # A program writes every column, and quotes each cell that holds the separator.
        is_typed = is_ragged or not any(self.separator in cell for cells in rows for cell in cells)
        for line, cells in chain(self._first, self._rest):
            if line <= after_line or cells == header:  # files that were joined repeat it
                continue
            if not needed <= len(cells) <= width:
                is_blank = not any(map(str.strip, cells))
                if is_blank or self.sheet is not None:
                    cells = cells + [""] * (needed - len(cells))
                elif len(cells) == 1 and cells[0].startswith("#"):
                    continue
                elif len(cells) < needed or any(map(str.strip, cells[width:])):
                    raise UserError(
                        f"{self.place}, line {line}: {len(cells)} columns, but the table has {width}; give the row "
                        f"every column, and put quotation marks around a cell with a separator or a line break{remedy}"
                    )
            may_be_cut = self.separator in (",", ";") and len(cells) > (needed if is_typed else width)
            if may_be_cut and (place := _cut_after(cells, columns, is_ragged)) is not None:
                raise UserError(
                    f"{self.place}, line {line}: the '{self.separator}' after {cells[place].strip()[-30:]!r} may be "
                    "part of the text; if so, put quotation marks around the whole cell, and if not, remove any space "
                    "after it and give every row all its columns"
                )
            for place, first in marks.items():
                mark = "".join(cells[place : place + 1]).strip().lower()
                if mark != first and split_of_word(mark) not in (None, split_of_word(first)):
                    raise UserError(
                        f"{self.place}, line {line}: column {place + 1} marks both {first} and {mark} rows; save each "
                        "split in a file of its own, or remove the column to have them all read alike"
                    )
            yield line, [text if (text := cells[n].strip()).isprintable() else one_segment(text) for n in columns]

    def _split_marks(self, after_line: int, texts: Sequence[int]) -> dict[int, str]:
        """By place, the first cell of each other column that has only words like train and test."""
        rows = [cells for line, cells in self.top if line > after_line and len(cells) > max(texts)]
        return {
            place: cells[0].lower()
            for place, cells in enumerate(zip(*rows, strict=False))
            if place not in texts and all(split_of_word(cell.lower()) for cell in cells)
        }


def _cut_after(cells: list[str], columns: Sequence[int], is_ragged: bool) -> int | None:
    """The place of a cell that seems to run on into the next, as its comma or semicolon was not quoted."""
    last = max(columns)
    has_space = {place: cell[0] == " " for place, cell in enumerate(cells[1:]) if cell.strip()}
    if not all(has_space.values()) and (spaced := [place for place in range(last + 1) if has_space.get(place)]):
        return spaced[0]
    if not is_ragged:
        return None
    stops = [bool(FINAL_STOP.search(cell)) for cell in cells]
    ends_late = not stops[last] and any(stops[last + 1 :]) and any(stops[: last + 1])
    is_one_number = cells[last][-1:].isdigit() and re.match(r"\d{3}\b", cells[last + 1])
    return last if ends_late or is_one_number else None


def refuse_sheets_of_splits(tables: Collection[Table]) -> None:
    """A file is one split, so a sheet called `test` would be read as training text with the others."""
    if len(tables) > 1 and (held_out := [one for one in tables if {*splits_in(one.sheet or "")} - {"train"}]):
        raise UserError(f"{held_out[0].place} seems to be held-out text; save each split's sheet in a file of its own")


def read_tables(path: Path, options: ReadOptions, is_header: Callable[[list[str]], object]) -> list[Table]:
    """A workbook has a table on each sheet, and any other file has one. The header helps to tell the separator."""
    name, ending = name_of(path), ending_of(path.name)
    if ending in (".xlsx", ".xlsm"):
        from fairseq_cmpt.corpus.formats.workbooks import read_sheets

        sheets = read_sheets(path)
        return [Table(name, iter(rows), sheet=title if len(sheets) > 1 else "") for title, rows in sheets.items()]
    if ending == ".json" and (found := read_json_file(path, options.encoding)):
        return [Table(name, found[0], has_keys=found[1])]
    lines = read_lines(path, options.encoding)
    top = take_top(lines, str.strip)
    if ending in (".json", ".jsonl", ".ndjson") or is_json(top):
        rows, has_keys = read_json_lines(chain(top, lines), name)
        return [Table(name, rows, has_keys=has_keys)]
    return [Table(name, *read_separated(path, top, lines, options, is_header))]


def column_named(name: str, headings: Sequence[str]) -> int | None:
    """Case, spaces and underscores do not matter. A nested JSON key may go by its last part."""
    bare, wanted = list(map(_bare, headings)), _bare(name)
    places = [place for place, heading in enumerate(bare) if heading == wanted]
    return next(iter(places or [place for place, heading in enumerate(bare) if heading.endswith("." + wanted)]), None)


def _bare(heading: str) -> str:
    return re.sub(r'[\s_"-]', "", heading).casefold()
