import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import tee
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_encoding, add_overwrite
from fairseq_cmpt.corpus.annotation import DEFAULT_PIPELINE, Parser, with_synsets
from fairseq_cmpt.formats.conllu import AnnotatedSentence, as_conllu, read_conllu_blocks, rows_with_synsets
from fairseq_cmpt.formats.lines import count_aligned_lines, name_of, read_lines
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.support.progress_bars import progress_bar

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a sentence a line; or English CoNLL-U, to add synsets")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.conllu")
    parser.add_argument("--pipeline", default=DEFAULT_PIPELINE, metavar="NAME", help="a spaCy pipeline (%(default)s)")
    add_overwrite(parser)
    add_encoding(parser)


def run(args: Namespace) -> None:
    check_outputs(args.out, overwrite=args.overwrite)
    total, is_english = None, True
    own_rows: Iterator[list[str]] | None = None
    if args.file.name.lower().removesuffix(".gz").endswith((".conllu", ".conll")):
        blocks, same_blocks = tee(read_conllu_blocks(args.file, args.encoding))
        own_rows = (rows for rows, _ in same_blocks)
        sentences: Iterator[AnnotatedSentence] = (sentence or AnnotatedSentence("", ()) for _, sentence in blocks)
    else:
        total = count_aligned_lines([args.file], args.encoding) if args.file.is_file() else None
        parser = Parser(args.pipeline)
        sentences, is_english = parser.parse(_plain_lines(args.file, args.encoding)), parser.is_english
    if is_english:
        sentences = with_synsets(sentences)
    number = synsets = 0
    with text_output(args.out, args.overwrite) as output, progress_bar("annotating", total, "sentences") as bar:
        for sentence in sentences:
            number += bool(sentence.words)
            output.write(rows_with_synsets(next(own_rows), sentence.words) if own_rows else as_conllu(sentence, number))
            synsets += sum(bool(word.synset) for word in sentence.words)
            bar.update()
    logger.info("wrote %s sentences to %s; %s words have a synset", f"{number:,}", args.out, f"{synsets:,}")


def _plain_lines(path: Path, encoding: str) -> Iterator[str]:
    for number, line in enumerate(read_lines(path, encoding), start=1):
        if line.startswith("1\t") and line.count("\t") == 9:
            raise UserError(f"{name_of(path)}, line {number}: this is CoNLL-U; give it a name that ends in .conllu")
        if number == 1 and line.startswith('{"'):
            raise UserError(f"{name_of(path)} is JSON; give a sentence a line, or let cmpt nli annotate your pairs")
        yield line
