"""The base classes of our datasets, and the dataset of `fairseq-generate` and `fairseq-interactive`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset

from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.support.errors import UserError


class IndexDataset(FairseqDataset):
    """A dataset whose items are indices, as the collater reads a whole batch at once. Each epoch has its own order."""

    epoch = 1
    can_reuse_epoch_itr_across_epochs = False

    def __getitem__(self, index: int) -> int:
        return index

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> tuple[np.ndarray, list[int]]:
        return indices, []  # each dataset skips, cuts or splits what is too long by itself


class ShuffledDataset(IndexDataset):
    """A dataset with random batches. The network computes nothing for padding, so sorting by length gains little."""

    def __init__(self, lengths: np.ndarray, seed: int) -> None:
        self.lengths, self.seed = lengths, seed
        self.limit: int | None = None  # the most examples in an epoch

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


class GenerationDataset(IndexDataset):
    def __init__(
        self,
        sources: Sequence[torch.Tensor],
        references: Sequence[torch.Tensor] | None,
        pad: int,
        constraints: torch.Tensor | None = None,
        shard: slice = slice(None),
    ) -> None:
        """Each sentence is from `TextDictionary.encode_line`. Only those of `shard` are translated."""
        self.sources, self.references, self.pad, self.constraints = sources, references, pad, constraints
        self.shard = shard
        self.max_tokens: int | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def ordered_indices(self) -> np.ndarray:
        return np.argsort([len(ids) for ids in self.sources], kind="stable")[self.shard]

    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any) -> list[np.ndarray]:
        self.max_tokens = max_tokens
        return super().batch_by_size(indices, max_tokens, **limits)

    def num_tokens(self, index: int) -> int:
        """A sentence of more than --max-tokens gets a batch to itself."""
        size = len(self.sources[index])
        return min(size, self.max_tokens or size)

    def collater(self, samples: list[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        sources = padded([self.sources[index].tolist() for index in samples], self.pad)
        sample: dict[str, Any] = {
            "id": torch.tensor(samples),
            "nsentences": len(samples),
            "net_input": {"src_tokens": sources, "src_lengths": (sources != self.pad).sum(1)},
            "target": None,
        }
        if self.references is not None:
            sample["target"] = padded([self.references[index].tolist() for index in samples], self.pad)
        if self.constraints is not None:
            sample["constraints"] = self.constraints[sample["id"]]
        return sample
