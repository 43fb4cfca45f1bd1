"""The one reader of tables, for corpora and NLI alike: separated text, JSON and workbooks, as rows of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from fairseq_cmpt.formats.json_tables import read_json_file, read_json_lines
from fairseq_cmpt.formats.lines import name_of, read_lines
from fairseq_cmpt.formats.rows import (
    Cells,
    FileLayout,
    Languages,
    NoPairs,
    Notes,
    Rows,
    labels_for,
    one_segment,
    take_top,
)
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.text_tables import as_typed
from fairseq_cmpt.text.punctuation import CLOSING, STOPS

WORKBOOKS, JSON = (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
SEPARATED = {".tsv": "\t", ".tab": "\t", ".csv": ",", ".psv": "|", ".txt": "\t"}  # each with its usual separator
TABLES = (*SEPARATED, *WORKBOOKS, *JSON)
SEPARATORS = ("\t", "|||", "|", ";", ",")  # the rarest in sentences first
CSV_SEPARATORS = (",", ";")  # with these, quotation marks are always syntax
SEPARATOR_HINT = re.compile(r'"?sep=([\t|;,])"?')  # a first line that Excel understands
QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')
FINAL_STOP = re.compile(rf"[…{STOPS}][\s{CLOSING}]*$")


class Table:
    """A table being read. `top` has its first rows without the blank ones, and `body` reads all rows once."""

    def __init__(self, path: Path, ending: str, layout: FileLayout, rows: Iterator[Cells]) -> None:
        self.ending, self.layout = ending, layout
        self.place = f"{name_of(path)}, sheet {layout.sheet}" if layout.sheet else name_of(path)
        self._first, self._rest = take_top(rows, lambda row: any(map(str.strip, row[1]))), rows
        self.top = [(line, list(map(one_segment, cells))) for line, cells in self._first if any(map(str.strip, cells))]
        self.has_keys = bool(self._first) and self._first[0][0] == 0  # JSON's keys are a row at line 0

    def body(
        self, after_line: int, width: int, columns: Sequence[int], remedy: str = "", line_break: str = " "
    ) -> Iterator[Cells]:
        """Yields the chosen cells of each row, blank rows too. A row may lack the cells to their right."""
        needed, separator = max(columns) + 1, self.layout.separator
        header = next((cells for line, cells in self._first if line == after_line and not self.has_keys), None)
        rows = [cells for line, cells in self.top if line > after_line]
        is_ragged = any(needed <= len(cells) < width for cells in rows)
        # A table was probably typed by hand if its rows are ragged, or no cell quotes a separator.
        is_typed = is_ragged or not any(separator in cell for cells in rows for cell in cells)
        for line, cells in chain(self._first, self._rest):
            if line <= after_line or cells == header:  # concatenated files repeat the header
                continue
            if not needed <= len(cells) <= width:
                if self.ending in WORKBOOKS or not any(map(str.strip, cells)):
                    cells = cells + [""] * (needed - len(cells))
                elif len(cells) == 1 and cells[0].startswith("#"):
                    continue
                elif len(cells) < needed or any(map(str.strip, cells[width:])):
                    raise UserError(
                        f"{self.place}, line {line}: {len(cells)} columns, but the table has {width}; give the row "
                        f"every column, and put quotation marks around a cell with a separator or a line break{remedy}"
                    )
            may_be_cut = separator in CSV_SEPARATORS and len(cells) > (needed if is_typed else width)
            if may_be_cut and (place := _cut_after(cells, needed - 1, is_ragged)) is not None:
                raise UserError(
                    f"{self.place}, line {line}: the '{separator}' after {cells[place].strip()[-30:]!r} may be "
                    "part of the text; if so, put quotation marks around the whole cell, and if not, remove any space "
                    "after it and give every row all its columns"
                )
            chosen = [cells[place].strip() for place in columns]
            yield line, [text if text.isprintable() else one_segment(text, line_break) for text in chosen]


def open_table(path: Path, ending: str, encoding: str, layout: FileLayout, lines: Iterator[str] | None = None) -> Table:
    """Opens a table whose layout is known. `lines` are the file's, if the caller has begun to read it."""
    if ending in WORKBOOKS:
        from fairseq_cmpt.formats.workbooks import read_sheets

        sheets = read_sheets(path)
        if layout.sheet not in sheets and (layout.sheet or len(sheets) > 1):
            raise UserError(f"{path} has text on the sheets {', '.join(sheets)}; give one of those as its sheet")
        return Table(path, ending, layout, iter(sheets.get(layout.sheet) or next(iter(sheets.values()), [])))
    lines = lines or read_lines(path, encoding)
    if ending in JSON:
        rows = (ending == ".json" and read_json_file(path, encoding)) or read_json_lines(lines, name_of(path))
        return Table(path, ending, layout, rows)
    separator = layout.separator or SEPARATED[ending]
    quotes = layout.quotes or ("syntax" if separator in CSV_SEPARATORS else "")
    layout = layout._replace(separator=separator, quotes=quotes)
    return Table(path, ending, layout, _separated_rows(lines, layout, name_of(path)))


def table_pairs(table: Table, languages: Languages, notes: Notes, line_break: str) -> Rows:
    """Yields the pairs in the columns that the table's layout names, skipping blank rows."""
    layout, columns = table.layout, table.layout.columns or ("1", "2")
    if not table.top[table.has_keys :]:
        return
    header = dict(table.top).get(layout.header_rows, [])
    places = [_place_of(name, header, table) for name in (*columns, *layout.language_columns)]
    notes[f"{f'sheet {layout.sheet}, ' if layout.sheet else ''}columns {columns[0][:30]} and {columns[1][:30]}"] = 0
    if above := sum(0 < line <= layout.header_rows for line, _ in table.top):
        notes["title and header rows"] += above
    width = layout.width or next((len(cells) for line, cells in table.top if line >= layout.header_rows), 0)
    if max(places) >= width:
        raise UserError(f"{table.place} has {width} columns; mend its columns, its separator or its header_rows")
    remedy = ", or add a header row that names every column" if columns[0].isdecimal() else ""
    for line, cells in table.body(layout.header_rows, width, places, remedy, line_break):
        first, second, *labels = map(as_typed, cells) if table.ending in SEPARATED else cells
        if not (first or second):
            continue
        if not labels or all(map(labels_for, languages, ([labels[0]], [labels[1]]))):
            yield line, (first, second)
        elif all(map(labels_for, languages, ([labels[1]], [labels[0]]))):
            yield line, (second, first)
        else:
            notes["rows in other languages passed over"] += 1


def json_texts(path: Path, encoding: str) -> Iterator[str]:
    """Yields one side's sentences from JSON lines, under the key `text`, as FLORES+ has it."""
    table = open_table(path, ".jsonl", encoding, FileLayout())
    keys = table.top[0][1] if table.has_keys and table.top else []
    places = [place for name in ("text", "sentence") if (place := column_named(name, keys)) is not None]
    if not places:
        raise NoPairs(f"{path} has no key called text; if it holds both sides, name it like train.bo-zh.jsonl")
    return (cells[0] for _, cells in table.body(0, len(keys), places[:1]))


def column_named(name: str, headings: Sequence[str]) -> int | None:
    """Returns a heading's index, ignoring case, spaces and underscores. A nested JSON key matches by its last part."""
    wanted, *bare = (re.sub(r'[\s_"-]', "", heading).casefold() for heading in (name, *headings))
    places = [place for place, heading in enumerate(bare) if heading == wanted]
    return next(iter(places or [place for place, heading in enumerate(bare) if heading.endswith("." + wanted)]), None)


def _place_of(column: str, header: list[str], table: Table) -> int:
    """Returns the index of a column that is given by its heading, or by its number from 1."""
    if column.isdecimal() and int(column):
        return int(column) - 1
    if (place := header.index(column) if column in header else column_named(column, header)) is None:
        found = ", ".join(header)[:200] or "no heading"
        raise UserError(f"{table.place} has no column {column}, but {found}; mend its columns or its header_rows")
    return place


def _separated_rows(lines: Iterator[str], layout: FileLayout, name: str) -> Iterator[Cells]:
    """Splits lines into cells. If the layout does not say what quotation marks mean, a quoted cell is refused."""
    separator, number = layout.separator, 1
    for line in lines:
        cells, length = line.split(separator), 1
        if number == 1 and SEPARATOR_HINT.fullmatch(line):
            cells = []
        elif '"' in line and layout.quotes == "syntax":
            ended = (part.replace("\r", " ") + "\n" for part in chain([line], lines))
            reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, length = next(reader), reader.line_num
            except csv.Error as error:
                raise UserError(
                    f"{name}, line {number}: broken quotation marks ({str(error).encode('unicode_escape').decode()}); "
                    "mend them, or pass --quotes text if no cell is quoted"
                ) from None
            # A cell keeps a space at its start, which shows where a comma may be punctuation.
            if f"{separator} " in line and len(typed := QUOTED_CELL.sub("", line).split(separator)) == len(cells):
                cells = [" " + cell if part.startswith(" ") else cell for part, cell in zip(typed, cells, strict=True)]
        elif '"' in line and not layout.quotes and any(map(QUOTED_CELL.fullmatch, cells)):
            raise UserError(
                f"{name}, line {number}: a cell is in quotation marks; pass --quotes syntax if a "
                "spreadsheet added them, or --quotes text if they belong to the sentence"
            )
        yield number, cells
        number += length


def _cut_after(cells: list[str], last: int, is_ragged: bool) -> int | None:
    """Returns the index of a cell, up to `last`, that seems cut in two by an unquoted separator, or None."""
    has_space = {place: cell[0] == " " for place, cell in enumerate(cells[1:]) if cell.strip()}
    if not all(has_space.values()) and (spaced := [place for place in range(last + 1) if has_space.get(place)]):
        return spaced[0]
    if not is_ragged:
        return None
    stops = [bool(FINAL_STOP.search(cell)) for cell in cells]
    ends_late = not stops[last] and any(stops[last + 1 :]) and any(stops[:last])
    is_one_number = cells[last][-1:].isdigit() and re.match(r"\d{3}\b", cells[last + 1])
    return last if ends_late or is_one_number else None
