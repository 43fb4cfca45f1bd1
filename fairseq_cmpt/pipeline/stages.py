"""A stage's `fairseq-train` command, and running it behind a progress bar."""

import json
import logging
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cmpt.pipeline.run_folder import claim
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, is_whole
from fairseq_cmpt.support.programs import find_program, is_running, running
from fairseq_cmpt.support.progress import progress_bar

logger = logging.getLogger(__name__)

LOG_FILE = "train.log"
_FINISHED_FILE = "finished"
_MAX_UPDATES_BETWEEN_CHECKPOINTS = 2000
_NEVER = 1_000_000
SHARED_FLAGS = (
    "--user-dir fairseq_cmpt --clip-norm 1 --lr-scheduler polynomial_decay --required-batch-size-multiple 1 "
    # Epochs of a small corpus end every few seconds, so saving and validating go by updates alone.
    f"--save-interval {_NEVER} --validate-interval {_NEVER} --keep-interval-updates 2 --no-epoch-checkpoints "
    "--num-workers 0 --log-format json --log-interval 10"
)
_WARNING = re.compile(rb"\| WARNING \| fairseq_cmpt\.\S* \| (.*)")
_RESUMED = re.compile(rb"Loaded checkpoint .* @ (\d+) updates")
_OUTCOME = re.compile(r"train_(?!nll)\w+_loss|valid_(nll_loss|chrf|retrieval|(?!best)\w*accuracy\w*)")


@dataclass(frozen=True)
class Stage:
    title: str
    folder: Path
    flags: list[str]
    user_flags: Sequence[str]
    start: Path | None
    checkpoints: int  # at least this many are saved and validated
    processes: int = 1

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_finished(self) -> bool:
        """With a damaged last checkpoint it is not: it resumes from an earlier one, for whatever starts from it."""
        last = self.folder / LAST_CHECKPOINT
        return (self.folder / _FINISHED_FILE).exists() and (not last.exists() or is_whole(last))

    def arguments(self, updates: int, warm: bool = True) -> list[str]:
        interval = min(-(-updates // self.checkpoints), _MAX_UPDATES_BETWEEN_CHECKPOINTS)
        schedule = (
            f"--max-update {updates} --total-num-update {updates} --warmup-updates {min(updates // 8, 4000)} "
            f"--save-interval-updates {interval}"
        )
        start = ["--init-from", str(self.start)] if self.start and warm else []
        return [*self.flags, *schedule.split(), *start, "--save-dir", str(self.folder), *self.user_flags]

    def command(self, updates: int) -> list[str]:
        if self.processes == 1:
            return ["fairseq-train", *self.arguments(updates), "--distributed-world-size", "1"]
        torchrun = f"torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node {self.processes} --no-python"
        return [*torchrun.split(), find_program("fairseq-train"), *self.arguments(updates)]

    def run(self, updates: int) -> None:
        if self.is_finished:
            logger.info("%s is finished", self.title)
            return
        command, log = self.command(updates), self.folder / LOG_FILE
        logger.info("\n%s: %s updates\n$ %s", self.title, f"{updates:,}", shlex.join(command))
        claim(self.folder.parent, self.name)
        self.folder.mkdir(exist_ok=True)
        (self.folder / _FINISHED_FILE).unlink(missing_ok=True)
        log.touch()
        with (
            log.open("rb") as output,
            progress_bar(self.title, updates, "updates") as bar,
            running(command, log, environment=self._environment()) as process,
        ):
            output.seek(0, 2)
            while is_running(process):
                show_progress(output.readlines(), bar)
            bar.update(updates - bar.n if process.returncode == 0 else 0)
        (self.folder / _FINISHED_FILE).touch()
        logger.info("%s", self._outcome())

    def _environment(self) -> dict[str, str]:
        """torchrun would give each process one thread, and 30 seconds to save after a signal."""
        ours = {"OMP_NUM_THREADS": str(threads_each(self.processes)), "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "900"}
        return (ours if self.processes > 1 else {}) | dict(os.environ)

    def _outcome(self) -> str:
        with (self.folder / LOG_FILE).open("rb") as output:
            last = {name: value for record in read_records(output) for name, value in record.items()}
        names = filter(_OUTCOME.fullmatch, sorted(last))
        return f"{self.title}: " + ", ".join(f"{name.replace('_', ' ')} {last[name]}" for name in names)


def threads_each(processes: int) -> int:
    return max((os.cpu_count() or 1) // processes, 1)


def show_progress(log_lines: Sequence[bytes], bar: tqdm) -> None:
    for line in log_lines:
        if warning := _WARNING.search(line):
            bar.write(f"warning: {warning[1].decode(errors='replace')}", file=sys.stderr)
        if resumed := _RESUMED.search(line):  # earlier updates must not count towards the speed
            bar.initial = bar.last_print_n = bar.n = int(resumed[1])
    for record in read_records(log_lines):
        if "loss" in record:
            bar.set_postfix({"loss": record["loss"]}, refresh=False)
            bar.update(int(record["num_updates"]) - bar.n)


def read_records(log_lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The statistics in a log of `--log-format json`."""
    for line in log_lines:
        _, found, record = line.partition(b' | {"epoch"')
        if found and record.rstrip().endswith(b"}"):
            yield json.loads(b'{"epoch"' + record)
