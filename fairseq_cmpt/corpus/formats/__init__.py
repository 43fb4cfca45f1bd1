"""From a file's ending to its reader. `read_pairs` gives the pairs of a file in any parallel format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.catalogues.formats import CATALOGUES, ending_of
from fairseq_cmpt.corpus.formats import catalogues, pair_tables, tbx, tmx, wmt
from fairseq_cmpt.corpus.formats.base import Languages, NoPairs, Notes, ReadOptions, Rows
from fairseq_cmpt.corpus.formats.xml import root_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.lines import read_lines


class Format(NamedTuple):
    languages: Callable[[Path, ReadOptions], list[str]]  # that the file itself names, with the source first
    rows: Callable[[Path, Languages, ReadOptions, Notes], Rows]


TABLE = Format(pair_tables.languages_of, pair_tables.read_rows)
_CATALOGUE = Format(catalogues.languages_of, catalogues.read_rows)
_TMX = Format(tmx.languages_of, tmx.read_rows)
_TBX = Format(tbx.languages_of, tbx.read_rows)
_BY_ROOT = {
    "martif": _TBX,
    "tbx": _TBX,
    "tmx": _TMX,
    "dataset": Format(wmt.languages_of, wmt.read_rows),
    "TS": _CATALOGUE,
    "xliff": _CATALOGUE,
}


def _xml_format(path: Path) -> Format:
    if (root := root_of(path)) not in _BY_ROOT:
        raise NoPairs(f"{path} is XML that starts with <{root}>, and not TMX, XLIFF or WMT's; export it as TMX")
    return _BY_ROOT[root]


# Files that hold both sides.
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".tsv", ".tab", ".csv", ".psv", ".txt", ".xlsx", ".xlsm", ".jsonl", ".ndjson", ".json"), TABLE),
    **dict.fromkeys(CATALOGUES, _CATALOGUE),
    ".tmx": _TMX,
    ".tbx": _TBX,
    ".xml": Format(
        lambda path, options: _xml_format(path).languages(path, options),
        lambda path, *others: _xml_format(path).rows(path, *others),
    ),
}
# Files that hold one side, with its language before the ending. Each reader takes a path and an encoding.
SIDE_FORMATS: dict[str, Callable[[Path, str], Iterator[str]]] = {
    ".txt": read_lines,
    **dict.fromkeys((".sgm", ".sgml", ".xml"), wmt.read_segments),
    ".jsonl": pair_tables.read_texts,
}


def read_pairs(path: Path, direction: Direction, options: ReadOptions | None = None) -> Iterator[tuple[int, str, str]]:
    """Each line number, source and target of a table, a catalogue or a translation memory. Neither side is empty.

    Where neither headings nor scripts tell a table's columns apart, the source comes first.
    """
    if (format := FORMATS.get(ending_of(path.name))) is None:
        raise UserError(f"{path}: cannot tell its format; end its name in one of {', '.join(FORMATS)}")
    rows = format.rows(path, direction, options or ReadOptions(), Notes())
    return ((line, source, target) for line, (source, target) in rows if source and target)
