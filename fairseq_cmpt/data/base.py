"""What our datasets share."""

from typing import Any

import numpy as np
from fairseq.data import FairseqDataset

from fairseq_cmpt.support.errors import UserError


class IndexDataset(FairseqDataset):
    """An item is its index, since the collater reads a whole batch at once. Each epoch has its own order."""

    epoch = 1
    can_reuse_epoch_itr_across_epochs = False

    def __getitem__(self, index: int) -> int:
        return index

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> tuple[np.ndarray, list[int]]:
        return indices, []  # each dataset skips, cuts or splits what is too long by itself


class ShuffledDataset(IndexDataset):
    """Its batches are drawn at random. The network spends no product on padding, so sorting gains little."""

    def __init__(self, lengths: np.ndarray, seed: int) -> None:
        self.lengths, self.seed = lengths, seed
        self.limit: int | None = None  # of the examples in an epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def ordered_indices(self) -> np.ndarray:
        return np.random.default_rng([self.seed, self.epoch]).permutation(len(self))[: self.limit]

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.lengths[indices]

    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any) -> list[np.ndarray]:
        if max_tokens and self.lengths.max() > max_tokens:
            raise UserError(f"one example alone has {self.lengths.max()} tokens; raise --max-tokens from {max_tokens}")
        return super().batch_by_size(indices, max_tokens, **limits)
