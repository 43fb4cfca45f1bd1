"""Which device CTranslate2 can use. It sees a GPU through the driver alone, but needs cuBLAS 12 to compute on it."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.support.errors import UserError

CUBLAS_REMEDY = "CTranslate2 needs cuBLAS 12: pip install nvidia-cublas-cu12"


class Device(NamedTuple):
    kind: str
    number: int = 0

    def __str__(self) -> str:
        return "cpu" if self == CPU else f"{self.kind}:{self.number}"


CPU = Device("cpu")


def named_device(library: Any, name: str | None) -> Device:
    """Without a name, the first GPU if there is one."""
    if name == "cpu":
        return CPU
    gpus = {f"cuda:{number}": Device("cuda", number) for number in range(library.get_cuda_device_count())}
    if name is None and not gpus:
        return CPU
    if device := gpus.get("cuda:0" if name is None or name == "cuda" else name):
        return device
    raise UserError(f"there is no device {name!r} here; use {' or '.join(['cpu', *gpus])}")


def load_pips_cublas() -> None:
    """pip puts cuBLAS where the system's loader does not look. Once it is loaded, CTranslate2 finds it by its name."""
    for pattern in ("lib/libcublasLt.so.12", "lib/libcublas.so.12", "bin/cublasLt64_12.dll", "bin/cublas64_12.dll"):
        paths = (Path(folder, "nvidia/cublas", pattern) for folder in sys.path)
        if path := next(filter(Path.is_file, paths), None):
            with suppress(OSError):
                ctypes.CDLL(str(path))
