"""Runs the encoder over many examples, in batches of like length."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

Example = TypeVar("Example")
_BATCH_SENTENCES = 64


@torch.inference_mode()
def in_batches(
    examples: Sequence[Example],
    length: Callable[[Example], int],
    compute: Callable[[list[Example]], Tensor],
    width: int,
) -> Tensor:
    """A row of `width` numbers for each example, in the examples' order."""
    by_length = sorted(range(len(examples)), key=lambda index: length(examples[index]))
    rows = torch.empty(len(examples), width)
    for start in range(0, len(examples), _BATCH_SENTENCES):
        chosen = by_length[start : start + _BATCH_SENTENCES]
        rows[chosen] = compute([examples[index] for index in chosen]).float().cpu()
    return rows
