"""`cmpt align`: two documents, or two folders of them, become sentence pairs."""

import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fairseq_cmpt import File, load
from fairseq_cmpt.cli.arguments import add_device, add_encoding, add_overwrite
from fairseq_cmpt.corpus.aligning.documents import Alignment, align_documents
from fairseq_cmpt.corpus.aligning.writing import PAIR_ENDINGS, page_of, pairs_as_text
from fairseq_cmpt.corpus.dictionaries import dictionary_sources, read_entries
from fairseq_cmpt.corpus.guessing.documents import documents_of
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.text.languages import parse_direction

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="A", help="a document, or a folder of them")
    add("second", type=Path, metavar="B", help="its translation, or a folder of translations with the same names")
    add("--pair", required=True, metavar="A-B", help="the languages of A and B")
    add("--out", type=Path, required=True, metavar="FILE", help="the pairs, as .tsv, .csv or .tmx")
    add("--html", type=Path, metavar="FILE", help="the page that shows both sides (beside --out)")
    add("--lines", action="store_true", help="each line is a sentence already")
    add("--dictionary", type=Path, action="append", default=[], metavar="FILE", help="a word list; it may be repeated")
    add("--model", type=Path, help="a model that translates from A's language into B's")
    add_device(parser)
    add_encoding(parser)
    add_overwrite(parser)


def run(args: Namespace) -> list[Alignment]:
    names = ("pair", "out", "html", "lines", "dictionary", "model", "device", "encoding", "overwrite")
    return align(args.first, args.second, **{name: getattr(args, name) for name in names})


def align(
    first: File,
    second: File,
    pair: str,
    out: File | None = None,
    *,
    html: File | None = None,
    lines: bool = False,
    dictionary: File | Sequence[File] = (),
    model: File | None = None,
    device: str | None = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
) -> list[Alignment]:
    """Pairs the sentences of two documents or folders, as `cmpt align` does. Returns each document's alignment.

    The pairs are written to `out` if it is given, and the page to `html`, or else beside `out`.
    """
    first, second, direction = Path(first), Path(second), parse_direction(pair)
    word_lists = list(map(Path, [dictionary] if isinstance(dictionary, str | os.PathLike) else dictionary))
    table, page = Path(out) if out else None, Path(html) if html else None
    if table:
        if ending_of(table.name) not in PAIR_ENDINGS:
            raise UserError(f"{table}: cannot tell which format to write; end its name in .tsv, .csv or .tmx")
        page = page or table.with_name(table.name.removesuffix(".gz")).with_suffix(".html")
    sources = documents_of(first, second, direction, encoding)
    with protecting([*word_lists, *(path for source in sources for path in source.paths)]):
        check_outputs(table, page, overwrite=overwrite)
        entries = read_entries(dictionary_sources(word_lists, [direction], encoding))
        known = [row if order == direction else row[::-1] for order, rows in entries.items() for row in rows]
        translate = None
        if model:
            translate = partial(load(model, device).translate, to=direction[1], source=direction[0], beam=1)
        alignments = align_documents(sources, known, translate, lines)
        if all(one.fault for one in alignments):
            raise UserError(
                f"{first} and {second} gave no pairs; name a text and its translation, in the order of --pair"
            )
        if table:
            with text_output(table, overwrite) as file:
                file.write(pairs_as_text(alignments, ending_of(table.name), first if first.is_dir() else first.parent))
        if page:
            with text_output(page, overwrite) as file:
                file.write(page_of(alignments))
            logger.info(
                "wrote %s, which shows the doubtful places", " and ".join(map(str, filter(None, (table, page))))
            )
    return alignments
