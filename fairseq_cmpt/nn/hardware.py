"""Which fast paths this machine has."""

import ctypes
import platform
from functools import cache
from typing import Any

import torch

from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def chosen_device(name: str | None) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in (None, "cpu", *gpus, *["cuda"] * bool(gpus)):
        raise UserError(f"there is no device {name!r} here; use {' or '.join(['cpu', *gpus])}")
    return torch.device(name or default_device())


def checked_training_device(name: str | None, processes: int) -> str:
    """The name of the device on which a run's processes will train. Asking takes no GPU memory."""
    return str(chosen_device(name))


@cache
def has_fast_bf16(device_type: str) -> bool:
    """Real instructions only: emulated bf16 is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@cache
def prefers_onednn() -> bool:
    """torch multiplies float32 with Intel's MKL, which keeps its widest instructions for Intel's processors."""
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older torch cannot name the processor
    is_amd = "AMD" in capabilities.get("cpu_name", "")
    return is_amd and torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def limit_threads() -> None:
    """torch takes a thread for each of the machine's physical cores, even under a quota or in a Slurm job."""
    if (cores := usable_cores()) < torch.get_num_threads():
        torch.set_num_threads(cores)


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, which must then fault in and zero the next one."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
