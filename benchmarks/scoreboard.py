"""Measures each experiment that has no result for today's code, settings and text, and writes the docs' tables.

Stop it at any time. The same command goes on, and a training run resumes where it was.
"""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from unittest import mock

from benchmarks.bench import ROOT, Bench, CannotMeasure, Measurement
from benchmarks.experiments import EXPERIMENTS, Experiment
from benchmarks.pages import result_file, write_tables
from benchmarks.results import Result


def main(arguments: Sequence[str], experiments: Mapping[str, Experiment] = EXPERIMENTS, root: Path = ROOT) -> int:
    """`root` is the clone whose results and docs are written."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scoreboard", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these experiments; a name may hold a *")
    add("--data", type=Path, metavar="FOLDER", help="holds the corpora, as docs/results.md describes")
    add("--again", action="store_true", help="measure even what has a current result; finished training is reused")
    add("--list", action="store_true", help="only say what would be measured")
    add("--tables", action="store_true", help="only write the docs' tables")
    args = parser.parse_args(arguments)
    for pattern in args.names:
        if not any(fnmatch(name, pattern) for name in experiments):
            parser.error(f"there is no experiment {pattern}; choose from {', '.join(experiments)}")
    if args.tables:
        write_tables(experiments, root)
        return 0

    failed = []
    for name, experiment in experiments.items():
        if args.names and not any(fnmatch(name, pattern) for pattern in args.names):
            continue
        measurement, path = experiment.measurement, result_file(root, name)
        bench = Bench(args.data and args.data.absolute(), root.absolute() / "runs/scoreboard")
        try:
            if not args.again and (result := Result.read(path)) and result.is_current(measurement, bench):
                _say(name, "current")
            elif args.list:
                _say(name, "to be measured again" if path.exists() else "to be measured")
            elif _has_device(measurement):
                _say(name, "measuring")
                with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(measurement.cores)):
                    Result.measured(measurement, bench).write(path)
                write_tables(experiments, root)
            elif args.names:
                raise CannotMeasure("it needs a GPU; `cmpt doctor` shows what torch finds")
            else:
                _say(name, "passed over, since there is no GPU")
        except CannotMeasure as error:
            _say(name, str(error))
            failed.append(name)
    if failed:
        print(f"not measured: {' '.join(failed)}", file=sys.stderr)
    elif not args.list:
        write_tables(experiments, root)  # an earlier stop may have come between a result and its tables
    return 1 if failed else 0


def _has_device(measurement: Measurement) -> bool:
    import torch

    return measurement.device == "cpu" or torch.cuda.is_available()


def _say(name: str, state: str) -> None:
    print(f"{name}: {state}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    logging.getLogger("fairseq_cmpt").setLevel(logging.ERROR)  # or each round would print its lines to check
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("stopped; the same command goes on")
