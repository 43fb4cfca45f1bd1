"""Excel's workbooks, through openpyxl."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.escape import unescape

from fairseq_cmpt.formats.lines import binary_kind, open_bytes, refuse_expansion
from fairseq_cmpt.formats.rows import Cells, cached_by_file, refuse_long
from fairseq_cmpt.support.errors import UserError

_MAX_BYTES = 500_000_000  # after unpacking; a workbook is held in memory
_MAX_ROWS, _MAX_COLUMNS = 1 << 20, 1000


@cached_by_file(8)
def read_sheets(path: Path) -> dict[str, list[Cells]]:
    """The visible sheets that have text, by their titles. A formula gives the value that was last saved."""
    with open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl lacks
        try:
            if not (start := stream.read(512)).startswith(b"PK"):
                kind = binary_kind(start) or "text or damaged; give it its right ending, such as .csv"
                raise UserError(f"{path} is no workbook, but {kind}")
            unpacked = sum(member.file_size for member in ZipFile(stream).infolist())
            refuse_expansion(path, path.stat().st_size, unpacked)
            if unpacked > _MAX_BYTES:
                raise UserError(f"{path} unpacks to over {_MAX_BYTES // 10**6} MB; save its sheets as CSV")
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: rows for sheet in visible if (rows := list(_rows(sheet, path)))}
        except (UserError, MemoryError):
            raise
        except Exception as error:  # openpyxl lets through whatever its parsers raise
            raise UserError(
                f"{path} is a damaged workbook ({type(error).__name__}); save it again, or as CSV"
            ) from None


def _rows(sheet: Any, path: Path) -> Iterator[Cells]:
    """Yields a sheet's rows, up to the last one that has text."""
    sheet.reset_dimensions()  # programs often store wrong dimensions
    last = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if number > _MAX_ROWS:
            raise UserError(f"{path} has over {_MAX_ROWS:,} rows in a sheet; save it again, or as CSV")
        cells = ["" if value is None else _text(value) for value in values[:_MAX_COLUMNS]]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            refuse_long(tuple(cells), path, number)
            yield from ((blank, []) for blank in range(last + 1, number))
            yield (last := number), cells


def _text(value: object) -> str:
    if isinstance(value, str):
        text = "" if value in ERROR_CODES else unescape(value).replace("\0", "")
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in value else text
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
