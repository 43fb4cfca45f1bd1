"""A stage's budget, progress and learning-rate trace, as its checkpoints and progress.json store them."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fairseq_cmpt.support.storage import FORMAT_VERSION

PROGRESS_FILE = "progress.json"

Ending = Literal["updates", "clock", "flat", "fairseq"]  # "fairseq" means one of its flags, such as --patience


@dataclass(frozen=True)
class Budget:
    """A limit in updates or seconds. With neither, training goes on until valid stops improving."""

    updates: int | None = None
    seconds: float | None = None

    @property
    def is_open(self) -> bool:
        return self.updates is None and self.seconds is None

    def share_spent(self, updates: int, seconds: float) -> float:
        """Returns the share of the budget that is spent, which may exceed 1. It is 0 for an open budget."""
        return max(updates / self.updates if self.updates else 0, seconds / self.seconds if self.seconds else 0)

    def part(self, share: float, updates_done: int, seconds_done: float) -> "Budget":
        """Returns `share` of what is left of the budget, and at least one update."""
        return Budget(
            self.updates and max(round(share * (self.updates - updates_done)), 1),
            self.seconds and max(round(share * (self.seconds - seconds_done), 2), 0.01),
        )

    def __str__(self) -> str:
        if self.updates:
            return f"{self.updates:,} updates"
        return duration(self.seconds) if self.seconds else "until valid stops improving"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 90 else f"{seconds / 60:,.1f} minutes"


@dataclass(frozen=True)
class Validation:
    updates: int
    loss: float
    score: float | None = None  # chrF or accuracy, which chooses the best checkpoint
    figures: dict[str, float] = field(default_factory=dict)  # all that fairseq logged


@dataclass
class Progress:
    budget: Budget = field(default_factory=Budget)
    updates: int = 0
    seconds: float = 0.0  # wall-clock time, with starting, validating and saving
    epoch: int = 0
    decay_update: int | None = None  # the update after which the rate began to fall
    decay_share: float = 0.0  # the share of the budget that was spent by then
    flat_end: int | None = None  # the last update, once valid has stopped improving
    ended_by: Ending | None = None
    closing_seconds: float = 0.0  # the time that the latest validation and its save took
    validations: list[Validation] = field(default_factory=list)
    losses: list[dict[str, float]] = field(default_factory=list)  # points of the training curves, each with "updates"
    rates: list[float] = field(default_factory=list)  # each update's rate over the peak, kept only in checkpoints

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Progress":
        validations = [Validation(**validation) for validation in stored["validations"]]
        return replace(cls(**stored), budget=Budget(**stored["budget"]), validations=validations)

    def can_use(self, budget: Budget) -> bool:
        """Whether another budget leaves room for more training."""
        if budget.is_open:
            return self.flat_end is None
        return budget.share_spent(self.updates, self.seconds + self.closing_seconds) < 1


@dataclass(frozen=True)
class Trace:
    """A stage's learning rates and validations. Following it repeats the stage, whatever the clock or valid says.

    For a field that is None, the timetable decides as it would in any run of this many updates.
    """

    updates: int
    validations: list[int] | None = None  # the updates after which it validated
    rates: list[float] | None = None  # as in `Progress`
    decay_update: int | None = None

    @classmethod
    def of(cls, progress: Progress) -> "Trace":
        validations = [validation.updates for validation in progress.validations]
        return cls(progress.updates, validations, progress.rates or None, progress.decay_update)


class Status(NamedTuple):
    """The content of `PROGRESS_FILE`. It may be ahead of the checkpoints, which alone decide how a stage resumes."""

    progress: Progress
    launch: float | None = None  # identifies the process that wrote it
    warnings: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> "Status | None":
        try:
            stored = json.loads((folder / PROGRESS_FILE).read_bytes())
        except (OSError, ValueError):
            return None
        return cls(Progress.of(stored["progress"]), stored["launch"], tuple(stored["warnings"]))

    def write(self, folder: Path) -> None:
        content = {"format": FORMAT_VERSION, **self._asdict(), "progress": asdict(replace(self.progress, rates=[]))}
        scratch = folder / f"{PROGRESS_FILE}.partial"
        scratch.write_text(json.dumps(content), encoding="utf-8")
        scratch.replace(folder / PROGRESS_FILE)
