"""Guards training against a second writer, damaged checkpoints, signals, lack of GPU memory, and non-finite numbers."""

import atexit
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch import distributed as dist

from fairseq_cmpt.criterions.ranks import is_distributed, sum_numbers
from fairseq_cmpt.criterions.weighted import Sample
from fairseq_cmpt.nn.cuda_graphs import free_cached_memory
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, recover_last_checkpoint
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.pacing import Due, Pacer, is_paced

logger = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LOCK_PATIENCE = 6  # seconds: a killed run's loaders hold its lock for up to 5
_ADVICE = (
    "Nothing of it was saved over the last checkpoint. "
    "Resume with a lower --lr, a longer --warmup-updates, --clip-norm 1 or --precision fp32"
)
_KEY, _POLL_SECONDS = "cmpt/failed_rank", 0.5
_SMALLER_BATCHES = "halve --max-tokens or --batch-size, and double --update-freq"


class TrainingGuard:
    """The mended `fairseq-train` calls these methods, on every rank."""

    def __init__(self, cfg: Any) -> None:
        if is_distributed():
            end_ranks_together()
        if not cfg.common.cpu and torch.cuda.is_available():
            chosen_device(f"cuda:{torch.cuda.current_device()}")
        self._halving = _Halving()
        self._received, self._signal, self._has_begun = dict.fromkeys(_STOP_SIGNALS, 0), 0, False
        self._validates = not cfg.dataset.disable_validation
        self.writes = writes = cfg.distributed_training.distributed_rank == 0 and not cfg.checkpoint.no_save
        self.pacer = Pacer(cfg, writes) if is_paced(cfg) else None
        if writes:
            folder = Path(cfg.checkpoint.save_dir)
            self._lock = FileLock(folder / ".lock")
            try:
                self._lock.acquire(_LOCK_PATIENCE)
            except Timeout:
                raise UserError(f"another run is writing to {folder}; wait for it, or use another --save-dir") from None
            saving = cfg.checkpoint
            if saving.restore_file == LAST_CHECKPOINT and not (saving.no_last_checkpoints or saving.checkpoint_suffix):
                recover_last_checkpoint(folder)
                if self.pacer:
                    self.pacer.rewind_for_new_budget()
        sum_numbers(0)  # no rank reads a checkpoint before this
        for number in _STOP_SIGNALS:
            signal.signal(number, self._note)

    def is_over(self, trainer: Any) -> bool:
        """True if training has ended. fairseq asks this before each epoch."""
        if self.pacer and not self._has_begun:
            self.pacer.begin(trainer)
        self._has_begun = True
        return bool(self.pacer and self.pacer.progress.ended_by)

    def train_step(self, trainer: Any, samples: list[Any]) -> Any:
        batches = trainer.task.begin_update(samples, self.pacer.timetable.noise_ceiling if self.pacer else 1)
        return self._halving.train_step(trainer, batches)

    def after_update(self, updates: int, epoch: int, *fairseqs: bool) -> Due:
        """Returns whether to validate, save and stop, from fairseq's flags, the timetable and any signal."""
        received = sum_numbers(*self._received.values())
        self._signal = next((number for number, count in zip(_STOP_SIGNALS, received, strict=True) if count), 0)
        theirs, ours = Due(*fairseqs), self.pacer.after_update(updates, epoch) if self.pacer else Due()
        validation = theirs.validation or (ours.validation and self._validates)
        # A validation changes the timetable, and may start the decay.
        save = theirs.save or ours.save or bool(self._signal or (self.pacer and validation))
        return Due(validation, save, theirs.stop or ours.stop)

    def after_saving(self, updates: int, *done: bool) -> None:
        validated, saved, stops = done
        if self.pacer and (saved or stops):
            self.pacer.after_saving(validated)
        if self._signal and not stops:
            sum_numbers(0)  # wait for rank 0 to save, as torchrun kills all ranks once one exits
            logger.info("stopped by a signal after update %d; the same command resumes", updates)
            for loader in multiprocessing.active_children():  # an unread batch could make one print a traceback
                loader.kill()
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


class BatchTooLarge(RuntimeError):
    """Raised in place of torch's out-of-memory error in a forward or backward pass, before any weight has changed."""

    def __init__(self, sample: Sample) -> None:
        self.size, self.examples = _size(sample), len(sample["examples"])


class _Halving:
    """Retries an update with halved batches when GPU memory runs out. fairseq itself would skip the update."""

    def __init__(self) -> None:
        self._too_large = inf  # the smallest batch size that ran out of memory

    def train_step(self, trainer: Any, samples: list[Sample]) -> Any:
        while True:
            try:
                return trainer.train_step([part for sample in samples for part in self._parts(sample, trainer.task)])
            except BatchTooLarge as batch:
                self._note(batch)
            # The failed pass's tensors are freed only after the `except` block.
            trainer.zero_grad()
            free_cached_memory()

    def _parts(self, sample: Sample, task: Any) -> Iterator[Sample]:
        if self._too_large == inf or _size(sample) < self._too_large or len(sample["examples"]) == 1:
            yield sample
            return
        examples = sample["examples"].tolist()
        for half in (examples[: len(examples) // 2], examples[len(examples) // 2 :]):
            yield from self._parts(task.training_batch(half), task)

    def _note(self, batch: BatchTooLarge) -> None:
        if is_distributed():  # the other ranks are in this pass's collectives, and cannot be called back
            raise UserError(f"out of GPU memory; {_SMALLER_BATCHES}, or add --checkpoint-activations") from None
        if batch.examples == 1:
            raise UserError(
                "out of GPU memory on a single example; end other programs on the GPU, "
                "add --checkpoint-activations, or train a smaller model"
            ) from None
        if self._too_large == inf:
            logger.warning(
                "out of GPU memory on %d examples, so batches as large now train in parts. "
                "None is dropped, but contrastive negatives come from the part alone",
                batch.examples,
            )
        self._too_large = batch.size


def refuse_non_finite(loss: Tensor, logs: dict[str, Any], update: int) -> None:
    if not loss.isfinite():
        names = [name for name in logs if f"{name}_targets" in logs and not logs[name].isfinite()]
        raise UserError(f"update {update}: the loss is not finite ({', '.join(names) or loss.item()}). {_ADVICE}")


def end_ranks_together() -> None:
    """Ends every rank when one fails, through the rendezvous store, which works during a stuck collective."""
    store, rank = dist.distributed_c10d._get_default_store(), dist.get_rank()
    usual_hook, is_ending = sys.excepthook, threading.Event()

    def watch() -> None:
        with suppress(RuntimeError):  # the store ends with the first rank, or with torchrun
            while not is_ending.wait(_POLL_SECONDS):
                if store.check([_KEY]):
                    print(f"rank {rank} ends, because rank {store.get(_KEY).decode()} failed", file=sys.stderr)
                    os._exit(1)

    def hook(*error: Any) -> None:
        is_ending.set()
        usual_hook(*error)
        sys.stdout.flush()
        with suppress(RuntimeError):
            store.set(_KEY, str(rank))
        time.sleep(2 * _POLL_SECONDS)  # this rank may host the store, so let the others read it first
        os._exit(1)  # an orderly exit would wait for the collectives

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    sys.excepthook = hook
    atexit.register(watcher.join, _POLL_SECONDS)
    atexit.register(is_ending.set)  # runs first


def _size(sample: Any) -> int:
    """Returns the number of elements in a batch's tensors, padding included."""
    if isinstance(sample, dict):
        return sum(map(_size, sample.values()))
    return sample.numel() if isinstance(sample, Tensor) else 0
