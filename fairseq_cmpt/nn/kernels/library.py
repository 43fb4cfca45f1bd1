"""Loads the kernels' loops when they are first needed, and hands them tensors."""

import logging
import os
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

logger = logging.getLogger(__name__)

OFF_VARIABLE = "CMPT_NO_KERNELS"


class NoKernels(Exception):
    pass


def load_kernels() -> ModuleType:
    """Returns the package of loops, which Numba compiles the first time. Raises `NoKernels`, with the cause."""
    if os.environ.get(OFF_VARIABLE, "") not in ("", "0"):
        raise NoKernels(f"{OFF_VARIABLE} is set")
    threads = torch.get_num_threads()
    try:
        from fairseq_cmpt.nn.kernels import loops
    except ImportError as error:
        raise NoKernels(f"Numba does not import ({error})") from None
    except Exception as error:  # an untried processor or version of Numba may fail in any way
        raise NoKernels(f"Numba cannot compile them ({type(error).__name__}: {error!s:.200})") from None
    torch.set_num_threads(threads)  # Numba changes that as it starts its own
    return loops


@cache
def library() -> Any:
    """Returns the loaded kernels, or None."""
    try:
        return load_kernels()
    except NoKernels as cause:
        logger.info("training without the compiled kernels, because %s", cause)
        return None


def has_kernels(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor, once it is float32."""
    is_plain = x.is_cpu and x.dtype != torch.float64 and not torch.compiler.is_compiling()
    return is_plain and x.numel() > 0 and library() is not None


def kernels() -> Any:
    """Returns the kernels, set to as many threads as torch has. They check their arrays' types, but not the shapes."""
    _use_threads(torch.get_num_threads())
    return library()


@lru_cache(maxsize=1)
def _use_threads(count: int) -> None:
    library().use_threads(count)


def array(x: Tensor) -> np.ndarray:
    """The tensor's own memory, for a kernel."""
    return x.numpy(force=True)


def dropout_seed(rate: float) -> int:
    """Draws a kernel's dropout seed from torch, so that seeding and activation checkpointing reproduce the masks."""
    return int(torch.randint(1 << 62, ())) if rate else 0
