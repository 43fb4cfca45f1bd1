from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import add_processes, seed, training_device, typed_command
from fairseq_cmpt.cli.prepare import add_reading_arguments, read_options
from fairseq_cmpt.cli.train import (
    FinishedRun,
    add_length_arguments,
    add_score_on,
    budget_of,
    other_options,
    program_name,
)
from fairseq_cmpt.runs.options import parse_flags
from fairseq_cmpt.runs.stages import Launch
from fairseq_cmpt.runs.updating.run import UpdateRun, update
from fairseq_cmpt.runs.verdict import Command


class FinishedUpdate(FinishedRun):
    """What `fairseq_cmpt.update` returns."""

    def __init__(self, run: UpdateRun) -> None:
        super().__init__(run)
        self.is_worse = run.is_worse  # if so, its model is a copy of the old one


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="RUN", help="the folder of a finished cmpt train or cmpt update; it is only read")
    add(
        "corrections", type=Path, nargs="+", metavar="CORRECTIONS", help="a corrected review list, or any parallel text"
    )
    add("--out", type=Path, required=True, metavar="NEW", help="the new run's folder")
    add_length_arguments(parser, default="8%% of the first run's updates")
    add("--seed", type=seed, default=1, metavar="N", help="for training (%(default)s)")
    add_score_on(parser)
    add_processes(parser)
    add_reading_arguments(parser)
    parser.epilog = "Flags after -- go to fairseq-train, as in: -- --correction-weight 40"


def run(args: Namespace) -> FinishedUpdate:
    new = update(
        args.old,
        args.corrections,
        args.out,
        budget_of(args),
        reading=read_options(args),
        launch=Launch(training_device(args), command=typed_command(args, "update")),
        seed=args.seed,
        processes=args.processes,
        score_on=args.score_on,
        flags=parse_flags(args.fairseq_flags),
    )
    options = other_options(args, [args.old, *args.corrections])
    new.command = Command(program_name(), args.corrections, args.out, new.budget, options, args.fairseq_flags)
    return FinishedUpdate(new)


def show(run: FinishedUpdate, _: Namespace) -> None:
    print(run)
