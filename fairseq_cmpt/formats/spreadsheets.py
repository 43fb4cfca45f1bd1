"""Translates the chosen columns of a CSV file or an Excel workbook. In a workbook, a segment's line is its row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import islice
from string import digits

from lxml import etree

from fairseq_cmpt.formats.documents import InputFile, Unsupported
from fairseq_cmpt.formats.drawings import GRAPHICS, KEEPS_SPACES, DrawingRuns, Runs, namespace_of
from fairseq_cmpt.formats.paragraphs import Element, OfficeDocument, Piece, Role
from fairseq_cmpt.formats.splicing import Place, Spliced
from fairseq_cmpt.formats.tables import QUOTED_CELL, SEPARATOR_HINT, column_named
from fairseq_cmpt.formats.xml_file import tag_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.text_tables import never_a_formula
from fairseq_cmpt.text.spellings import LETTER

Grid = dict[int, dict[int, str]]  # the cells that have text, by row and column, each counted from 1

_HEADER_ROWS = 10  # titles may stand above the header
_NOT_TEXT = re.compile(r"(?i)\s*(=|[-+@]\$?[a-z]+(\$?\d+\b|\()|(true|false|null|#[a-z/0]+[!?]?)\s*$)")


def chosen_cells(grids: Sequence[Grid], file: InputFile) -> list[set[tuple[int, int]]]:
    """For each sheet, the row and column of each cell to translate. Without columns, that is every cell."""
    if not (names := _names(file, grids)):
        return [{(row, column) for row, cells in grid.items() for column in cells} for grid in grids]
    chosen, missing = [set[tuple[int, int]]() for _ in grids], list[str]()
    for name in names:
        starts = [_heading(name, grid) for grid in grids]
        if not any(starts):
            number = int(name) if name.isdecimal() else _column_number(name)
            if not any(number in cells for grid in grids for cells in grid.values()):
                missing.append(name)
            starts = [(0, number)] * len(grids)
        for places, grid, start in zip(chosen, grids, starts, strict=True):
            places |= {(row, start[1]) for row in grid if start and row > start[0] and start[1] in grid[row]}
    if missing:
        error = Unsupported if missing == names else UserError
        raise error(f"{file.name} has no text in a column {missing[0]}; {_advice(grids)}")
    return chosen


def _names(file: InputFile, grids: Sequence[Grid]) -> list[str]:
    columns = file.options.columns
    if isinstance(columns, str):  # a heading may hold a comma
        columns = [columns] if any(_heading(columns, grid) for grid in grids) else re.split("[,，]", columns)
    return [name for column in columns if (name := str(column).strip())]


def _top_rows(grid: Grid) -> list[int]:
    """The rows that may be the header, the likeliest first. One with a single cell is more often a title."""
    return sorted(islice(filter(grid.get, grid), _HEADER_ROWS), key=lambda row: len(grid[row]) < 2)


def _heading(name: str, grid: Grid) -> tuple[int, int] | None:
    for row in [] if name.isdecimal() else _top_rows(grid)[: 1 if len(name) == 1 else None]:
        if (place := column_named(name, list(grid[row].values()))) is not None:
            return row, list(grid[row])[place]
    return None


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    """1 for A, 27 for AA, and 0 for what is no column's name."""
    from_last = letters.upper()[::-1] if re.fullmatch("[A-Za-z]{1,3}", letters) else ""
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(from_last))


def _advice(grids: Sequence[Grid]) -> str:
    headings = (" ".join(text.split()) for grid in grids for row in _top_rows(grid)[:1] for text in grid[row].values())
    found = ", ".join(headings)[:200] or "none"
    return f"give --columns the headings, letters or numbers of those to translate; it has {found}"


class SeparatedTable(Spliced):
    """Only the translated cells are written anew, so separators, quoting and line ends stay."""

    def __init__(self, file: InputFile) -> None:
        text = file.text()
        separator = _separator(text, "\t" if ".tsv" in file.name.lower() else ",")
        rows = dict(_rows(text, separator))
        grid = {
            line: {column: value for column, cell in enumerate(cells, 1) if (value := _value(cell).strip())}
            for line, cells in rows.items()
        }
        headers = [len(rows[start[0]]) for name in _names(file, [grid]) if (start := _heading(name, grid))]
        usual = Counter(map(len, rows.values())).most_common(1)
        width = max(headers or [*(len(rows[line]) for line in _top_rows(grid)[:1]), *dict(usual)], default=0)
        if width > 1 and not _names(file, [grid]):
            raise Unsupported(f"{file.name} has {width} columns; {_advice([grid])}")
        (chosen,), places = chosen_cells([grid], file), []
        for line, cells in rows.items():
            if max(grid[line], default=0) > width or (separator != "\t" and _has_broken_quotes(cells)):
                raise UserError(
                    f"{file.name}, line {line}: this row does not fit the table's {width} columns; put quotation "
                    "marks around a cell that has a separator or such a mark, and double the marks inside it"
                )
        for line, column in chosen:
            if LETTER.search(value := grid[line][column]) and not _NOT_TEXT.match(value):
                cell = rows[line][column - 1]
                span = cell.span("quoted" if cell["quoted"] else "plain")
                places.append(Place(*span, [value], partial(_written, cell, separator)))
        super().__init__(file, text, places)
        if file.content != text.encode():  # Excel takes a table for UTF-8 only if it begins with a byte-order mark
            self._mark = "\ufeff"


def _written(cell: re.Match[str], separator: str, translation: str) -> str:
    source = _value(cell).strip()
    text = never_a_formula(_value(cell).replace(source, translation, 1))
    # Between tabs, a quotation mark is text, unless it newly starts the cell.
    is_syntax = separator != "\t" or (text.lstrip().startswith('"') and source[0] != '"')
    if cell["quoted"] or re.search(f"[{separator}\r\n]", text) or ('"' in text and is_syntax):
        return '"' + text.replace('"', '""') + '"'
    return text


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[re.Match[str]]]]:
    """Each row that is not blank, with its line. The `csv` module does not tell where a cell is."""
    pattern = rf"(?: *(?P<quoted>{QUOTED_CELL.pattern}) *|(?P<plain>[^{separator}\r\n]*))([{separator}]|\r\n?|\n|\Z)"
    line, cells = 1, []
    for cell in re.finditer(pattern, text):
        cells.append(cell)
        if cell[3] != separator:
            row = text[cells[0].start() : cell.end()]
            if row.strip() and not SEPARATOR_HINT.fullmatch(row.strip("\r\n")):
                yield line, cells
            line, cells = line + max(row.count("\n"), 1), []


def _value(cell: re.Match[str]) -> str:
    return cell["quoted"][1:-1].replace('""', '"') if cell["quoted"] else cell["plain"]


def _has_broken_quotes(cells: list[re.Match[str]]) -> bool:
    return any((cell["plain"] or "").lstrip(" ").startswith('"') for cell in cells)


def _separator(text: str, usual: str) -> str:
    """The one that the file names, or that splits most of its first rows alike."""
    if hint := SEPARATOR_HINT.match(text):
        return hint[1]
    counts = {usual: 0}
    for separator in "\t;,|":
        rows = [cells for _, cells in islice(_rows(text, separator), 50)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1 and not _has_broken_quotes(cells))
        counts[separator] = max((count for count in widths.values() if 2 * count >= len(rows)), default=0)
    return max(counts, key=counts.__getitem__)


class CellRuns(Runs):
    def pieces(self, parent: Element) -> Iterator[Piece]:
        return iter([self.piece(parent, "t", None)]) if tag_of(parent) == "v" else super().pieces(parent)

    def piece(self, element: Element, name: str, run: Element | None) -> Piece:
        if name == "t":  # _x000D_ is a carriage return
            return Piece(Role.TEXT, (element.text or "").replace("_x000D_", ""), run)
        return Piece(Role.MARK, None if name == "rPh" else element, run)  # a reading of the source's characters

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        if tag_of(parent) == "v":  # as SheetJS writes text
            parent.text = (parent.text or "") + text
        elif like is None and not len(parent):
            etree.SubElement(parent, namespace_of(parent) + "t", KEEPS_SPACES).text = text
        elif like is None and tag_of(parent[-1]) == "t":  # a plain string has only one
            parent[-1].text += text
        else:
            super().add_text(parent, text, like)


class Workbook(OfficeDocument):
    """A translated cell gets a string of its own, since cells of other columns may share its old one."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        archive, self._file = self.archive, file
        main = archive.main_part("workbook")
        shared = map(archive.edit, archive.related(main, "sharedStrings").values())
        self._strings = [string for root in shared for string in root.iterchildren("{*}si")]
        parts, listed = archive.related(main, "worksheet"), archive.edit(main).iterfind("{*}sheets/*")
        visible = (sheet for sheet in listed if sheet.get("state", "visible") == "visible")
        self._sheets = [parts[value] for one in visible for key, value in one.items() if "}" in key and value in parts]
        sheets, runs = list(map(self._cells, self._sheets)), CellRuns()
        self._copies: dict[Element, tuple[Element, list[Element]]] = {}  # by shared string, with its cells' values
        for part, (_, cells), chosen in zip(
            self._sheets, sheets, chosen_cells([grid for grid, _ in sheets], file), strict=True
        ):
            for row, column in sorted(chosen - self._table_headings(part)):
                string, value = cells[row, column]
                if value is None:
                    self.add(string, runs, row)
                    continue
                if string not in self._copies:
                    self._copies[string] = copy(string), []
                    self.add(self._copies[string][0], runs, row)
                self._copies[string][1].append(value)
            for drawing in () if file.options.columns else archive.related(part, "drawing").values():
                for graphic in (drawing, *archive.related(drawing, GRAPHICS).values()):
                    DrawingRuns(self.target).add_part(self, archive.edit(graphic), 1)

    def _cells(self, part: str) -> tuple[Grid, dict[tuple[int, int], tuple[Element, Element | None]]]:
        """A sheet's texts, and each one's string, with the value that points to it if it is shared."""
        grid, cells, row = Grid(), {}, 0
        for element in self.archive.edit(part).iterfind("{*}sheetData/{*}row"):
            try:
                row, column = int(element.get("r", row + 1)), 0
                for cell in element:
                    column = _column_number(cell.get("r", "").rstrip(digits)) or column + 1
                    if cell.get("t") in ("s", "str", "inlineStr") and len(cell) and tag_of(cell[0]) != "f":
                        is_shared = cell.get("t") == "s"
                        string = self._strings[int(cell[0].text or "")] if is_shared else cell[0]
                        if text := "".join(string.itertext()).strip():
                            grid.setdefault(row, {})[column] = text
                            cells[row, column] = string, cell[0] if is_shared else None
            except (ValueError, IndexError):
                raise self.archive.damaged(f"{part!r}, row {row}: a number is wrong") from None
        return grid, cells

    def _table_headings(self, part: str) -> set[tuple[int, int]]:
        """Formulas name a table's columns, and Excel takes a workbook for damaged if their headings differ."""
        places = set[tuple[int, int]]()
        for table in map(self.archive.read, self.archive.related(part, "table").values()):
            area = re.match(r"([A-Z]+)(\d+):([A-Z]+)", table.get("ref", ""))
            if area and table.get("headerRowCount") != "0":
                places |= {(int(area[2]), n) for n in range(_column_number(area[1]), _column_number(area[3]) + 1)}
        return places

    def finish(self) -> None:
        count = len(self._strings)
        for old, (new, values) in self._copies.items():
            if list(new.itertext()) != list(old.itertext()):
                old.getparent().append(new)
                for value in values:
                    value.text = str(count)
                old.getparent().set("uniqueCount", str(count := count + 1))
        for part in () if self._file.options.columns else self._sheets:
            for view in self.archive.edit(part).iterfind("{*}sheetViews/*"):
                if self.target.is_right_to_left:
                    view.set("rightToLeft", "1")
                else:
                    view.attrib.pop("rightToLeft", None)
