"""States are packed as [tokens, width], and padded only inside attention."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


class Packing:
    """The positions of a batch's real tokens. All layers share one, so each index is built once."""

    def __init__(self, is_token: Tensor) -> None:
        self.is_token = is_token  # [sentences, length]; the padding may be on either side
        self.sentences, self.length = is_token.shape
        self.slots = is_token.flatten().nonzero().squeeze(1)  # [tokens], into sentences * length
        self.positions = self.pack(is_token.cumsum(1) - 1)
        self._indices: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
        self._biases: dict[tuple[bool, torch.dtype], Tensor] = {}

    def pack(self, padded: Tensor) -> Tensor:
        """[sentences, length, ...] -> [tokens, ...]"""
        return padded.flatten(0, 1).index_select(0, self.slots)

    def pad(self, packed: Tensor) -> Tensor:
        """[tokens, width] -> [sentences, length, width], with zeros in the padding"""
        padded = packed.new_zeros(self.sentences * self.length, packed.shape[1])
        return padded.index_copy_(0, self.slots, packed).view(self.sentences, self.length, -1)

    def first_tokens(self) -> Tensor:
        """Each sentence's first index among the packed tokens."""
        lengths = self.is_token.sum(1)
        return lengths.cumsum(0) - lengths

    @cached_property
    def starts(self) -> Tensor:
        """The index of each sentence's first token, followed by the number of tokens."""
        return F.pad(self.is_token.sum(1).cumsum(0), (1, 0))

    def split_heads(self, packed: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
        """[tokens, parts * width] -> `parts` of [sentences, heads, length, head width], in one gather.

        Padding holds a copy of some real token: attention must mask it as a key and drop it as a query.
        """
        rows = packed.view(len(packed) * parts * heads, -1)
        padded = _Spread.apply(rows, *self._head_indices(parts, heads))
        return padded.view(parts, self.sentences, heads, self.length, -1).unbind()

    def merge_heads(self, padded: Tensor) -> Tensor:
        """[sentences, heads, length, head width] -> [tokens, width]"""
        _, to_packed = self._head_indices(1, padded.shape[1])
        return _Collect.apply(padded.flatten(0, 2), to_packed).view(len(self.slots), -1)

    def attention_bias(self, causal: bool, dtype: torch.dtype) -> Tensor:
        """[sentences, 1, 1 or length, length]: 0 where a key may be seen."""
        if (causal, dtype) not in self._biases:
            visible = self.is_token[:, None, None, :]
            if causal:
                visible = visible.expand(-1, -1, self.length, -1).tril()
            # Finite, so that a row of padding gives no NaN.
            self._biases[causal, dtype] = (~visible).to(dtype) * (torch.finfo(dtype).min / 2)
        return self._biases[causal, dtype]

    def _head_indices(self, parts: int, heads: int) -> tuple[Tensor, Tensor]:
        if (parts, heads) not in self._indices:
            size, device = parts * self.sentences * heads * self.length, self.slots.device
            padded = torch.arange(size, device=device).view(parts, self.sentences, heads, self.length)
            to_packed = self.pack(padded.permute(1, 3, 0, 2)).flatten().clone()  # torch.compile guards on a view's base
            to_padded = to_packed.new_zeros(size)
            to_padded[to_packed] = torch.arange(len(to_packed), device=device)
            self._indices[parts, heads] = to_padded, to_packed
        return self._indices[parts, heads]


class _Spread(torch.autograd.Function):
    """Pads packed rows. Padding gets no gradient, so the backward pass is a gather, and not a slow scatter-add."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, to_padded: Tensor, to_packed: Tensor) -> Tensor:
        ctx.to_packed = to_packed
        return rows.index_select(0, to_padded)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.to_packed), None, None


class _Collect(torch.autograd.Function):
    """Packs padded rows. No row is taken twice, so the backward pass copies and need not add."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, to_packed: Tensor) -> Tensor:
        ctx.to_packed, ctx.shape = to_packed, rows.shape
        return rows.index_select(0, to_packed)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.new_zeros(ctx.shape).index_copy_(0, ctx.to_packed, gradient), None


def padded(sentences: Sequence[Sequence[int]], pad: int) -> torch.Tensor:
    lengths = np.array([len(ids) for ids in sentences])
    tokens = np.full((len(sentences), lengths.max()), pad, dtype=np.int64)
    tokens[np.arange(lengths.max()) < lengths[:, None]] = [index for ids in sentences for index in ids]
    return torch.from_numpy(tokens)


def framed(sentences: np.ndarray, before: np.ndarray, after: np.ndarray, pad: int) -> np.ndarray:
    """Puts each row of `before` and `after` around its sentence, and trims the padding that all share."""
    start = before.shape[1]
    ends = (sentences != pad).sum(1) + start
    tokens = np.full((len(sentences), ends.max() + after.shape[1]), pad, dtype=np.int64)
    tokens[:, :start], tokens[:, start : ends.max()] = before, sentences[:, : ends.max() - start]
    np.put_along_axis(tokens, ends[:, None] + np.arange(after.shape[1]), after, axis=1)
    return tokens
