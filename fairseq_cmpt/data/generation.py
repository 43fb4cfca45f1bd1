"""Batches for `fairseq-generate` and `fairseq-interactive`. They only carry text to the translator, and lose none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fairseq_cmpt.data.base import IndexDataset
from fairseq_cmpt.data.padding import padded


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
