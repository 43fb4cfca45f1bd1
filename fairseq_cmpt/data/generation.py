"""Batches for `fairseq-generate` and `fairseq-interactive`, which keep every sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from torch.nn.utils.rnn import pad_sequence

from fairseq_cmpt.text.tokenizer import ADDED_TO_SOURCE, BOS, EOS, PAD


def source_batch(sentences: Sequence[Sequence[int]]) -> torch.Tensor:
    return padded([[BOS, *ids, EOS] for ids in sentences])


class GenerationDataset(FairseqDataset):
    def __init__(
        self,
        sources: Sequence[list[int]],
        references: Sequence[list[int]] | None,
        target_tag: int,
        constraints: torch.Tensor | None = None,
    ) -> None:
        self.sources, self.references = sources, references
        self.target_tag, self.constraints = target_tag, constraints
        self.max_tokens: int | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> int:
        return index

    def ordered_indices(self) -> np.ndarray:
        return np.argsort([len(ids) for ids in self.sources], kind="stable")

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> tuple[np.ndarray, list[int]]:
        return indices, []  # the task splits what is too long for the model

    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None = None, **limits: Any) -> list[np.ndarray]:
        self.max_tokens = max_tokens
        return super().batch_by_size(indices, max_tokens, **limits)

    def num_tokens(self, index: int) -> int:
        """A sentence of more than --max-tokens gets a batch to itself."""
        size = len(self.sources[index]) + ADDED_TO_SOURCE
        return min(size, self.max_tokens or size)

    def collater(self, samples: list[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        sources = source_batch([self.sources[index] for index in samples])
        sample: dict[str, Any] = {
            "id": torch.tensor(samples),
            "nsentences": len(samples),
            "net_input": {"src_tokens": sources, "src_lengths": (sources != PAD).sum(1)},
            "target": None,
        }
        if self.references is not None:
            references = [self.references[index] for index in samples]
            sample["target"] = padded([[*ids, EOS] for ids in references])
            sample["net_input"]["prev_output_tokens"] = padded([[self.target_tag, *ids] for ids in references])
        if self.constraints is not None:
            sample["constraints"] = self.constraints[sample["id"]]
        return sample


def padded(sentences: Sequence[Sequence[int]], pad: int = PAD) -> torch.Tensor:
    return pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True, padding_value=pad)
