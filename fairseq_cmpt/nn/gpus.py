"""Which GPUs the installed torch can run on. Asking takes no GPU memory."""

import re
import warnings
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import torch

REINSTALL = "install a torch that is built for it (see pytorch.org/get-started)"


class GPU(NamedTuple):
    device: str
    name: str
    fault: str | None  # why torch cannot run on it, with the remedy


@cache
def visible_gpus() -> tuple[GPU, ...]:
    # torch warns of the same faults over many lines, and goes on.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not torch.cuda.is_available():  # the count comes from the driver, and may be above 0 all the same
            fault = f"torch {torch.__version__} cannot start CUDA; update NVIDIA's driver, or {REINSTALL}"
            return tuple(GPU(f"cuda:{index}", "a GPU", fault) for index in range(torch.cuda.device_count()))
        return tuple(map(_describe, range(torch.cuda.device_count())))


def _describe(index: int) -> GPU:
    (major, minor), fault = torch.cuda.get_device_capability(index), None
    if not has_kernels_for(major, minor, torch.cuda.get_arch_list()):
        fault = f"torch {torch.__version__} has no kernels for compute capability {major}.{minor}; {REINSTALL}"
    return GPU(f"cuda:{index}", torch.cuda.get_device_name(index), fault)


def has_kernels_for(major: int, minor: int, targets: Iterable[str]) -> bool:
    """sm_86 runs on 8.6 and later 8.x, sm_90a on 9.0 alone, and compute_80 is compiled anew for 8.0 and all later."""
    verdicts = []
    for target in filter(None, map(re.compile(r"(sm|compute)_(\d+)(\d)([af]?)").fullmatch, targets)):
        kind, built, suffix = target[1], (int(target[2]), int(target[3])), target[4]
        crosses_generations = kind == "compute" and not suffix
        is_later = built <= (major, minor) and (crosses_generations or built[0] == major)
        verdicts.append(built == (major, minor) if suffix == "a" else is_later)
    return any(verdicts) or not verdicts  # AMD's targets have other names, and are taken on trust
