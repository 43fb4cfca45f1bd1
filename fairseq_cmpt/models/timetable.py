"""Warm up, hold, decay: when each begins, when to validate, and when to stop.

Under a budget of updates, or an open one, nothing here depends on the clock, so a resumed run repeats it exactly.
"""

from dataclasses import dataclass, replace
from math import inf

from fairseq_cmpt.saved.progress import Budget, Progress, Trace, Validation

FLAT_VALIDATIONS = 4  # this many in a row without a new best score or loss mean a plateau
_LEAST_SCORE_GAIN, _LEAST_LOSS_GAIN = 0.1, 0.01
_DECAY_AFTER_FLAT = 1  # its length over the updates so far; valid levels off early, and gains again in a long decay
_NOISE_DECAY_RATE = 0.5  # below this share of the peak rate, the noise decays too
_VALIDATION_SPACING = 0.1  # the least gap, as a share of the updates so far, so that slow gains still show


@dataclass
class Timetable:
    progress: Progress
    check_interval: int  # the fewest updates between validations
    warmup_updates: int = 0
    warmup_share: float = 1.0  # the most of the budget that the warm-up may take
    decay_share: float = 0.0
    trace: Trace | None = None  # an earlier stage's rates and validations, to repeat

    def set_budget(self, budget: Budget) -> None:
        """Changes the budget. If that leaves room, a decaying or finished stage returns to its peak rate."""
        if budget == self.progress.budget:
            return
        if self.progress.can_use(budget):
            self.progress = replace(self.progress, budget=budget, decay_update=None, flat_end=None, ended_by=None)
        elif not self.progress.ended_by:
            self.progress = replace(self.progress, budget=budget, ended_by="updates" if budget.updates else "clock")

    def resume_at(self, updates: int) -> None:
        """Resumes from a checkpoint that stored no progress, with the rate that this update would have had."""
        self.progress.updates = updates
        if (total := self.progress.budget.updates) and updates > (hold := self._hold_updates(total)):
            self.progress.decay_update, self.progress.decay_share = hold, hold / total
        if total and updates >= total:
            self.progress.ended_by = "updates"

    def use_rate(self, updates: int) -> float:
        """Returns `rate`, and records it in the trace. If fairseq asks twice for one update, the last answer counts."""
        rates = self.progress.rates
        del rates[updates:]
        rates += map(self.rate, range(len(rates), updates + 1))
        return rates[-1]

    def rate(self, updates: int) -> float:
        """Returns the learning rate for the next update, as a share of the peak."""
        if self.trace and self.trace.rates and updates < len(self.trace.rates):
            return self.trace.rates[updates]
        progress = self.progress
        decayed = 1.0
        if progress.decay_update is not None:
            decayed = max(1 - self._share_spent(updates), 0) / (1 - progress.decay_share)
        return min(self._warmed(updates), decayed, 1.0)

    @property
    def noise_ceiling(self) -> float:
        """The limit on dropout and subword sampling. It falls from 1 to 0 late in the decay."""
        progress = self.progress
        return (
            min(progress.rates[-1] / _NOISE_DECAY_RATE, 1)
            if progress.rates and progress.decay_update is not None
            else 1
        )

    def advance(self, updates: int, seconds: float) -> bool:
        """Records an update, and returns True if a validation is due."""
        progress = self.progress
        progress.updates, progress.seconds = updates, seconds
        budget, spent = progress.budget, self._share_spent(updates)
        if spent >= 1:
            by_count = budget.updates and updates >= budget.updates
            progress.ended_by = "flat" if budget.is_open else "updates" if by_count else "clock"
            return True
        if progress.decay_update is None and self._hold_is_over(updates, spent):
            progress.decay_update, progress.decay_share = updates, spent
        if self.trace and self.trace.validations is not None:
            return updates in self.trace.validations
        last = progress.validations[-1].updates if progress.validations else 0
        return updates - last >= max(self.check_interval, _VALIDATION_SPACING * last)

    def note(self, validation: Validation) -> None:
        progress = self.progress
        progress.validations.append(validation)
        if progress.budget.is_open and progress.flat_end is None and is_flat(progress.validations):
            progress.flat_end = progress.updates * (1 + _DECAY_AFTER_FLAT)
            progress.decay_update, progress.decay_share = progress.updates, progress.updates / progress.flat_end

    def _share_spent(self, updates: int) -> float:
        progress = self.progress
        if progress.flat_end:
            return updates / progress.flat_end
        return progress.budget.share_spent(updates, progress.seconds + progress.closing_seconds)

    def _hold_is_over(self, updates: int, spent: float) -> bool:
        if self.trace and self.trace.rates:
            return updates == self.trace.decay_update
        if total := self.progress.budget.updates:
            return updates >= self._hold_updates(total)
        return self.progress.budget.seconds is not None and spent >= 1 - self.decay_share

    def _hold_updates(self, total: int) -> int:
        return round(total * (1 - self.decay_share))

    def _warmed(self, updates: int) -> float:
        budget, length = self.progress.budget, self.warmup_updates
        if budget.updates:
            length = min(length, int(budget.updates * self.warmup_share))
        by_clock = self.progress.seconds / (budget.seconds * self.warmup_share) if budget.seconds else 0
        return max(updates / length, by_clock) if length else 1.0


def is_flat(validations: list[Validation]) -> bool:
    """Whether the last `FLAT_VALIDATIONS` brought neither a better score nor a lower loss."""
    best_score, best_loss, without_gain = -inf, inf, 0
    for validation in validations:
        without_gain += 1
        if validation.score is not None and validation.score >= best_score + _LEAST_SCORE_GAIN:
            best_score, without_gain = validation.score, 0
        if validation.loss <= best_loss - _LEAST_LOSS_GAIN:
            best_loss, without_gain = validation.loss, 0
    return without_gain >= FLAT_VALIDATIONS
