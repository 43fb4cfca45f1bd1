import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import fields
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import Store, add_device, add_input, add_overwrite, add_terms, warn_of_unused
from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import TABLES
from fairseq_cmpt.formats.lines import count_aligned_lines, read_blocks, read_lines
from fairseq_cmpt.support.outputs import check_outputs, text_output
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.files import document_ending, refuse_before_loading, translate_file
from fairseq_cmpt.translation.folders import translate_folder
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import BLOCK_LINES, Translator
from fairseq_cmpt.translation.user_pairs import handling_with


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        nargs="+",
        action=_Models,
        metavar="MODEL",
        help="a model folder, a checkpoint or an export; or an ensemble",
    )
    add_device(parser)
    parser.add_argument("--to", required=True, metavar="LANG", help="the language to write")
    parser.add_argument(
        "--from", dest="source", metavar="LANG", help="the language to read; bo-Latn is Wylie, and ug-Latn Latin Uyghur"
    )
    parser.add_argument(
        "--via", metavar="LANG", help="translate twice, through this language (where a direction needs it)"
    )
    add_input(parser, "PATH", "lines, a document or a folder (standard input)")
    parser.add_argument("--output", type=Path, metavar="PATH", help="each file is written whole (standard output)")
    parser.add_argument("--reflow", action="store_true", help="join the hard-wrapped lines of plain text")
    add_overwrite(parser)
    parser.add_argument("--columns", metavar="NAMES", help="of a table, by heading, letter or number, as in title,C")

    checks = parser.add_argument_group("terms and checks")
    add_terms(checks)
    add = checks.add_argument
    add("--review", type=Path, metavar="FILE", help="a .csv or .tsv of the lines to check, worst first")
    add("--review-below", type=float, metavar="CHRF", help="list lines with a lower estimate (the model's own level)")
    add("--review-share", type=share, metavar="SHARE", help="list the worst lines up to this share, like 20%%")
    add("--raw", action="store_true", help="leave the model's output unrepaired, as for a paper")

    add = parser.add_argument_group("search").add_argument
    add("--beam", type=int, metavar="N", help=f"the beam size ({SearchOptions.beam})")
    add("--nbest", type=int, metavar="N", help="print N rows a line: line number, score and text, tab-separated")
    add("--length-penalty", type=float, metavar="X", help="higher favours longer output (the model's own, or 1)")
    add("--no-repeat-ngram", type=int, metavar="N", help="no run of N pieces occurs twice; 0 is off (the model's own)")
    add("--sampling", action="store_true", help="draw each piece at random, in place of beam search")
    add("--top-k", type=int, metavar="K", help="draw among the K likeliest pieces")
    add("--top-p", type=float, metavar="P", help="draw among the fewest pieces that hold probability P")
    add("--temperature", type=float, metavar="T", help="lower makes sampling less random (1)")
    add("--seed", type=int, default=1, metavar="N", help="the seed for --sampling (%(default)s)")


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def run(args: Namespace) -> None:
    given = {field.name: getattr(args, field.name) for field in fields(SearchOptions)}
    options = SearchOptions(**{name: value for name, value in given.items() if value is not None}).checked()
    if not options.sampling:
        warn_of_unused(args, "without --sampling", "seed")
    if not args.input.is_dir():
        check_outputs(args.output, args.review, overwrite=args.overwrite)
        refuse_before_loading(args.input, args.output, args.model[0])
        if document_ending(args.input, args.output, ()) not in TABLES:
            warn_of_unused(args, "on a file that is no table", "columns")
    # Counting a file first finds its damage before a model is loaded. A pipe can be read only once.
    is_lines = args.input.is_file() and not (args.reflow or document_ending(args.input, args.output, ()))
    total = count_aligned_lines([args.input], args.encoding) if is_lines else None
    translator = _translator(args.model, args.device)
    is_document = args.reflow or document_ending(args.input, args.output, translator.tokenizer.languages)
    translator.engine.seed(args.seed)
    handling = handling_with(
        translator,
        args.to,
        args.source,
        args.raw,
        args.glossary,
        args.memory,
        args.encoding,
        args.via,
        args.review_below,
        args.review_share,
    )
    reading = FileOptions(args.encoding, args.columns or (), args.reflow)
    if args.input.is_dir():
        task = args.input, args.output, args.to, options, handling
        return translate_folder(translator, args.model, *task, args.review, reading, args.overwrite)
    with Review(args.review, args.overwrite, share=args.review_share) as review:
        if is_document:
            translate_file(
                translator, args.input, args.output, args.to, options, handling, review, reading, args.overwrite
            )
        else:
            _translate_lines(args, translator, options, handling, review, total)


def _translator(models: list[Path], device: str | None) -> Translator:
    if len(models) == 1:
        return load(models[0], device).translator
    from fairseq_cmpt.translation.fairseq_engine import ensemble_translator

    return ensemble_translator(models, device)


class _Models(Store):
    """Parses the models of an ensemble. As in `fairseq-generate`, colons may separate them."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        parts = ([path] if path.exists() else map(Path, filter(None, str(path).split(os.pathsep))) for path in value)
        super().__call__(parser, args, list(chain(*parts)) or value, flag)


def _translate_lines(
    args: Namespace,
    translator: Translator,
    options: SearchOptions,
    handling: Handling,
    review: Review,
    total: int | None,
) -> None:
    language, line = translator.target_language(args.to, args.raw), 0
    with text_output(args.output, args.overwrite) as output, progress_bar("translating", total, "lines") as bar:
        bar.disable = output.isatty()
        for block in _blocks(args.input, args.encoding):
            for source, ranks in zip(block, translator.translate(block, language, options, handling), strict=True):
                line += 1
                review.add(line, source, ranks[0])
                for result in ranks:
                    print(f"{line}\t{result.score:.4f}\t{result.text}" if args.nbest else result.text, file=output)
            output.flush()
            bar.update(len(block))


def _blocks(path: Path, encoding: str) -> Iterator[list[str]]:
    """Yields blocks of input lines: a pipe's as they arrive, and a file's many at a time, for full batches."""
    if not path.is_file():
        return read_blocks(path, encoding)
    lines = read_lines(path, encoding)
    return iter(lambda: list(islice(lines, BLOCK_LINES)), [])
