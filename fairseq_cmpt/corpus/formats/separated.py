"""Tables as text: which separator a file has, and whether its quotation marks are text or syntax."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TypeVar

from fairseq_cmpt.catalogues.formats import ending_of
from fairseq_cmpt.corpus.formats.base import ReadOptions
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import name_of, read_lines

Cells = tuple[int, list[str]]  # a row, with the number of its first line
Item = TypeVar("Item")

HEADER_SEARCH_ROWS = 10
_TOP_ROWS, _MAX_TOP_ROWS = 200, 100_000  # that have text; in all
_SEPARATORS = ("\t", "|||", "|", ";", ",")  # the rarer in sentences, the earlier
_ALWAYS_QUOTING = ",;"
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')
_MAX_LINES_IN_CELL = 100


def take_top(items: Iterator[Item], has_text: Callable[[Item], object]) -> list[Item]:
    top, with_text = [], 0
    for item in islice(items, _MAX_TOP_ROWS):
        top.append(item)
        if (with_text := with_text + bool(has_text(item))) == _TOP_ROWS:
            break
    return top


def read_separated(
    path: Path, top: list[str], rest: Iterator[str], options: ReadOptions, is_header: Callable[[list[str]], object]
) -> tuple[Iterator[Cells], str]:
    """The rows and their separator. `top` are the file's first lines, and `rest` the others."""
    if top and (stated := re.fullmatch(r'"?sep=([\t|;,])"?', top[0])):  # Excel's own hint
        separator, top = stated[1], ["", *top[1:]]
    else:
        separator = _separator(top, ending_of(path.name) == ".csv", is_header)
    return _rows(path, top, rest, separator, options), separator


def _rows(path: Path, top: list[str], rest: Iterator[str], separator: str, options: ReadOptions) -> Iterator[Cells]:
    quotes = "text" if separator == "|||" else options.quotes or ("syntax" if separator in _ALWAYS_QUOTING else None)
    lines = chain(top, rest)
    for number, line in enumerate(lines, start=1):
        if quotes != "text" and (line.startswith('"') or separator + '"' in line or quotes):
            whole_file = read_lines(path, options.encoding) if path.is_file() and not quotes else iter(top)
            quotes = quotes or _meaning_of_quotes(whole_file, separator) or "unknown"
            if quotes == "syntax":
                yield from _quoted_rows(chain([line], lines), number, separator, name_of(path))
                return
            if quotes == "unknown" and any(map(_QUOTED_CELL.fullmatch, line.split(separator))):
                raise UserError(
                    f"{name_of(path)}, line {number}: a cell is in quotation marks; pass --quotes syntax if a "
                    "spreadsheet added them, or --quotes text if they belong to the sentence"
                )
        yield number, line.split(separator)


def _separator(top: list[str], is_csv: bool, is_header: Callable[[list[str]], object]) -> str:
    """The one that splits most rows alike. Among near equals, the one that shows a header."""
    counts, headed, doubtful = {}, set(), set()
    for separator in _SEPARATORS:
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
    contenders = [one for one in _SEPARATORS if counts[one] >= best * (0.5 if one in headed else 0.8)]
    chosen = min(contenders, key=lambda separator: separator not in headed)
    return "\t" if chosen in doubtful else chosen


def _tried_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    """A row stays whole where the separator would cut what another separator's quotation marks enclose."""
    others = _ALWAYS_QUOTING.replace(separator, "")
    opened_by_other = re.compile(f'[{others}]"[^"]*$')
    if separator == "|||":
        yield from (line.split(separator) for line in lines)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while (first := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error:  # so the marks may be text
            for line in lines[first : reader.line_num]:
                is_others = separator != "\t" and re.search(f'"[{others}]\\S', line)
                yield [line] if is_others else line.split(separator)
            continue
        yield [separator.join(cells)] if separator != "\t" and any(map(opened_by_other.search, cells[:-1])) else cells


def _meaning_of_quotes(lines: Iterator[str], separator: str) -> str | None:
    """A spreadsheet doubles the marks in a cell, and quotes each cell that has one. A script leaves them alone."""
    plain = f'[^"{re.escape(separator)}]*'
    cell = re.compile(f"{_QUOTED_CELL.pattern}(?![^{re.escape(separator)}])|{plain}")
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
        if signs.total() >= _TOP_ROWS:
            break
    if signs["text"]:
        return "text" if signs["text"] >= 4 * signs["syntax"] else None
    return "syntax" if signs["syntax"] or signs["all quoted"] >= max(2, 0.9 * rows) else None


def _quoted_rows(lines: Iterable[str], number: int, separator: str, name: str) -> Iterator[Cells]:
    """A cell keeps a space at its start, which shows where a comma may be punctuation."""
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    try:
        for line in ended:
            reader = csv.reader(chain([line], ended), delimiter=separator, skipinitialspace=True, strict=True)
            cells = next(reader)
            if f"{separator} " in line and len(typed := _QUOTED_CELL.sub("", line).split(separator)) == len(cells):
                cells = [" " * part.startswith(" ") + cell for part, cell in zip(typed, cells, strict=True)]
            yield number, cells
            number += reader.line_num
    except csv.Error as error:
        raise UserError(
            f"{name}, line {number}: broken quotation marks ({str(error).encode('unicode_escape').decode()}); "
            "mend them, or pass --quotes text if no cell is quoted"
        ) from None
