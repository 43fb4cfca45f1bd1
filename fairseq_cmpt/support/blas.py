"""How many threads NumPy's matrix products take. NumPy itself has no call for that."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy  # noqa: F401, loads the library

# In the wheels of NumPy 2 and NumPy 1, in a system's OpenBLAS, and in MKL.
_FUNCTIONS = [
    ("scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"),
    ("openblas_get_num_threads64_", "openblas_set_num_threads64_"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
]


@contextmanager
def blas_threads(count: int) -> Iterator[bool]:
    """For the whole process, meanwhile. Yields False, and changes nothing, under a library that it does not know."""
    if (functions := _getter_and_setter()) is None:
        yield False
        return
    get_threads, set_threads = functions
    before = get_threads()
    set_threads(count)
    try:
        yield True
    finally:
        set_threads(before)


@cache
def _getter_and_setter() -> tuple[Any, Any] | None:
    extension = sys.modules.get("numpy._core._multiarray_umath") or sys.modules["numpy.core._multiarray_umath"]
    library = ctypes.CDLL(extension.__file__)  # a look-up goes on into the libraries that it was linked with
    known = ((library[getter], library[setter]) for getter, setter in _FUNCTIONS if hasattr(library, setter))
    return next(known, None)
