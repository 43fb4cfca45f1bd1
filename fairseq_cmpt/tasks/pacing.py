"""Makes `fairseq-train` validate, save and stop as the timetable says, and reports its progress."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from logging.handlers import BufferingHandler
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from fairseq_cmpt.criterions.ranks import of_first_rank
from fairseq_cmpt.models.lr_scheduler import HeldRate
from fairseq_cmpt.models.timetable import Timetable
from fairseq_cmpt.saved.checkpoints import (
    BEFORE_DECAY_CHECKPOINT,
    LAST_CHECKPOINT,
    copy_atomically,
    is_intact,
    progress_in,
)
from fairseq_cmpt.saved.progress import Budget, Progress, Status, Trace, Validation
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.programs import launch_time
from fairseq_cmpt.support.storage import read_json

logger = logging.getLogger(__name__)

_USUAL_CHECK_INTERVAL = 1000
_LEAST_SECONDS_BETWEEN_SAVES, _MOST_TIME_ON_SAVES = 30, 0.02
_SECONDS_BETWEEN_REPORTS = 0.5
_CURVE_POINTS, _UPDATES_PER_POINT = 200, 10


class Due(NamedTuple):
    validation: bool = False
    save: bool = False
    stop: bool = False


def is_paced(cfg: Any) -> bool:
    return bool(
        cfg.task.max_seconds or cfg.task.check_interval or cfg.task.follow or cfg.lr_scheduler._name == "cmpt_hold"
    )


class Pacer:
    """Applies the timetable on each rank. All use the first rank's clock and scores, and only it writes files."""

    @staticmethod
    def clock() -> float:
        """The seconds since this program was started."""
        return time.monotonic() - launch_time()

    def __init__(self, cfg: Any, writes: bool) -> None:
        self._cfg, self._writes, self._folder = cfg, writes, Path(cfg.checkpoint.save_dir)
        self._budget = Budget(cfg.optimization.max_update or None, cfg.task.max_seconds)
        if self._budget.is_open and cfg.dataset.disable_validation:
            raise UserError("without validation this run would never end; pass --max-update or --max-seconds")
        settings = {
            name: cfg.lr_scheduler[name]
            for name in ("warmup_updates", "warmup_share", "decay_share")
            if cfg.lr_scheduler._name == "cmpt_hold"
        }
        interval = cfg.task.check_interval or _USUAL_CHECK_INTERVAL
        trace = Trace(**read_json(Path(cfg.task.follow))) if cfg.task.follow else None
        self.timetable = Timetable(Progress(self._budget), interval, **settings, trace=trace)
        self._warnings = BufferingHandler(sys.maxsize)  # for `cmpt` to show
        self._warnings.setLevel(logging.WARNING)
        logging.getLogger("fairseq_cmpt").addHandler(self._warnings)
        self._earlier_seconds = self._save_seconds = self._reported_at = 0.0
        self._saved_at = self._paused_at = self.clock()
        self._losses: dict[str, list[float]] = defaultdict(list)

    @property
    def progress(self) -> Progress:
        return self.timetable.progress

    def rewind_for_new_budget(self) -> None:
        """Under a larger budget, restores the checkpoint from before the decay. The decay's time stays counted."""
        last, before = self._folder / LAST_CHECKPOINT, self._folder / BEFORE_DECAY_CHECKPOINT
        stored = progress_in(last)
        if stored is None or stored.budget == self._budget or not stored.can_use(self._budget):
            return
        self._earlier_seconds = stored.seconds
        if is_intact(before) and (earlier := progress_in(before)) and earlier.updates == stored.decay_update:
            copy_atomically(before, last)
            logger.info("going on from update %d, where the rate began to decay", earlier.updates)

    def begin(self, trainer: Any) -> None:
        """Restores the timetable's progress. Call it after the trainer has loaded its checkpoint."""
        updates, stored = trainer.get_num_updates(), progress_in(self._folder / LAST_CHECKPOINT)
        if stored and stored.updates == updates:
            self.timetable.progress = stored
            self._keep_before_decay()  # in case a kill came before the copy
            self.timetable.set_budget(self._budget)
        else:
            self.timetable.resume_at(updates)
        self._earlier_seconds = self.progress.seconds = max(self._earlier_seconds, self.progress.seconds)
        if isinstance(trainer.lr_scheduler, HeldRate):
            trainer.lr_scheduler.timetable = self.timetable
        self._report()

    def note_losses(self, losses: Mapping[str, float]) -> None:
        for name, loss in losses.items():
            self._losses[name].append(loss)

    def after_update(self, updates: int, epoch: int) -> Due:
        now, progress = self.clock(), self.progress
        save_is_late = now - self._saved_at > max(
            _LEAST_SECONDS_BETWEEN_SAVES, self._save_seconds / _MOST_TIME_ON_SAVES
        )
        seconds, progress.closing_seconds, is_late = of_first_rank(
            self._seconds(), progress.closing_seconds, save_is_late
        )
        validates, progress.epoch, self._paused_at = self.timetable.advance(updates, seconds), epoch, now
        self._extend_curves()
        if now - self._reported_at > _SECONDS_BETWEEN_REPORTS and not progress.ended_by:
            self._report()
        return Due(validates, validates or bool(is_late) or progress.decay_update == updates, bool(progress.ended_by))

    def note_validation(self, stats: Mapping[str, Any]) -> None:
        figures = {name: float(value) for name, value in stats.items() if not name.startswith("best_")}
        saving = self._cfg.checkpoint
        loss, score = of_first_rank(figures.get("nll_loss", figures["loss"]), figures[saving.best_checkpoint_metric])
        is_score = saving.maximize_best_checkpoint_metric
        self.timetable.note(Validation(self.progress.updates, loss, score if is_score else None, figures))

    def after_saving(self, validated: bool) -> None:
        self._keep_before_decay()
        self._saved_at = self.clock()
        if validated:
            self.progress.closing_seconds = self._saved_at - self._paused_at
        else:
            self._save_seconds = self._saved_at - self._paused_at
        if self.progress.ended_by:
            self.progress.seconds = self._seconds()
            logger.info("ending after update %d, by the budget: %s", self.progress.updates, self._budget)
        self._report()

    def _seconds(self) -> float:
        return self._earlier_seconds + self.clock()

    def _keep_before_decay(self) -> None:
        last = self._folder / LAST_CHECKPOINT
        if self._writes and self.progress.decay_update == self.progress.updates and last.exists():
            copy_atomically(last, self._folder / BEFORE_DECAY_CHECKPOINT)

    def _extend_curves(self) -> None:
        """Adds a point to the loss curves. Points grow further apart, so that a run of any length has a few hundred."""
        progress = self.progress
        since = progress.updates - (progress.losses[-1]["updates"] if progress.losses else 0)
        spacing = max(min(progress.updates // 4, _UPDATES_PER_POINT), progress.updates // _CURVE_POINTS * 4)
        if self._losses and (since >= spacing or progress.ended_by):
            means = {name: round(fmean(values), 3) for name, values in self._losses.items()}
            progress.losses.append({"updates": progress.updates, **means})
            self._losses.clear()

    def _report(self) -> None:
        self._reported_at = self.clock()
        if self._writes:
            warnings = tuple(record.getMessage() for record in self._warnings.buffer)
            Status(self.progress, launch_time(), warnings).write(self._folder)
