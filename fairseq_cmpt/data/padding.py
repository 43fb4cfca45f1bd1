"""Sentences of unequal length as one array, padded on the right."""

from collections.abc import Sequence

import numpy as np
import torch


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
