"""Cuts a token stream into blocks for language models, in place of fairseq's compiled helper."""

import numpy as np


def _get_slice_indices_fast(sizes: np.ndarray, break_mode: str, block_size: int, document_sep_len: int) -> np.ndarray:
    """The [start, end) of each block in the concatenated sentences."""
    ends = np.cumsum(sizes)
    if break_mode == "none":
        starts = np.arange(0, ends[-1], block_size)
        return np.stack([starts, np.minimum(starts + block_size, ends[-1])], axis=1)
    if break_mode == "eos":
        return np.stack([ends - sizes, ends], axis=1)
    if break_mode not in ("complete", "complete_doc"):
        raise ValueError(f"Invalid break_mode: {break_mode}")

    by_document = break_mode == "complete_doc"
    blocks: list[list[int]] = []
    is_open = False
    for size, end in zip(sizes.tolist(), ends.tolist(), strict=True):
        if by_document and size == document_sep_len:
            is_open = False
        elif is_open and end - blocks[-1][0] <= block_size:
            blocks[-1][1] = end
        else:
            blocks.append([end - size, end])
            is_open = True
    slices = np.array(blocks, dtype=np.int64).reshape(-1, 2)
    return slices[slices[:, 1] - slices[:, 0] > 1] if by_document else slices


def _get_block_to_dataset_index_fast(sizes: np.ndarray, slice_indices: np.ndarray) -> np.ndarray:
    """For each block: its first sentence, its offset in that sentence, and its last sentence."""
    ends = np.cumsum(sizes)
    first = np.searchsorted(ends, slice_indices[:, 0], side="right")
    last = np.maximum(np.searchsorted(ends, slice_indices[:, 1], side="left"), first)
    return np.stack([first, slice_indices[:, 0] - (ends - sizes)[first], last], axis=1)
