"""The hooks of `fairseq-train`."""

from typing import Any

from torch import Tensor


class TrainingGuard:
    """What `fairseq-train` calls on every rank, in this order. These defaults leave training as it is.

    To take part, a task returns an object with these methods from `guard_training(cfg)`. That is called before the
    model is built or a checkpoint is read, and its result is kept as `task.guard`.
    """

    def is_over(self, trainer: Any) -> bool:
        """Asked before each epoch. True ends the run."""
        return False

    def train_step(self, trainer: Any, samples: list[Any]) -> Any:
        """Makes one update and returns its logs, or None if it was skipped."""
        return trainer.train_step(samples)

    def check_gradient(self, norm: Tensor, update: int) -> None:
        """May raise before the optimiser's step. Not called under --amp, which expects overflows."""

    def after_update(self, updates: int, epoch: int, validate: bool, save: bool, stop: bool) -> tuple[bool, bool, bool]:
        """Given what fairseq's flags ask for, returns whether to validate, to save and to stop."""
        return validate, save, stop

    def after_saving(self, updates: int, validated: bool, saved: bool, stops: bool) -> None:
        """Follows every update, once any validation and save are done."""
