"""Compiles the kernels for this processor, keeps the result in the user's cache, and calls them on tensors."""

import ctypes
import hashlib
import logging
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

OFF_VARIABLE = "CMPT_NO_KERNELS"
_SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
_COMPILER = ("gcc", "-march=native", "-mprefer-vector-width=512", "-O3", "-fopenmp")
_FAST_MATH = ("-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing")
_TYPES = {"l": ctypes.c_long, "p": ctypes.c_void_p, "f": ctypes.c_float}
_SIGNATURES = {
    "product": "llll plll plll pll ppp ff",
    "round_right": "ll pll p",
    "panels_of": "ll",
    "deep_norm": "ll pppp ppp l fff",
    "deep_norm_backward": "ll pppp ppp l ff",
    "attention": "lllll ppl ppl ppp lf",
    "cross_entropy": "ll pppp f",
}


class NoKernels(Exception):
    pass


def declare(kernels: ctypes.CDLL, signatures: dict[str, str]) -> ctypes.CDLL:
    """Sets the kernels' argument types. A signature has a letter for each: a long, a pointer or a float."""
    for name, signature in signatures.items():
        getattr(kernels, name).argtypes = [_TYPES[letter] for letter in signature.replace(" ", "")]
    return kernels


def load_kernels() -> ctypes.CDLL:
    """Compiles the kernels if needed, and loads them. Raises `NoKernels`, with the cause, if it cannot."""
    if os.environ.get(OFF_VARIABLE, "") not in ("", "0"):
        raise NoKernels(f"{OFF_VARIABLE} is set")
    try:
        return _load()
    except OSError as error:
        raise NoKernels("there is no gcc" if error.filename == "gcc" else str(error)) from None
    except subprocess.CalledProcessError as error:
        causes = [line for line in error.stderr.decode(errors="replace").splitlines() if "error" in line]
        raise NoKernels(f"gcc failed: {next(iter(causes), error.returncode)}") from None


def _load() -> ctypes.CDLL:
    # The macros identify the compiler and the processor, so machines that share a home folder get a build each.
    macros = subprocess.run([*_COMPILER, "-dM", "-E", "-x", "c", os.devnull], capture_output=True, check=True).stdout
    flags = " ".join([*_COMPILER, *_FAST_MATH]).encode()
    digest = hashlib.sha256(b"".join([macros, flags, *(source.read_bytes() for source in _SOURCES)])).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fairseq_cmpt")  # noqa: PTH111
    kept = folder / f"kernels-{digest[:16]}.so"
    try:
        if not kept.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _compile(Path(scratch)).replace(kept)
        return ctypes.CDLL(str(kept))
    except OSError:  # the cache is read-only; build anyway, so that results do not depend on it
        with tempfile.TemporaryDirectory() as scratch:
            return ctypes.CDLL(str(_compile(Path(scratch))))


def _compile(folder: Path) -> Path:
    sources, built = [source for source in _SOURCES if source.suffix == ".c"], folder / "kernels.so"
    command = [*_COMPILER, *_FAST_MATH, "-shared", "-fPIC", *sources, "-lm", "-o", built]
    subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return built


def has_kernels(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor, once it is float32."""
    is_plain = x.is_cpu and x.dtype != torch.float64 and not torch.compiler.is_compiling()
    return is_plain and x.numel() > 0 and library() is not None


def call(name: str, *arguments: Tensor | float | None) -> None:
    """Calls a kernel. A tensor is passed as its address, so the caller must check its type and strides."""
    if getattr(library(), name)(*[value.data_ptr() if isinstance(value, Tensor) else value for value in arguments]):
        raise MemoryError(f"no memory is left for the {name} kernel")


def dropout_seed(rate: float) -> int:
    """Draws a kernel's dropout seed from torch, so that seeding and activation checkpointing reproduce the masks."""
    return int(torch.randint(1 << 62, ())) if rate else 0


@cache
def library() -> ctypes.CDLL | None:
    """Returns the loaded kernels, or None without gcc or AVX2."""
    try:
        return declare(load_kernels(), _SIGNATURES)
    except NoKernels as cause:
        logger.info("training without the compiled kernels, because %s", cause)
        return None
