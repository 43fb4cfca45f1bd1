"""Numba's options: where compiled code is kept, and which threads run it."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numba

if numba.config.DISABLE_JIT:
    raise RuntimeError("NUMBA_DISABLE_JIT is set")

# Numba notices a change only in a kernel's own file, so each version of these files has its own folder.
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fairseq_cmpt")  # noqa: PTH111
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# On Linux, OpenMP's threads are torch's own. Elsewhere, Numba's OpenMP would be a second copy, which may clash.
_LAYERS = "omp workqueue tbb" if sys.platform == "linux" else "workqueue omp tbb"
numba.config.THREADING_LAYER_PRIORITY = _LAYERS.split()

# A helper cannot allocate, and so slices arrays without counting references, for which threads would contend.
helper = numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
task = numba.njit(no_cpython_wrapper=True, **_OPTIONS)


def kernel(signature: str) -> Callable:
    """Compiles a function now, or loads it from the cache. Threads share its `prange` loop."""

    def compiled(function: Callable) -> Callable:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE / f"kernels-{_SOURCES.hexdigest()[:16]}")
        try:
            return numba.njit(signature, parallel=True, cache=True, **_OPTIONS)(function)
        except (OSError, RuntimeError):  # no cache can be written, which must not change the results
            return numba.njit(signature, parallel=True, **_OPTIONS)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return compiled


def use_threads(count: int) -> None:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
