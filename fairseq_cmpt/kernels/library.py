"""Calls the training kernels on tensors."""

import ctypes
import logging
from functools import cache

import torch
from torch import Tensor

from fairseq_cmpt.kernels.building import NoKernels, declare, load_kernels

logger = logging.getLogger(__name__)

_SIGNATURES = {
    "product": "llll plll plll pll ppp ff",
    "round_right": "ll pll p",
    "panels_of": "ll",
    "deep_norm": "ll pppp ppp l fff",
    "deep_norm_backward": "ll pppp ppp l ff",
    "attention": "lllll ppl ppl ppp lf",
    "cross_entropy": "ll pppp f",
}


def serves(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor, once it is float32."""
    is_plain = x.is_cpu and x.dtype != torch.float64 and not torch.compiler.is_compiling()
    return is_plain and x.numel() > 0 and library() is not None


def call(name: str, *arguments: Tensor | float | None) -> None:
    """A tensor is passed as its address, so the caller answers for its type and strides."""
    if getattr(library(), name)(*[value.data_ptr() if isinstance(value, Tensor) else value for value in arguments]):
        raise MemoryError(f"no memory is left for the {name} kernel")


def dropout_seed(rate: float) -> int:
    """Drawn from torch, so that its seed and activation checkpointing both govern the masks."""
    return int(torch.randint(1 << 62, ())) if rate else 0


@cache
def library() -> ctypes.CDLL | None:
    """None without gcc, or on a processor without AVX2."""
    try:
        return declare(load_kernels(), _SIGNATURES)
    except NoKernels as cause:
        logger.info("training without the compiled kernels, because %s", cause)
        return None
