"""From a file's format to its reader. A reader is told where the text is, and guesses nothing."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fairseq_cmpt.catalogues.formats import CATALOGUES
from fairseq_cmpt.corpus.formats.base import FileLayout, Languages, Notes, Rows
from fairseq_cmpt.corpus.formats.catalogues import catalogue_pairs
from fairseq_cmpt.corpus.formats.tables import SEPARATED, TABLES, WORKBOOKS, json_texts, open_table, table_pairs
from fairseq_cmpt.corpus.formats.xml import UNIT_FORMATS, sgml_segments, unit_pairs
from fairseq_cmpt.text.lines import read_lines

# Of files that hold both sides.
PAIR_FORMATS = (*TABLES, *CATALOGUES, *UNIT_FORMATS)
# Of files that hold one side. Each reader takes a path and an encoding.
SIDE_FORMATS: dict[str, Callable[[Path, str], Iterator[str]]] = {
    ".txt": read_lines,
    **dict.fromkeys((".sgm", ".sgml", ".xml"), sgml_segments),
    ".jsonl": json_texts,
}


def reader_keys(ending: str) -> tuple[str, ...]:
    """What the reader of one of `PAIR_FORMATS` needs to be told. Workbooks, catalogues and XML know their encoding."""
    own = ("sheet",) if ending in WORKBOOKS else ("encoding", *("separator", "quotes") * (ending in SEPARATED))
    return ("columns", "header_rows", "width", "language_columns", *own) if ending in TABLES else ("columns",)


def read_pairs(path: Path, ending: str, encoding: str, layout: FileLayout, languages: Languages, notes: Notes) -> Rows:
    """The pairs of a file in one of `PAIR_FORMATS`, in the order of `languages`."""
    if ending in TABLES:
        return table_pairs(open_table(path, ending, encoding, layout), languages, notes)
    if ending in CATALOGUES:
        return catalogue_pairs(path, ending, layout.columns, notes)
    return unit_pairs(path, UNIT_FORMATS[ending], layout.columns or languages, notes)
