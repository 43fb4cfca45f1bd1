"""Builds a stage's `fairseq-train` command, runs it, and shows its progress."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from fairseq_cmpt.runs.run_folder import claim
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, is_intact
from fairseq_cmpt.saved.progress import Budget, Progress, Status, Trace, duration
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError, naming_full_disk, warn_once
from fairseq_cmpt.support.flags import Options, as_arguments
from fairseq_cmpt.support.programs import find_program, is_running, running
from fairseq_cmpt.support.progress_bars import is_watched, progress_bar
from fairseq_cmpt.support.storage import temporary_folder, write_json

logger = logging.getLogger(__name__)

LOG_FILE, TRACE_FILE, TENSORBOARD_FOLDER = "train.log", "trace.json", "tensorboard"
STAGES = ("stage1", "stage2", "finetune")  # a translator's, in order
STAGE_TITLES = {
    "stage1": "stage 1, denoising",
    "stage2": "stage 2, translation",
    "tagging": "linguistic pre-training",
    "finetune": "fine-tuning",
}
_FIXED_OPTIONS = {
    "user_dir": "fairseq_cmpt",
    "required_batch_size_multiple": 1,
    "num_workers": 0,
    # Epochs of a small corpus end every few seconds, so they must not trigger saves or validations.
    "save_interval": 1_000_000,
    "validate_interval": 1_000_000,
    "no_epoch_checkpoints": True,
    "log_format": "json",
    "log_interval": 10,
}
# Paths that fairseq takes safely: any letters, but few ASCII signs. A leading dash would make a flag.
_PLAIN_PATH = re.compile(r"(?!-)[\w ./\-\x80-\U0010ffff]*")
# glibc caches the scraps that aligning a tensor leaves. They keep freed tensors from merging, so memory only grows.
_NO_THREAD_CACHE = "glibc.malloc.tcache_count=0"
_SHOWN_FIGURES = re.compile(r"nll_loss|chrf|retrieval|\w*accuracy\w*")
_ENDINGS = {
    "updates": "it made the updates that it was given",
    "clock": "its time was up",
    "flat": "valid had stopped improving",
    "fairseq": "a flag after -- ended it",
}


@dataclass(frozen=True)
class Launch:
    """The options of this invocation that may differ when the run resumes."""

    device: str | None = None  # None means a GPU if there is one
    tensorboard: bool = False
    command: Sequence[str] = ()  # the command line as typed


@dataclass(frozen=True)
class Stage:
    folder: Path
    options: Options
    launch: Launch
    processes: int = 1
    trace: Trace | None = None  # the learning rates and validations to repeat

    @property
    def title(self) -> str:
        return STAGE_TITLES[self.folder.name]

    def command(self, budget: Budget, spelled: Callable[[Path], Path] = Path) -> list[str]:
        """Returns the stage's `fairseq-train` command. `spelled` maps a path to the one that fairseq is given."""
        run, processes = self.folder.parent, self.processes
        derived = {
            "cpu": self.launch.device == "cpu",
            "device_id": (self.launch.device or "").partition(":")[2] or None,
            "distributed_world_size": 1 if processes == 1 else None,
            "max_update": budget.updates,
            "max_seconds": budget.seconds,
            "follow": self.folder / TRACE_FILE if self.trace else None,
            "save_dir": self.folder,
            "tensorboard_logdir": run / TENSORBOARD_FOLDER / self.folder.name if self.launch.tensorboard else None,
        }
        options = _FIXED_OPTIONS | derived | self.options
        options |= {name: spelled(value) for name, value in options.items() if isinstance(value, Path)}
        arguments = [str(spelled(run / "data")), *as_arguments(options)]
        if processes == 1:
            return ["fairseq-train", *arguments]
        torchrun = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", str(processes)]
        return [*torchrun, "--no-python", find_program("fairseq-train"), *arguments]

    def run(self, budget: Budget, may_go_further: bool = False) -> Progress:
        """Trains the stage unless it is finished. With `may_go_further`, a larger budget extends a finished stage."""
        status, last = Status.read(self.folder), self.folder / LAST_CHECKPOINT
        if status and (earlier := status.progress).ended_by:
            if may_go_further and budget != earlier.budget and earlier.can_use(budget):
                self._check_it_can_go_further()
            elif is_intact(last) or not last.exists():
                logger.info("%s is finished, after %s updates", self.title, f"{earlier.updates:,}")
                return earlier
            else:  # the last checkpoint is damaged, so redo the end of the stage
                budget = earlier.budget
        logger.info("\n%s: %s; logged in %s", self.title, budget, self.folder / LOG_FILE)
        claim(self.folder.parent, self.folder.name, *([TENSORBOARD_FOLDER] if self.launch.tensorboard else []))
        self.folder.mkdir(exist_ok=True)
        if self.trace:
            write_json(self.folder / TRACE_FILE, asdict(self.trace))
        progress = self._train(budget)
        logger.info("%s", self._outcome(progress))
        return progress

    def _check_it_can_go_further(self) -> None:
        if not any(self.folder.glob("checkpoint*.pt")):
            model = self.folder.with_name("model")
            raise UserError(f"{self.folder} has no checkpoint to go on from; start a new run with --init-from {model}")

    def _train(self, budget: Budget) -> Progress:
        earlier, log = Status.read(self.folder), self.folder / LOG_FILE
        with naming_full_disk(log), log.open("a", encoding="utf-8", errors="surrogateescape") as file:
            file.write(f"$ {shlex.join(self.command(budget))}\n")
        with (
            StageBar(self.title, budget) as bar,
            temporary_folder() as links,
            running(self.command(budget, partial(_plain_path, links)), log, environment=self.environment()) as process,
        ):
            while True:
                has_ended = not is_running(process)
                if (status := Status.read(self.folder)) and not (earlier and status.launch == earlier.launch):
                    bar.show(status)
                if has_ended:
                    break
        if status is None:
            raise UserError(f"fairseq-train ended without training; see {log}")
        if not status.progress.ended_by:
            status.progress.ended_by = "fairseq"
            status.write(self.folder)
        return status.progress

    def environment(self) -> dict[str, str]:
        """Returns the child's environment. torchrun's defaults are one thread, and 30 seconds to save."""
        threads = max(usable_cores() // self.processes, 1)
        ours = {"OMP_NUM_THREADS": str(threads), "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "900"}
        # Even under --cpu, fairseq's loaders would take memory on a GPU.
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if self.launch.device == "cpu" else {}
        allocator = {"GLIBC_TUNABLES": ":".join(filter(None, [_NO_THREAD_CACHE, os.environ.get("GLIBC_TUNABLES")]))}
        return (ours if self.processes > 1 else {}) | dict(os.environ) | hidden | allocator

    def _outcome(self, progress: Progress) -> str:
        losses = progress.losses[-1] if progress.losses else {}
        figures = progress.validations[-1].figures if progress.validations else {}
        shown = [f"train {name} loss {value:g}" for name, value in sorted(losses.items()) if name != "updates"]
        shown += [
            f"valid {name.replace('_', ' ')} {figures[name]:g}"
            for name in sorted(filter(_SHOWN_FIGURES.fullmatch, figures))
        ]
        return f"{self.title} {how_it_ended(progress)}\n{', '.join(shown)}"


def _plain_path(links: Path, path: Path) -> Path:
    """Returns `path`, or a link to it if it has signs that fairseq, Hydra or torchrun would parse, like `:` or `${`."""
    if _PLAIN_PATH.fullmatch(path.as_posix().removeprefix(path.drive)):
        return path
    folder = next(filter(Path.is_dir, (path, *path.parents)))
    link = links / str(len(list(links.iterdir())))
    link.symlink_to(folder.absolute(), target_is_directory=True)
    return link / path.relative_to(folder)


def how_it_ended(progress: Progress) -> str:
    assert progress.ended_by
    return f"stopped after {progress.updates:,} updates and {duration(progress.seconds)}: {_ENDINGS[progress.ended_by]}"


class StageBar:
    """A stage's progress bar. It counts seconds under a time budget, and otherwise updates."""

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
        if self.bar is None:  # created late, so that a resumed stage's earlier updates do not count as speed
            total, unit = (round(seconds), "s") if seconds else (self._budget.updates, "updates")
            self.bar = progress_bar(self._title, total, unit, initial=done, shows_speed=not seconds)
        for warning in status.warnings[self._warnings_shown :]:
            # In a log, tqdm would draw its bar again.
            with tqdm.external_write_mode(sys.stderr) if is_watched() else nullcontext():
                warn_once(warning)
        self._warnings_shown = len(status.warnings)
        notes = [f"update {progress.updates:,}"] if seconds else []
        for point in progress.losses[-1:]:
            notes += [f"{name} loss {point[name]:.2f}" for name in list(point)[1:2]]
        if scores := [check.score for check in progress.validations if check.score is not None]:
            notes.append(f"valid {scores[-1]:.1f} (best {max(scores):.1f})")
        self.bar.total = progress.flat_end or self.bar.total
        self.bar.set_postfix_str(", ".join(notes), refresh=False)
        self.bar.update(done - self.bar.n)
