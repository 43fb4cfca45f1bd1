"""Batches of sentence pairs, for training and for prediction alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairseq_cmpt.corpus.labels import NLI, room_for_text
from fairseq_cmpt.data.base import ShuffledDataset
from fairseq_cmpt.data.padding import padded
from fairseq_cmpt.support.ragged import VALUES_ENDING, Ragged
from fairseq_cmpt.text.tokenizer import Tokenizer

_LEADING_NUMBERS = 2  # of a stored pair: its label, and its premise's length


def has_nli_pairs(folder: Path, split: str) -> bool:
    return (folder / f"{split}.{NLI}{VALUES_ENDING}").exists()


def nli_pairs(folder: Path, split: str) -> Ragged:
    return Ragged(folder / f"{split}.{NLI}")


def pair_batch(
    pairs: Sequence[tuple[list[int], list[int]]], tokenizer: Tokenizer, max_length: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Tokens and their types, [pairs, length]. A pair that is too long loses the end of its longer sentence."""
    room, framed = room_for_text(tokenizer, max_length), []
    frames = tokenizer.source_frame(), tokenizer.second_frame()
    for premise, hypothesis in pairs:
        premise = premise[: max(room - len(hypothesis), (room + 1) // 2)]
        framed.append((frames[0].around(premise), frames[1].around(hypothesis[: room - len(premise)])))
    types = padded([[0] * len(first) + [1] * len(second) for first, second in framed], pad=0)
    return padded([first + second for first, second in framed], tokenizer.pad), types


class NLIDataset(ShuffledDataset):
    def __init__(self, pairs: Ragged, tokenizer: Tokenizer, max_length: int, seed: int) -> None:
        self.pairs, self.tokenizer, self.max_length = pairs, tokenizer, max_length
        excess = pairs.lengths - _LEADING_NUMBERS - room_for_text(tokenizer, max_length)
        self.too_long = int((excess > 0).sum())
        super().__init__(max_length + np.minimum(excess, 0), seed)

    def collater(self, samples: list[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        rows = [self.pairs[index].ravel().tolist() for index in samples]
        sides = [(ids[:length], ids[length:]) for _, length, *ids in rows]
        tokens, types = pair_batch(sides, self.tokenizer, self.max_length)
        return {
            "net_input": {"src_tokens": tokens, "token_types": types},
            "target": torch.tensor([row[0] for row in rows]),
            "examples": np.array(samples),
            "nsentences": len(samples),
            "ntokens": int(self.lengths[samples].sum()),
        }
