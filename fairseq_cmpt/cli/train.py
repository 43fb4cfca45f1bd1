import logging
import shlex
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_cmpt.annotation.alignment import parse_objectives
from fairseq_cmpt.cli.arguments import add_processes, numbers, positive
from fairseq_cmpt.cli.prepare import add_corpus_arguments, prepare_options
from fairseq_cmpt.corpus.prepare import PrepareOptions, chosen_sources
from fairseq_cmpt.corpus.sources import Source
from fairseq_cmpt.pipeline.fitting import fitting_preset, fitting_vocab_size
from fairseq_cmpt.pipeline.planning import RunOptions
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.run import train


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder for all it makes")
    presets = "; ".join(f"{name}: {preset.summary}" for name, preset in PRESETS.items())
    parser.add_argument("--preset", choices=PRESETS, help=f"{presets} (whichever fits the text and the time)")
    add_length_arguments(parser)
    parser.add_argument(
        "--shares", type=numbers, metavar="A,B,C", help="of stage 1, stage 2 and fine-tuning; 0 skips (the preset's)"
    )
    parser.add_argument(
        "--score-on", choices=("test", "valid"), default="test", help="use valid while you try settings (%(default)s)"
    )
    parser.add_argument("--tensorboard", action="store_true", help="also log to RUN/tensorboard")
    add_processes(parser)
    parser.add_argument("--init-from", type=Path, metavar="MODEL", help="start from a model folder and its vocabulary")
    parser.add_argument("--objectives", metavar="LIST", help="also tag the corpus's CoNLL-U: any of pos,parent,synset")
    add_corpus_arguments(parser, vocab_size_default="the preset's")
    parser.epilog = "Flags after -- go to fairseq-train in every stage, as in: -- --dropout 0.3"


def run(args: Namespace) -> None:
    quieten_translation()
    args.vocab = args.vocab or args.init_from
    sources = chosen_sources(args.corpus, prepare_options(args, PrepareOptions.vocab_size))
    training = [source for source in sources if source.split == "train" and not source.is_annotated]
    parallel = [source for source in training if len(source.languages) == 2]
    preset = args.preset or fitting_preset(_size(parallel), args.minutes, args.updates)
    preparing = prepare_options(args, fitting_vocab_size(PRESETS[preset], _size(training)))
    options = RunOptions(
        preparing,
        preset,
        args.minutes,
        args.updates,
        args.fairseq_flags,
        args.init_from,
        parse_objectives(args.objectives),
        args.processes,
        args.shares,
        args.score_on,
        args.tensorboard,
    )
    scores = train(args.corpus, args.out, options)
    print_scores(scores, args.score_on)
    target = preparing.directions[0][1] if preparing.directions else next(iter(scores), "LANG").split("-")[-1]
    print(f"\nThe run's report: {args.out / 'report.html'}")
    print(f"Translate with: {translate_command(args.out, target)} < FILE")


def _size(sources: list[Source]) -> int:
    return sum(path.stat().st_size for source in sources for path in source.paths)


def translate_command(run: Path, language: str) -> str:
    program = "cmpt" if shutil.which("cmpt") else sys.argv[0]  # `make demo` activates no environment
    return shlex.join([program, "translate", str(run / "model"), "--to", language])


def add_length_arguments(parser: ArgumentParser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=positive(float), metavar="N", help="train for about this long")
    length.add_argument("--updates", type=positive(int), metavar="N", help="or for this many updates in all")


def quieten_translation() -> None:
    """Warnings about single test lines would bury the scores."""
    logging.getLogger("fairseq_cmpt.translation").setLevel(logging.ERROR)


def print_scores(scores: dict[str, Any], split: str = "test") -> None:
    if not scores:
        print(f"\nThere is no {split} set to score.")
        return
    print(f"\n{split + ' set':<28}{'lines':>7}{'chrF':>7}{'BLEU':>7}{'wrong script':>14}")
    for direction, whole in scores.items():
        parts = whole["by_corpus"] if len(whole["by_corpus"]) > 1 else []
        for label, row in [(direction, whole), *((f"  {part['corpus']}", part) for part in parts)]:
            print(f"{label:<28}{row['lines']:>7,}{row['chrf']:>7.1f}{row['bleu']:>7.1f}{row['wrong_script']:>13.1f}%")
