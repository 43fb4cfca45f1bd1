"""`--seed` and `--seeds`, for both kinds of training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cmpt.cli.arguments import seed, seeds, warn_of_unused
from fairseq_cmpt.runs.settings import SETTINGS_FILE
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import options_of


def add_seeds(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group().add_argument
    either("--seed", type=seed, metavar="N", help="seeds the initial weights, the data order and the dropout (1)")
    either("--seeds", type=seeds, metavar="1,2,3", help="a run for each, in RUN/seed1 and so on, for cmpt compare")


def runs_by_seed(args: Namespace) -> dict[int, Path]:
    """Returns the run folder for each seed."""
    if "seed" in options_of(args.fairseq_flags):
        if args.seeds:
            raise UserError("--seed after -- would override --seeds; drop it")
        warn_of_unused(args, "beside --seed after --", "seed")
    if not args.seeds:
        return {1 if args.seed is None else args.seed: args.out}
    if (args.out / SETTINGS_FILE).exists():
        raise UserError(f"{args.out} is a single run; give --seeds another --out, and cmpt compare both folders")
    return {number: args.out / f"seed{number}" for number in args.seeds}
