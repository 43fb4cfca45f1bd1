"""Chooses a device, detects its fast instructions, and tunes threads and memory allocation for it."""

import ctypes
import logging
import platform
import re
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import torch

from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
REINSTALL = "install a torch that is built for it (see pytorch.org/get-started)"


@cache
def default_device() -> torch.device:
    """The first GPU that torch can run on, or else the CPU."""
    gpus = visible_gpus()
    usable = [gpu.device for gpu in gpus if not gpu.fault]
    if gpus and not usable:
        logger.warning("using the CPU and not %s: %s", gpus[0].name, gpus[0].fault)
    return torch.device("cpu" if not usable else "cuda" if usable[0] == "cuda:0" else usable[0])


def chosen_device(name: str | None) -> torch.device:
    """Returns the named device, or the default. Refuses one that is absent, or that torch cannot run on."""
    if name is None or name == "cpu":
        return torch.device(name or default_device())
    gpus = {gpu.device: gpu for gpu in visible_gpus()}
    if (gpu := gpus.get("cuda:0" if name == "cuda" else name)) is None:
        raise UserError(f"there is no device {name!r} here; use {' or '.join(['cpu', *gpus])}")
    if gpu.fault:
        raise UserError(f"cannot use {gpu.device}, {gpu.name}: {gpu.fault}, or use the CPU")
    return torch.device(name)


def checked_training_device(name: str | None, processes: int) -> str:
    """Returns the name of a run's training device, checked against `processes`. It allocates no GPU memory."""
    device = chosen_device(name)
    if device.type == "cpu" or processes == 1:
        return str(device)
    if processes > (count := len(visible_gpus())):
        remedy = f"pass --processes {count}, or --device cpu"
        raise UserError(f"--processes {processes} needs a GPU for each, and this machine shows {count}; {remedy}")
    if device.index is not None:
        remedy = "choose them with CUDA_VISIBLE_DEVICES, and pass --device cuda"
        raise UserError(f"--processes {processes} takes the first {processes} GPUs, not {device}; {remedy}")
    for gpu in visible_gpus()[:processes]:
        chosen_device(gpu.device)
    return str(device)


def avoid_cudnn_attention() -> None:
    """Turns off cuDNN's attention, which torch prefers from Hopper on, as it plans anew for each batch shape."""
    torch.backends.cuda.enable_cudnn_sdp(False)


@cache
def has_fast_bf16(device_type: str) -> bool:
    """True if the device has native bf16 instructions. Emulated bf16 is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@cache
def prefers_onednn() -> bool:
    """True on AMD processors with AVX-512, which oneDNN uses and MKL, torch's default, does not."""
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older torch cannot name the processor
    is_amd = "AMD" in capabilities.get("cpu_name", "")
    return is_amd and torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def limit_threads() -> None:
    """Limits torch to the usable cores. By default it takes them all, even under a quota or in a Slurm job."""
    if (cores := usable_cores()) < torch.get_num_threads():
        torch.set_num_threads(cores)


def keep_freed_memory() -> None:
    """Stops glibc from returning freed memory to the kernel, which would zero every large tensor anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class GPU(NamedTuple):
    device: str
    name: str
    fault: str | None  # why torch cannot run on it, with the remedy


@cache
def visible_gpus() -> tuple[GPU, ...]:
    # torch warns of the same faults over many lines, and goes on.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not torch.cuda.is_available():  # the driver may still count some GPUs
            fault = f"torch {torch.__version__} cannot start CUDA; update NVIDIA's driver, or {REINSTALL}"
            return tuple(GPU(f"cuda:{index}", "a GPU", fault) for index in range(torch.cuda.device_count()))
        return tuple(map(_gpu_at, range(torch.cuda.device_count())))


def _gpu_at(index: int) -> GPU:
    (major, minor), fault = torch.cuda.get_device_capability(index), None
    if not has_kernels_for(major, minor, torch.cuda.get_arch_list()):
        fault = f"torch {torch.__version__} has no kernels for compute capability {major}.{minor}; {REINSTALL}"
    return GPU(f"cuda:{index}", torch.cuda.get_device_name(index), fault)


def has_kernels_for(major: int, minor: int, targets: Iterable[str]) -> bool:
    """True if one of torch's build `targets` runs on this compute capability.

    sm_86 runs on 8.6 and later 8.x, sm_90a on 9.0 alone, and compute_80 is compiled anew for 8.0 and all later.
    """
    verdicts = []
    for target in filter(None, map(re.compile(r"(sm|compute)_(\d+)(\d)([af]?)").fullmatch, targets)):
        kind, built, suffix = target[1], (int(target[2]), int(target[3])), target[4]
        crosses_generations = kind == "compute" and not suffix
        is_later = built <= (major, minor) and (crosses_generations or built[0] == major)
        verdicts.append(built == (major, minor) if suffix == "a" else is_later)
    return any(verdicts) or not verdicts  # AMD's targets have other names, and are taken on trust
