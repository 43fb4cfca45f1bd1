"""Opens a table of unknown layout: guesses its separator and its quoting, and detects a mix of splits."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path

import regex

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.guessing.names import split_of_word, splits_in
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.formats.rows import TOP_ROWS, Cells, FileLayout, cached_by_file, take_top
from fairseq_cmpt.formats.tables import (
    CSV_SEPARATORS,
    JSON,
    QUOTED_CELL,
    SEPARATED,
    SEPARATOR_HINT,
    SEPARATORS,
    WORKBOOKS,
    Table,
    open_table,
)
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.scripts import script_of

HEADER_SEARCH_ROWS = 10

_MAX_LINES_IN_CELL = 100


def read_tables(path: Path, options: ReadOptions, is_header: Callable[[list[str]], object]) -> list[Table]:
    """Returns a file's table, or one for each sheet of a workbook. `is_header` helps to guess the separator."""
    ending, encoding = ending_of(path.name), options.encoding
    if ending in WORKBOOKS:
        from fairseq_cmpt.formats.workbooks import read_sheets

        titles = list(read_sheets(path))
        return [open_table(path, ending, encoding, FileLayout(sheet=one if titles[1:] else "")) for one in titles]
    if ending in JSON:
        return [open_table(path, ending, encoding, FileLayout())]
    top = take_top(rest := read_lines(path, encoding), str.strip)
    if re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', "".join(line.strip() for line in top)[:100]):
        return [open_table(path, ".jsonl", encoding, FileLayout(), chain(top, rest))]
    hint = SEPARATOR_HINT.fullmatch("".join(top[:1]))
    separator = hint[1] if hint else _separator(top, ending == ".csv", is_header)
    quotes = "text" if separator == "|||" else options.quotes
    if not quotes and separator not in CSV_SEPARATORS:
        quotes = _quotes_of(path, encoding, separator) if path.is_file() else _meaning_of_quotes(iter(top), separator)
    layout = FileLayout(separator=separator, quotes=quotes or "")
    return [open_table(path, ending if ending in SEPARATED else ".txt", encoding, layout, chain(top, rest))]


def find_header(table: Table, is_header: Callable[[list[str]], object]) -> int | None:
    """Returns the header's index in the table's `top`, or None. Rows above it are titles."""
    candidates = table.top[: 1 if table.has_keys else HEADER_SEARCH_ROWS]
    return next((place for place, (_, cells) in enumerate(candidates) if is_header(cells)), None)


def refuse_sheets_of_splits(tables: Collection[Table], error: type[UserError] = UserError) -> None:
    """Refuses a workbook with a sheet like `test` among others, as a whole file is read as one split."""
    if len(tables) > 1 and (held_out := [one for one in tables if {*splits_in(one.layout.sheet)} - {"train"}]):
        raise error(f"{held_out[0].place} seems to be held-out text; save each split's sheet in a file of its own")


def split_columns(table: Table, after_line: int, texts: Sequence[int]) -> dict[int, str]:
    """Finds the columns outside `texts` that hold only words like train and test. Maps each to its first cell."""
    rows = [cells for line, cells in table.top if line > after_line and len(cells) > max(texts)]
    return {
        place: cells[0].lower()
        for place, cells in enumerate(zip(*rows, strict=False))
        if place not in texts and all(split_of_word(cell.lower()) for cell in cells)
    }


def one_split(table: Table, after_line: int, width: int, columns: Sequence[int], remedy: str = "") -> Iterator[Cells]:
    """Yields the table's body. Refuses a table in which a column marks rows as being of different splits."""
    marks = split_columns(table, after_line, columns)
    for line, cells in table.body(after_line, width, [*columns, *marks], remedy):
        for (place, first), mark in zip(marks.items(), map(str.lower, cells[len(columns) :]), strict=True):
            if mark != first and split_of_word(mark) not in (None, split_of_word(first)):
                raise UserError(
                    f"{table.place}, line {line}: column {place + 1} marks both {first} and {mark} rows; save each "
                    "split in a file of its own, or remove the column to have them all read alike"
                )
        yield line, cells[: len(columns)]


def _separator(top: list[str], is_csv: bool, is_header: Callable[[list[str]], object]) -> str:
    """Returns the separator that splits most rows alike. Among near equals, it prefers one that gives a header."""
    counts, headed, doubtful = {}, set(), set()
    for separator in SEPARATORS:
        rows = [cells for cells in _tried_rows(top, separator) if any(map(str.strip, cells))]
        titles = takewhile(lambda cells: sum(map(bool, cells)) < 2, rows[:HEADER_SEARCH_ROWS])
        widths = Counter(len(cells) for cells in rows[len(list(titles)) :])
        if any(is_header(cells) for cells in rows[:HEADER_SEARCH_ROWS] if len(cells) > 1):
            headed.add(separator)
        split_rows = [count for width, count in widths.items() if width > 1]
        is_sure = separator in headed or separator == "\t"
        counts[separator] = sum(split_rows) if is_sure else max(split_rows, default=0)
        # Prose has commas too.
        needed = max(3, 0.9 * widths.total() - 1) if separator == "," and not is_csv else widths.total() / 3
        if not is_sure and counts[separator] < needed:
            doubtful.add(separator)
    best = max(counts.values())
    contenders = [one for one in SEPARATORS if counts[one] >= best * (0.5 if one in headed else 0.8)]
    chosen = min(contenders, key=lambda separator: separator not in headed)
    if chosen == ";" and "," in contenders and not headed:  # as in a word list with several senses on each row
        chosen = max(";,", key=lambda separator: sum(_evidence_of_a_cut(line, separator) for line in top))
    return "\t" if chosen in doubtful else chosen


def _evidence_of_a_cut(line: str, sign: str) -> int:
    """A sign more likely parts cells if the script changes at it, and if no space follows it."""
    places = regex.findall(rf"(\p{{L}})[^\p{{L}}{sign}]*+{sign}(?=(\s?)\P{{L}}*+(\p{{L}}))", line)
    return max((2 * (script_of(a) != script_of(b)) + (not space) for a, space, b in places), default=0)


def _tried_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Splits lines by a candidate separator. A row stays whole if that would cut another separator's quoted cell."""
    others = "".join(CSV_SEPARATORS).replace(separator, "")
    opened_by_other = re.compile(f'[{others}]"[^"]*$')
    if separator == "|||":
        yield from (line.split(separator) for line in lines)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while (first := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error:  # the quotation marks may be text
            for line in lines[first : reader.line_num]:
                is_others = separator != "\t" and re.search(f'"[{others}]\\S', line)
                yield [line] if is_others else line.split(separator)
            continue
        yield [separator.join(cells)] if separator != "\t" and any(map(opened_by_other.search, cells[:-1])) else cells


@cached_by_file(256)
def _quotes_of(path: Path, encoding: str, separator: str) -> str | None:
    return _meaning_of_quotes(read_lines(path, encoding), separator)


def _meaning_of_quotes(lines: Iterator[str], separator: str) -> str | None:
    """Guesses whether quotation marks are "syntax" or "text", or returns None.

    A spreadsheet quotes each cell that has a mark, and doubles the marks in it. A script leaves them alone.
    """
    plain = f'[^"{re.escape(separator)}]*'
    cell = re.compile(f"{QUOTED_CELL.pattern}(?![^{re.escape(separator)}])|{plain}")
    whole_row = re.compile(f"(?:{cell.pattern})(?:{re.escape(separator)}(?:{cell.pattern}))*")
    unclosed = re.compile(f'(?:(?:{cell.pattern}){re.escape(separator)})*"[^"]*(?:""[^"]*)*')
    signs, rows = Counter[str](), 0
    for line in lines:
        rows += separator in line and any(map(str.isalpha, line))
        if '"' not in line:
            continue
        parts = [line]
        while len(parts) < _MAX_LINES_IN_CELL and unclosed.fullmatch("\n".join(parts)):
            if (following := next(lines, None)) is None:
                break
            parts.append(following)
        row, widths = "\n".join(parts), {part.count(separator) for part in parts}
        cells = [one for one in cell.findall(row) if one] if whole_row.fullmatch(row) else []
        # A speech that runs over several rows looks like one cell with line breaks.
        if (len(parts) > 1 and len(widths) == 1) or not cells or (separator in row and cells == [row]):
            signs["text"] += 1
        elif any(re.search(f'["\n{re.escape(separator)}]', one[1:-1]) for one in cells if one[0] == '"'):
            signs["syntax"] += 1
        elif separator in row and all(one[0] == '"' for one in cells if any(map(str.isalpha, one))):
            signs["all quoted"] += 1
        if signs.total() >= TOP_ROWS:
            break
    if signs["text"]:
        return "text" if signs["text"] >= 4 * signs["syntax"] else None
    return "syntax" if signs["syntax"] or signs["all quoted"] >= max(2, 0.9 * rows) else None
