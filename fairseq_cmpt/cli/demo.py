import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_device, training_device, typed_command
from fairseq_cmpt.cli.train import add_length_arguments, budget_of, program_name, score_table
from fairseq_cmpt.corpus.builtin import write_builtin_corpus
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.run_folder import CORPUS_FOLDER, only_writer, translations_of
from fairseq_cmpt.runs.stages import Launch
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.runs.verdict import Command
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.support.storage import new_folder

logger = logging.getLogger(__name__)

_MINUTES = 3
_SHOWN = ("bo-zh", "ug-zh", "mn-zh", "en-zh", "zh-bo")
_CAVEAT = (
    "This shows the method on dates, names and quantities from Unicode CLDR. It is no general translator:\n"
    "for that, run `cmpt train` on your own corpus."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="RUN", help="(%(default)s)")
    add_length_arguments(parser, default=str(_MINUTES))
    add_device(parser)


def run(args: Namespace) -> None:
    logger.info("%s\n", _CAVEAT)
    budget, corpus = budget_of(args), args.out / CORPUS_FOLDER
    budget = Budget(seconds=60.0 * _MINUTES) if budget.is_open else budget
    command = Command(program_name(), [corpus], args.out, budget, ["--preset", "demo"])
    launch = Launch(training_device(args), command=typed_command(args, "demo"))
    with only_writer(args.out):
        if not corpus.exists():
            with new_folder(corpus, "corpus folder") as scratch:
                write_builtin_corpus(scratch)
    run = TranslationRun(args.out, TranslationConfig([corpus], preset="demo"), budget, launch, command=command)
    run.train()

    print("\nHeld-out dates, which training never saw in any language:")
    for line, direction in enumerate(_SHOWN):
        source, output, reference = (side[line] for side in translations_of(args.out, "test", direction))
        print(f"\n{direction}  source     {source}\n       output     {output}\n       reference  {reference}")
    print(*score_table(run.scores), sep="\n")
    print(f"\nThe run's report: {args.out / 'report.html'}")
    print(f"\n{_CAVEAT}\n\nTry it: echo 'March 14, 2021' | {command.translate('zh')}")
