"""Result files: a run's figures, with its settings and hardware."""

import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from fairseq_cmpt.comparison.results import RunResult
from fairseq_cmpt.support.storage import FORMAT_VERSION


def write_result(path: Path, figures: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = json.loads(json.dumps(figures), parse_float=_rounded)
    path.write_text(json.dumps({"hardware": hardware(), **rounded}, indent=1, ensure_ascii=False) + "\n", "utf-8")


def write_runs(path: Path, runs: list[RunResult], figures: dict[str, Any]) -> None:
    """A result file that `cmpt compare` reads in place of the runs."""
    write_result(path, {"format": FORMAT_VERSION, **figures, "runs": [run.to_json() for run in runs]})


def _rounded(number: str) -> float:
    """To significant digits, so that a learning rate survives."""
    return float(f"{float(number):.6g}")


def hardware() -> dict[str, Any]:
    import torch

    from fairseq_cmpt.nn.hardware import default_device, has_fast_bf16

    return {
        "cpu": torch.cpu.get_capabilities().get("cpu_name", platform.machine()),
        "cores": os.cpu_count(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "bf16": has_fast_bf16(default_device().type),
        "python": platform.python_version(),
        "torch": metadata.version("torch"),
    }
