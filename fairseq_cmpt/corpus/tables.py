"""Tab-separated pairs, as scripts and spreadsheets save them."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from babel import Locale

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import read_lines

HEADER_SEARCH_ROWS = 10
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_LOCALE = re.compile(r"[a-z]{2}(_[a-z]{2,4})+")
_SHORT_CHINESE_NAMES = {"zh": "汉", "ug": "维", "mn": "蒙"}
_ROLES = [{"source", "src", "原文"}, {"target", "tgt", "trg", "translation", "译文"}]

NumberedCells = tuple[int, list[str]]


def read_table(
    path: Path, languages: tuple[str, ...], encoding: str, quotes: str | None
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The columns that a header names, or else the first two. Blank rows are no pairs, and are passed over."""
    numbered = enumerate(read_lines(path, encoding), start=1)
    rows = ((number, line.split("\t")) for number, line in numbered if line.strip())
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    header_position, columns = _find_header(top, languages)
    first_line, first_cells = top[max(header_position, 0)]
    if len(first_cells) < 2:
        raise UserError(
            f"{path}, line {first_line}: no tab; save the pairs tab-separated, and under any title "
            f"put a header row that names {' and '.join(languages)}"
        )
    if header_position < 0 and len(first_cells) > 2 and any(_is_numbering(top, column) for column in columns):
        raise UserError(
            f"{path}, line {first_line}: a column of numbers comes before the pair; "
            f"add a header row that names {' and '.join(languages)}"
        )
    for number, cells in chain(top[header_position + 1 :], rows):
        if len(cells) != len(first_cells):
            raise UserError(
                f"{path}, line {number}: {len(cells)} columns, but line {first_line} has {len(first_cells)}; "
                "a sentence cannot hold a tab or a line break in a table"
            )
        yield number, tuple(unquote(cells[column], quotes, path, number) for column in columns)


def _find_header(top: list[NumberedCells], languages: tuple[str, ...]) -> tuple[int, list[int]]:
    """The header's position among the top rows, or -1, and each language's column."""
    by_language = [_titles_of(language) for language in languages]
    for position, (_, cells) in enumerate(top):
        titles = [cell.strip().strip('"').lower().replace("-", "_") for cell in cells]
        titles = [title[:2] if _LOCALE.fullmatch(title) and title not in languages else title for title in titles]
        for names in (by_language, _ROLES):
            columns = [next((i for i, title in enumerate(titles) if title in side), -1) for side in names]
            if -1 not in columns and columns[0] != columns[1]:
                return position, columns
    return -1, [0, 1]


def _titles_of(language: str) -> set[str]:
    """Its code, and its name in English and in Chinese."""
    base = language.split("_")[0]
    english, chinese = (Locale(code).languages.get(base, language) for code in ("en", "zh"))
    stems = {chinese.removesuffix("语").removesuffix("文"), *_SHORT_CHINESE_NAMES.get(base, "")}
    return {language, english.lower(), *(stem + ending for stem in stems for ending in "语文")}


def _is_numbering(top: list[NumberedCells], column: int) -> bool:
    return all(re.fullmatch(r"\S*\d+", "".join(cells[column : column + 1]), re.ASCII) for _, cells in top)


def unquote(cell: str, quotes: str | None, path: Path, line: int) -> str:
    quoted = cell.startswith('"') and quotes != "text" and _QUOTED_CELL.fullmatch(cell)
    if not quoted:
        return cell
    if quotes is None:
        raise UserError(
            f"{path}, line {line}: a cell is in quotation marks; pass --quotes syntax if a spreadsheet "
            "added them, or --quotes text if they belong to the sentence"
        )
    return quoted[1].replace('""', '"')
