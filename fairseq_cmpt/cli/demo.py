import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.train import add_length_arguments, print_scores, quieten_translation, translate_command
from fairseq_cmpt.corpus.builtin import write_builtin_corpus
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.pipeline.planning import RunOptions
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.run import train
from fairseq_cmpt.pipeline.run_folder import CORPUS_FOLDER, check_run_folder
from fairseq_cmpt.support.storage import new_folder
from fairseq_cmpt.text.lines import read_aligned

logger = logging.getLogger(__name__)

_MINUTES = 3.0
_SHOWN = ("bo-zh", "ug-zh", "mn-zh", "en-zh", "zh-bo")
_CAVEAT = (
    "This shows the method on dates, names and quantities from Unicode CLDR. It is no general translator:\n"
    "for that, run `cmpt train` on your own corpus."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="RUN", help="(%(default)s)")
    add_length_arguments(parser)


def run(args: Namespace) -> None:
    logger.info("%s\n", _CAVEAT)
    quieten_translation()
    minutes = None if args.updates else args.minutes or _MINUTES
    options = RunOptions(PrepareOptions(vocab_size=PRESETS["demo"].vocab_size), "demo", minutes, args.updates)
    corpus = args.out / CORPUS_FOLDER
    if not corpus.exists():
        check_run_folder(args.out)
        with new_folder(corpus, "corpus folder") as scratch:
            write_builtin_corpus(scratch)
    scores = train([corpus], args.out, options)

    print("\nHeld-out dates, which training never saw in any language:")
    for line, direction in enumerate(_SHOWN):
        sides = read_aligned([args.out / "test" / f"{direction}.{ending}" for ending in ("src", "hyp", "ref")])
        source, output, reference = (side[line] for side in sides)
        print(f"\n{direction}  source     {source}\n       output     {output}\n       reference  {reference}")
    print_scores(scores)
    print(f"\nThe run's report: {args.out / 'report.html'}")
    print(f"\n{_CAVEAT}\n\nTry it: echo 'March 14, 2021' | {translate_command(args.out, 'zh')}")
