"""`cmpt align`: two documents, or two folders of them, become sentence pairs."""

import logging
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_device, add_encoding, add_overwrite
from fairseq_cmpt.corpus.aligning.documents import Alignment, align_documents
from fairseq_cmpt.corpus.aligning.writing import PAIR_ENDINGS, page_of, pairs_as_text
from fairseq_cmpt.corpus.dictionaries import dictionary_sources, read_entries
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.guessing.documents import documents_of
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.model import Model
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.text.languages import parse_direction

logger = logging.getLogger(__name__)

_UNREAD = "passed over: %s is in no format of documents that is read; save it as .docx or .txt"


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
    """Returns each document's alignment."""
    first, second, direction = args.first, args.second, parse_direction(args.pair)
    if (ending := ending_of(args.out.name)) not in PAIR_ENDINGS:
        raise UserError(f"{args.out}: cannot tell which format to write; end its name in .tsv, .csv or .tmx")
    page = args.html or args.out.with_name(args.out.name.removesuffix(".gz")).with_suffix(".html")
    sources = documents_of(first, second, direction, args.encoding, partial(logger.warning, _UNREAD))
    with protecting(path for source in sources for path in source.paths):
        check_outputs(args.out, page, overwrite=args.overwrite)
        if lone := [str(source.paths[0]) for source in sources if not source.needs_aligning]:
            logger.warning("passed over, as the other folder has no document of that name: %s", ", ".join(lone))
        entries = read_entries(dictionary_sources(args.dictionary, [direction], ReadOptions(args.encoding)))
        known = [row if order == direction else row[::-1] for order, rows in entries.items() for row in rows]
        translate = partial(_translations, Model(args.model, args.device), direction) if args.model else None
        alignments = align_documents([one for one in sources if one.needs_aligning], known, translate, args.lines)
        if all(one.fault for one in alignments):
            raise UserError(
                f"{first} and {second} gave no pairs; name a text and its translation, in the order of --pair"
            )
        with text_output(args.out, args.overwrite) as file:
            file.write(pairs_as_text(alignments, ending, first if first.is_dir() else first.parent))
        with text_output(page, args.overwrite) as file:
            file.write(page_of(alignments))
    logger.info("wrote %s, and %s, which shows the doubtful places", args.out, page)
    return alignments


def _translations(model: Model, direction: tuple[str, str], lines: list[str]) -> list[str]:
    return model.translate(lines, direction[1], source=direction[0], beam=1)
