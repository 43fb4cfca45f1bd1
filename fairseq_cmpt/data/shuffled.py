"""A dataset whose batches are drawn at random. The network spends no product on padding, so sorting gains little."""

from typing import Any

import numpy as np
from fairseq.data import FairseqDataset

from fairseq_cmpt.support.errors import UserError


class ShuffledDataset(FairseqDataset):
    def __init__(self, lengths: np.ndarray, seed: int) -> None:
        self.lengths, self.seed, self.epoch = lengths, seed, 1
        self.limit: int | None = None  # of the examples in an epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> int:
        """The collater reads a whole batch at once."""
        return index

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return False

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def ordered_indices(self) -> np.ndarray:
        return np.random.default_rng([self.seed, self.epoch]).permutation(len(self))[: self.limit]

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> tuple[np.ndarray, list[int]]:
        return indices, []  # what is too long for the model is cut

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.lengths[indices]

    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any) -> list[np.ndarray]:
        if max_tokens and self.lengths.max() > max_tokens:
            raise UserError(f"one example alone has {self.lengths.max()} tokens; raise --max-tokens from {max_tokens}")
        return super().batch_by_size(indices, max_tokens, **limits)
