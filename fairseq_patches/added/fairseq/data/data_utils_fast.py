"""Batching by size in NumPy, in place of fairseq's compiled helper. No index is ever dropped."""

from collections.abc import Callable

import numpy as np


def batch_by_size_vec(
    indices: np.ndarray, num_tokens_vec: np.ndarray, max_tokens: int, max_sentences: int, bsz_mult: int
) -> list[np.ndarray]:
    """Cuts `indices`, in order, into the largest batches whose padded size is within the limits."""
    if max_tokens > 0 and len(indices) and num_tokens_vec.max() > max_tokens:
        raise ValueError(f"a sentence has {num_tokens_vec.max()} tokens: raise --max-tokens {max_tokens}")
    batches, start = [], 0
    while start < len(indices):
        size = len(indices) - start
        if max_sentences > 0:
            size = min(size, max_sentences)
        if max_tokens > 0:
            size = min(size, max_tokens // max(int(num_tokens_vec[start]), 1))
            padded = np.maximum.accumulate(num_tokens_vec[start : start + size]) * np.arange(1, size + 1)
            size = int(np.searchsorted(padded, max_tokens, side="right"))
        if size > bsz_mult:
            size -= size % bsz_mult
        batches.append(indices[start : start + size])
        start += size
    return batches


def batch_by_size_fn(
    indices: np.ndarray,
    num_tokens_fn: Callable[[int], int],
    max_tokens: int,
    max_sentences: int,
    bsz_mult: int,
) -> list[np.ndarray]:
    sizes = np.fromiter(map(num_tokens_fn, indices), dtype=np.int64, count=len(indices))
    return batch_by_size_vec(indices, sizes, max_tokens, max_sentences, bsz_mult)


def batch_fixed_shapes_fast(
    indices: np.ndarray, num_tokens_fn: Callable[[int], int], fixed_shapes_sorted: np.ndarray
) -> list[list[int]]:
    """Grows each batch for as long as one of the (sentences, length) shapes holds it."""
    batches: list[list[int]] = []
    longest = 0
    for index in indices:
        length = num_tokens_fn(index)
        longest = max(longest, length)
        if batches and (fixed_shapes_sorted >= (len(batches[-1]) + 1, longest)).all(axis=1).any():
            batches[-1].append(index)
        else:
            batches.append([index])
            longest = length
    return batches
