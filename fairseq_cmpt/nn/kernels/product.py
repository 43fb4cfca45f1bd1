"""Matrix products through 16-bit integers: faster than float32, and more exact than bf16."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_cmpt.nn.kernels.library import array, has_kernels, kernels, library

Rounded = tuple[np.ndarray, np.ndarray]  # panels of int16, and the unit of each of their columns

_NO_SUMS = np.empty(0, np.float32)
_IS_ON = ContextVar("int16_products", default=False)


@contextmanager
def int16_products(enabled: bool = True) -> Iterator[None]:
    """Turns on int16 products, like `torch.autocast`. The backward pass must run inside the context too."""
    token = _IS_ON.set(enabled)
    try:
        yield
    finally:
        _IS_ON.reset(token)


def has_fast_int16() -> bool:
    """Whether these products are this processor's fastest. Only matrix units (AMX) do better, in bf16."""
    # Processors before Zen 3, Cascade Lake and Alder Lake have neither of these, and would gain too little.
    is_recent = library() is not None and not library().FEATURES.isdisjoint({"vaes", "avx512vnni"})
    return is_recent and not torch.cpu._is_amx_tile_supported()


def takes_int16(x: Tensor) -> bool:
    return not torch.compiler.is_compiling() and _IS_ON.get() and x.dtype == torch.float32 and has_kernels(x)


def product(
    a: Tensor,
    b: Tensor,
    addend: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    out: Tensor | None = None,
    row_sums: Tensor | None = None,
    rounded_b: Rounded | None = None,
) -> Tensor:
    """alpha * a @ b + beta * addend, of two matrices or two stacks of them. `addend` may be a vector, or `out` itself.

    `row_sums` gains the sums of the rows of `a`, which must then be the transpose of a contiguous matrix.
    `rounded_b` is `rounded(b)`, which spares that work where `b` never changes.
    """
    *stack, rows, depth = a.shape
    columns = b.shape[-1]
    shape = (*stack, rows, columns)
    out = a.new_empty(shape) if out is None else out
    if not (
        len(stack) <= 1
        and a.numel() * b.numel()
        and (b.shape, out.shape) == ((*stack, depth, columns), shape)
        and (addend is None or addend.shape in (shape, (columns,)))
        and (row_sums is None or (row_sums.shape == (rows,) and a.stride(0) == 1 and not stack))
        and (rounded_b is None or rounded_b[0].shape == _rounded_shape(b))
        and out.is_contiguous()
        and all(x is None or x.dtype == torch.float32 for x in (a, b, addend, out, row_sums))
    ):
        raise ValueError("the product kernel takes float32 tensors whose shapes match, and are not empty")
    result, sums = _stack(out), _NO_SUMS if row_sums is None else row_sums.numpy()
    added, beta = (result, 0) if addend is None else (_stack(addend.contiguous().expand(shape)), beta)
    kernels().product(result, _stack(a), rounded_b or rounded(b), added, alpha, beta, sums, torch.get_num_threads())
    return out


def rounded(b: Tensor) -> Rounded:
    """Converts a matrix, or a stack of them, to the kernel's int16 layout, for the right side of `product`."""
    shape = _rounded_shape(b)
    panels = torch.empty(shape, dtype=torch.int32).numpy()  # torch aligns memory to the cache's lines
    units = np.empty((*shape[:3], shape[4]), np.float32)
    kernels().round_right(_stack(b.float()), panels, units)
    return panels, units


def _rounded_shape(b: Tensor) -> tuple[int, ...]:
    (*stack, depth, columns), stretch, panel = b.shape, library().DEPTH, library().PANEL
    return prod(stack), ceil(depth / stretch), ceil(columns / panel), ceil(min(depth, stretch) / 2), panel


def _stack(x: Tensor) -> np.ndarray:
    """Returns a stack of matrices, in which either the rows or the columns are contiguous."""
    matrices = array(x if 1 in x.stride()[-2:] else x.contiguous())
    return matrices if matrices.ndim == 3 else matrices[None]


class Int16Linear(torch.autograd.Function):
    """`F.linear` for a 2-D input, through int16 products."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        gradient, d_bias = gradient.contiguous(), x.new_zeros(len(weight)) if ctx.needs_input_grad[2] else None
        return product(gradient, weight), product(gradient.T, x, row_sums=d_bias), d_bias
