import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_encoding, names, positive, seed, warn_of_unused
from fairseq_cmpt.corpus.cleaning import OPTIONAL_CHECKS, Limits
from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.corpus.report import REPORT_FILE, summarize
from fairseq_cmpt.text.languages import parse_direction, parse_directions
from fairseq_cmpt.text.normalization import RULES

logger = logging.getLogger(__name__)

CORPUS_HELP = "a folder of files like train.bo-zh.bo; or such files, tables, catalogues, TMX or a manifest"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, nargs="+", metavar="CORPUS", help=CORPUS_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="the data folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier data folder")
    add_corpus_arguments(parser, str(PrepareOptions.vocab_size), seed_flags=["--split-seed", "--seed"])


def run(args: Namespace) -> None:
    if args.vocab:
        warn_of_unused_sizes(args)
    report = prepare(args.corpus, args.out, prepare_options(args, PrepareOptions.vocab_size), args.overwrite)
    print(*summarize(report), sep="\n")
    logger.info("%s pieces; example lines are in %s", f"{report['vocabulary']['size']:,}", args.out / REPORT_FILE)


def add_corpus_arguments(parser: ArgumentParser, vocab_size_default: str, seed_flags: Sequence[str]) -> None:
    parser.add_argument("--lang-pairs", metavar="A-B,...", help="these directions, and their text only (all)")
    parser.add_argument(*seed_flags, type=seed, metavar="N", help="draws the automatic valid and test sets (1)")
    parser.add_argument(
        "--dictionary", type=Path, action="append", metavar="FILE", help="also learn a word list; may be repeated"
    )

    add_reading_arguments(parser)

    add = parser.add_argument_group("vocabulary").add_argument
    add(
        "--vocab-size",
        type=positive(int),
        metavar="N",
        help=f"at most this many pieces ({vocab_size_default})",
    )
    add("--vocab", type=Path, metavar="PATH", help="reuse a SentencePiece model, a data folder's or a model's")
    add("--vocab-sample", type=positive(int), default=PrepareOptions.vocab_sample, metavar="N",
        help="sentences to learn it from (%(default)s)")  # fmt: skip
    add("--normalize", type=names, default=(), metavar="RULES", help=f"any of {','.join(RULES)} (none)")

    add = parser.add_argument_group("cleaning, of training text only").add_argument
    add(
        "--max-length",
        type=positive(int),
        default=Limits.max_length,
        metavar="N",
        help="the longest line, in pieces (%(default)s)",
    )
    add(
        "--over-long",
        choices=["drop", "cut"],
        default=Limits.over_long,
        help="what to do with a longer line (%(default)s)",
    )
    add("--max-ratio", type=positive(float), default=Limits.max_ratio, metavar="R",
        help="how far two sides' lengths may stray from the pair's usual ratio (%(default)s)")  # fmt: skip
    add(
        "--keep",
        type=names,
        default=(),
        metavar="REASONS",
        help=f"checks to skip: any of {','.join(OPTIONAL_CHECKS)} (none)",
    )
    add("--max-dropped", type=float, default=Limits.max_dropped, metavar="SHARE",
        help="stop if cleaning drops more of a text's lines (%(default)s)")  # fmt: skip


def add_reading_arguments(parser: ArgumentParser) -> None:
    add = (reading := parser.add_argument_group("reading")).add_argument
    add_encoding(reading)
    add("--pair", metavar="A-B", help="the languages of files whose names give no pair, in column order")
    add("--columns", type=_columns, default=(), metavar="A,B",
        help="a table's two columns, by heading or by number from 1, in the order of its languages")  # fmt: skip
    add(
        "--quotes",
        choices=["text", "syntax"],
        help="what quotation marks around a table's cell are, where the file does not show it",
    )


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(args.encoding, args.pair and parse_direction(args.pair), args.quotes, args.columns)


def _columns(text: str) -> tuple[str, ...]:
    columns = tuple(name.strip() for name in text.split(","))
    if len(set(filter(None, columns))) != 2 or len(columns) != 2:
        raise ArgumentTypeError(f"takes two columns, like text,translation or 2,3, and not {text!r}")
    return columns


def warn_of_unused_sizes(args: Namespace) -> None:
    warn_of_unused(args, "on a vocabulary that is reused", "vocab_size", "vocab_sample")


def prepare_options(args: Namespace, default_vocab_size: int) -> PrepareOptions:
    return PrepareOptions(
        reading=read_options(args),
        limits=Limits(args.max_length, args.over_long, args.max_ratio, args.keep, args.max_dropped),
        directions=parse_directions(args.lang_pairs) if args.lang_pairs is not None else (),
        dictionary=args.dictionary or (),
        vocab_size=args.vocab_size or default_vocab_size,
        vocab=args.vocab,
        vocab_sample=args.vocab_sample,
        normalize=args.normalize,
        seed=PrepareOptions.seed if args.split_seed is None else args.split_seed,
    )
