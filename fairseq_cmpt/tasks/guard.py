"""Keeps a long run safe from a second writer, a damaged checkpoint, a signal, and numbers that are not finite."""

import logging
import signal
from pathlib import Path
from typing import Any, NoReturn

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from fairseq_cmpt.criterions.ranks import sum_over_ranks
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, recover_last_checkpoint
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LOCK_PATIENCE = 6  # seconds: a killed run's loaders hold its lock for up to 5
_ADVICE = (
    "Nothing of it was saved over the last checkpoint. "
    "Resume with a lower --lr, a longer --warmup-updates, --clip-norm 1 or --precision fp32"
)


class TrainingGuard:
    def __init__(self, cfg: Any) -> None:
        self.device = "cuda" if torch.cuda.is_available() and not cfg.common.cpu else "cpu"
        self._received = dict.fromkeys(_STOP_SIGNALS, 0)
        if cfg.distributed_training.distributed_rank == 0 and not cfg.checkpoint.no_save:
            folder = Path(cfg.checkpoint.save_dir)
            self._lock = FileLock(folder / ".lock")
            try:
                self._lock.acquire(_LOCK_PATIENCE)
            except Timeout:
                raise UserError(f"another run is writing to {folder}; wait for it, or use another --save-dir") from None
            saving = cfg.checkpoint
            if saving.restore_file == LAST_CHECKPOINT and not (saving.no_last_checkpoints or saving.checkpoint_suffix):
                recover_last_checkpoint(folder)
        self.must_stop()  # no rank reads a checkpoint before this
        for number in _STOP_SIGNALS:
            signal.signal(number, self._note)

    def must_stop(self) -> bool:
        """Whether any rank has had a signal. All ranks must ask together."""
        received = sum_over_ranks(torch.tensor(list(self._received.values()), device=self.device)).tolist()
        self._signal = next((number for number, count in zip(_STOP_SIGNALS, received, strict=True) if count), 0)
        return bool(self._signal)

    def stop(self, updates: int) -> NoReturn:
        self.must_stop()  # a rank that left before the first had saved would get it killed
        logger.info("stopped by a signal after update %d; the same command resumes", updates)
        raise SystemExit(128 + self._signal)

    def check_gradient(self, norm: Tensor, update: int) -> None:
        if not norm.isfinite().all():
            raise UserError(f"update {update}: every loss is finite, but the gradient is not. {_ADVICE}")

    def _note(self, number: int, _: Any) -> None:
        if number == signal.SIGINT and self._received[signal.SIGINT]:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self._received[signal.Signals(number)] = 1
        # The same signal may end the loaders, and torch would raise an error in mid-update when it hears of that.
        if hasattr(signal, "SIGCHLD"):
            signal.signal(signal.SIGCHLD, lambda *_: None)


def refuse_non_finite(loss: Tensor, logs: dict[str, Any], update: int) -> None:
    if not loss.isfinite():
        names = [name for name in logs if f"{name}_targets" in logs and not logs[name].isfinite()]
        raise UserError(f"update {update}: the loss is not finite ({', '.join(names) or loss.item()}). {_ADVICE}")
