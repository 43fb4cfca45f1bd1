"""Matrix products through 16-bit integers: faster than float32, and more exact than bf16."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.kernels.library import call, has_kernels, library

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
    return (kernels := library()) is not None and kernels.int16_is_faster() and not torch.cpu._is_amx_tile_supported()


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
    rounded_b: Tensor | None = None,
) -> Tensor:
    """alpha * a @ b + beta * addend, of two matrices or two stacks of them. `addend` may be a vector, or `out` itself.

    `row_sums` gets the sums of the rows of `a`, which must then be the transpose of a contiguous matrix.
    `rounded_b` is `rounded(b)`, which spares that work where `b` never changes.
    """
    *stack, rows, depth = a.shape
    columns = b.shape[-1]
    shape = (*stack, rows, columns)
    out, addend = a.new_empty(shape) if out is None else out, None if addend is None else addend.contiguous()
    if not (
        len(stack) <= 1
        and a.numel() * b.numel()
        and (b.shape, out.shape) == ((*stack, depth, columns), shape)
        and (addend is None or addend.shape in (shape, (columns,)))
        and (row_sums is None or row_sums.shape == (rows,))
        and (rounded_b is None or (not stack and rounded_b.shape == _rounded_shape(b)))
        and out.is_contiguous()
        and all(x is None or x.dtype == torch.float32 for x in (a, b, addend, out, row_sums))
    ):
        raise ValueError("the product kernel takes float32 tensors whose shapes match, and are not empty")
    a, b = (x if 1 in x.stride()[-2:] else x.contiguous() for x in (a, b))
    addend_strides = (rows * columns, columns) if addend is not None and addend.dim() > 1 else (0, 0)
    sizes = (stack[0] if stack else 1, rows, columns, depth)
    left, right = (a, a.stride(0), a.stride(-2), a.stride(-1)), (b, b.stride(0), b.stride(-1), b.stride(-2))
    call("product", *sizes, *left, *right, addend, *addend_strides, out, row_sums, rounded_b, alpha, beta)
    return out


def rounded(b: Tensor) -> Tensor:
    """Converts a float32 matrix to the kernel's int16 layout, for the right side of `product`."""
    b = b.float() if 1 in b.stride() else b.float().contiguous()
    panels = torch.empty(_rounded_shape(b), dtype=torch.uint8)
    call("round_right", b.shape[1], len(b), b, b.stride(1), b.stride(0), panels)
    return panels


def _rounded_shape(b: Tensor) -> tuple[int, int]:
    kernels = library()
    assert kernels is not None
    return kernels.panels_of(b.shape[1], len(b)), kernels.panel_bytes()


class Int16Linear(torch.autograd.Function):
    """`F.linear` for a 2-D input, through int16 products."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        gradient, d_bias = gradient.contiguous(), x.new_empty(len(weight)) if ctx.needs_input_grad[2] else None
        return product(gradient, weight), product(gradient.T, x, row_sums=d_bias), d_bias
