"""A stage's `fairseq-train` command, and running it behind a progress bar."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from fairseq_cmpt.pipeline.plain_paths import plain_paths
from fairseq_cmpt.pipeline.run_folder import claim
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, is_whole
from fairseq_cmpt.schedule.budget import Budget, duration
from fairseq_cmpt.schedule.progress import Progress, Status
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.programs import find_program, is_running, running
from fairseq_cmpt.support.progress import progress_bar

logger = logging.getLogger(__name__)

LOG_FILE, TENSORBOARD_FOLDER = "train.log", "tensorboard"
_NEVER = "1000000"
_FIXED_FLAGS = (
    *("--user-dir", "fairseq_cmpt", "--required-batch-size-multiple", "1", "--num-workers", "0"),
    # Epochs of a small corpus end every few seconds, so they must not set off saves or validations.
    *("--save-interval", _NEVER, "--validate-interval", _NEVER, "--no-epoch-checkpoints"),
    *("--log-format", "json", "--log-interval", "10"),
)
_SHOWN_FIGURES = re.compile(r"nll_loss|chrf|retrieval|\w*accuracy\w*")
_ENDINGS = {
    "updates": "it made the updates that it was given",
    "clock": "its time was up",
    "flat": "valid had stopped improving",
    "fairseq": "a flag after -- ended it",
}


@dataclass(frozen=True)
class Launch:
    """Where and how stages run. A resumed run may change all but `processes`."""

    processes: int = 1
    device: str | None = None  # a GPU if there is one
    tensorboard: bool = False


@dataclass(frozen=True)
class Stage:
    title: str
    folder: Path
    settings: Settings
    start: Path | None  # the model or checkpoint that it starts from
    launch: Launch
    followed: Path | None = None  # the file with the course that it repeats
    synthetic: Path | None = None  # the folder with pairs that a model wrote

    def progress(self) -> Progress | None:
        status = Status.read(self.folder)
        return status.progress if status else None

    def command(self, budget: Budget, spelled: Callable[[Path], Path] = Path) -> list[str]:
        """`spelled` gives the name under which fairseq gets a path."""
        run, processes = spelled(self.folder.parent), self.launch.processes
        derived = {
            "--max-update": budget.updates,
            "--max-seconds": budget.seconds,
            "--init-from": self.start and spelled(self.start),
            "--follow": self.followed and run / self.followed.name,
            "--synthetic": self.synthetic and run / self.synthetic.name,
            "--save-dir": run / self.folder.name,
            "--tensorboard-logdir": run / TENSORBOARD_FOLDER / self.folder.name if self.launch.tensorboard else None,
            "--distributed-world-size": 1 if processes == 1 else None,
            "--device-id": (self.launch.device or "").partition(":")[2] or None,
        }
        words = ["--cpu"] * (self.launch.device == "cpu")
        words += [word for flag, value in derived.items() if value is not None for word in (flag, str(value))]
        arguments = [str(run / "data"), *_FIXED_FLAGS, *words, *self.settings.arguments()]
        if processes == 1:
            return ["fairseq-train", *arguments]
        torchrun = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", str(processes)]
        return [*torchrun, "--no-python", find_program("fairseq-train"), *arguments]

    def run(self, budget: Budget, may_go_further: bool = False) -> Progress:
        """Trains unless it is finished. With `may_go_further`, a finished stage takes what a new budget adds."""
        earlier, last = self.progress(), self.folder / LAST_CHECKPOINT
        if earlier and earlier.ended_by:
            if may_go_further and budget != earlier.budget and earlier.can_use(budget):
                self._check_it_can_go_further()
            elif is_whole(last) or not last.exists():
                logger.info("%s is finished, after %s updates", self.title, f"{earlier.updates:,}")
                return earlier
            else:  # it resumes from an earlier checkpoint, for whatever starts from its last
                budget = earlier.budget
        logger.info("\n%s: %s\n$ %s", self.title, budget, shlex.join(self.command(budget)))
        claim(self.folder.parent, self.folder.name, *[TENSORBOARD_FOLDER] * self.launch.tensorboard)
        self.folder.mkdir(exist_ok=True)
        progress = self._train(budget)
        logger.info("%s", self._outcome(progress))
        return progress

    def _check_it_can_go_further(self) -> None:
        if not any(self.folder.glob("checkpoint*.pt")):
            model = self.folder.with_name("model")
            raise UserError(f"{self.folder} has no checkpoint to go on from; start a new run with --init-from {model}")

    def _train(self, budget: Budget) -> Progress:
        earlier = Status.read(self.folder)
        with (
            StageBar(self.title, budget) as bar,
            plain_paths() as spelled,
            running(self.command(budget, spelled), self.folder / LOG_FILE, environment=self._environment()) as process,
        ):
            while True:
                has_ended = not is_running(process)
                if (status := Status.read(self.folder)) and not (earlier and status.launch == earlier.launch):
                    bar.show(status)
                if has_ended:
                    break
        if status is None:
            raise UserError(f"fairseq-train ended without training; see {self.folder / LOG_FILE}")
        if not status.progress.ended_by:
            status.progress.ended_by = "fairseq"
            status.write(self.folder)
        return status.progress

    def _environment(self) -> dict[str, str]:
        """torchrun would give each process one thread, and 30 seconds to save after a signal."""
        threads = max(usable_cores() // self.launch.processes, 1)
        ours = {"OMP_NUM_THREADS": str(threads), "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "900"}
        # Even under --cpu, fairseq's loaders would take memory on a GPU.
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self.launch.device == "cpu" else {}
        return (ours if self.launch.processes > 1 else {}) | dict(os.environ) | hidden

    def _outcome(self, progress: Progress) -> str:
        losses = progress.losses[-1] if progress.losses else {}
        figures = progress.validations[-1].figures if progress.validations else {}
        shown = [f"train {name} loss {value:g}" for name, value in sorted(losses.items()) if name != "updates"]
        shown += [
            f"valid {name.replace('_', ' ')} {figures[name]:g}"
            for name in sorted(filter(_SHOWN_FIGURES.fullmatch, figures))
        ]
        return f"{self.title} {how_it_ended(progress)}\n{', '.join(shown)}"


def how_it_ended(progress: Progress) -> str:
    assert progress.ended_by
    return f"stopped after {progress.updates:,} updates and {duration(progress.seconds)}: {_ENDINGS[progress.ended_by]}"


class StageBar:
    """Counts seconds under a budget of time, and otherwise updates."""

    def __init__(self, title: str, budget: Budget) -> None:
        self._title, self._budget, self._warnings_shown = title, budget, 0
        self.bar: tqdm | None = None

    def __enter__(self) -> "StageBar":
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def show(self, status: Status) -> None:
        progress, seconds = status.progress, self._budget.seconds
        done = min(round(progress.seconds), round(seconds)) if seconds else progress.updates
        if self.bar is None:  # only now is it known where a resumed stage starts, which must not count as speed
            total, unit = (round(seconds), "s") if seconds else (self._budget.updates, "updates")
            self.bar = progress_bar(self._title, total, unit, initial=done, shows_speed=not seconds)
        for warning in status.warnings[self._warnings_shown :]:
            if sys.stderr.isatty():
                self.bar.write(f"warning: {warning}", file=sys.stderr)
            else:  # tqdm would draw its bar again, in the middle of a log
                print(f"warning: {warning}", file=sys.stderr)
        self._warnings_shown = len(status.warnings)
        notes = [f"update {progress.updates:,}"] * bool(seconds)
        for point in progress.losses[-1:]:
            notes += [f"{name} loss {point[name]:.2f}" for name in list(point)[1:2]]
        if scores := [check.score for check in progress.validations if check.score is not None]:
            notes.append(f"valid {scores[-1]:.1f} (best {max(scores):.1f})")
        self.bar.total = progress.flat_end or self.bar.total
        self.bar.set_postfix_str(", ".join(notes), refresh=False)
        self.bar.update(done - self.bar.n)
