"""`Operations` through the C kernels, which make one pass where NumPy makes many. Arrays are passed by address."""

import ctypes
from functools import cache

import numpy as np
from numpy import ndarray

from fairseq_cmpt.kernels.building import NoKernels, declare, load_kernels
from fairseq_cmpt.translation.operations import Linear, Norm, Operations

_CACHE_LINE = 64
_SIGNATURES = {
    "lay_out_panels": "ll pp",
    "apply_linear": "lll pppp",
    "add_and_normalise": "ll pppp ff",
    "apply_gate": "l pp",
    "attend_in_rows": "lllll lll pppp",
    "find_candidates": "llll pp ppp",
}


@cache
def compiled_operations() -> "CompiledOperations | None":
    """None without gcc, or on a processor without AVX2."""
    try:
        return CompiledOperations(declare(load_kernels(), _SIGNATURES))
    except NoKernels:
        return None


class CompiledOperations(Operations):
    def __init__(self, kernels: ctypes.CDLL) -> None:
        self._kernels = kernels

    def linear(self, weight: ndarray, bias: ndarray | None = None) -> Linear:
        """BLAS would rearrange the weights for each product, which for a few rows takes longer than the product."""
        (width, depth), panel = weight.shape, self._kernels.panel_width()
        padded_bias, weight = np.zeros(width + -width % panel, np.float32), np.ascontiguousarray(weight, np.float32)
        padded_bias[:width], panels = 0 if bias is None else bias, _aligned_zeros(len(padded_bias) * depth)
        self._kernels.lay_out_panels(width, depth, *_addresses(weight, panels))

        def apply(x: ndarray, out: ndarray | None = None) -> ndarray:
            y = np.empty((len(x), width), np.float32) if out is None else out
            if x.shape[1] != depth or y.shape != (len(x), width):
                raise ValueError(f"cannot multiply {x.shape} by {depth, width} into {y.shape}")
            self._kernels.apply_linear(len(x), depth, width, *_addresses(x, panels, padded_bias, y))
            return y

        return apply

    def add_and_normalise(self, x: ndarray, alpha: float, addend: ndarray, norm: Norm) -> ndarray:
        if not (x.shape == addend.shape and x.shape[1:] == norm.gain.shape == norm.bias.shape):
            raise ValueError(f"cannot add {addend.shape} to {x.shape} under a LayerNorm of {norm.gain.shape}")
        self._kernels.add_and_normalise(*x.shape, *_addresses(x, addend, norm.gain, norm.bias), alpha, norm.epsilon)
        return x

    def gate(self, x: ndarray, terms: ndarray) -> ndarray:
        self._kernels.apply_gate(x.size, *_addresses(x, terms))
        return x

    def attend(self, queries: ndarray, memory: ndarray, bias: ndarray, heads: int) -> ndarray:
        (rows, slots, both), (count, width) = memory.shape, queries.shape
        if both != 2 * width or bias.shape != (slots, count) or count % rows:
            raise ValueError(f"queries of {queries.shape} do not fit keys and values of {memory.shape}")
        context, bias = np.empty((count, width), np.float32), np.ascontiguousarray(bias)
        strides = (stride // 4 for stride in (queries.strides[0], *memory.strides[:2]))
        views = queries.ctypes.data, memory.ctypes.data
        self._kernels.attend_in_rows(
            count, count // rows, slots, heads, width, *strides, *views, *_addresses(bias, context)
        )
        return context

    def best_candidates(self, logits: ndarray, so_far: ndarray, beam: int) -> tuple[ndarray, ndarray, ndarray]:
        (sentences, group), so_far = so_far.shape, np.ascontiguousarray(so_far)
        totals = np.empty((sentences, group + beam), np.float32)
        parents, pieces = np.empty((2, *totals.shape), np.int64)
        addresses = *_addresses(logits, so_far, totals), parents.ctypes.data, pieces.ctypes.data
        self._kernels.find_candidates(sentences, group, beam, logits.shape[1], *addresses)
        return totals, parents, pieces


def _aligned_zeros(size: int) -> ndarray:
    """From the start of a cache line, so that no vector straddles two."""
    room = np.zeros(size + _CACHE_LINE // 4, np.float32)
    return room[-room.ctypes.data % _CACHE_LINE // 4 :][:size]


def _addresses(*arrays: ndarray) -> list[int]:
    for array in arrays:
        if not array.flags.c_contiguous or array.dtype.char != "f":
            raise ValueError("the kernels take contiguous float32")
    return [array.ctypes.data for array in arrays]
