"""Retries an update with halved batches when GPU memory runs out. fairseq itself would skip the update."""

import logging
from collections.abc import Iterator
from math import inf
from typing import Any

from torch import Tensor

from fairseq_cmpt.criterions.ranks import is_distributed
from fairseq_cmpt.criterions.weighted import Sample
from fairseq_cmpt.nn.cuda_graphs import free_cached_memory
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_SMALLER_BATCHES = "halve --max-tokens or --batch-size, and double --update-freq"


class BatchTooLarge(RuntimeError):
    """Raised in place of torch's out-of-memory error in a forward or backward pass, before any weight has changed."""

    def __init__(self, sample: Sample) -> None:
        self.size, self.examples = _size(sample), len(sample["examples"])


class Halving:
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


def _size(sample: Any) -> int:
    """Returns the number of elements in a batch's tensors, padding included."""
    if isinstance(sample, dict):
        return sum(map(_size, sample.values()))
    return sample.numel() if isinstance(sample, Tensor) else 0
