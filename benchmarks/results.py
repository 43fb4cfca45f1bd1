"""Result files: a run's figures, with its settings and hardware."""

import json
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from fairseq_cmpt.support.storage import read_json

_STARTED, _ENDED = re.compile(rb"training on \d+ devices"), re.compile(rb"done training in ([\d.]+) seconds")


def write_result(path: Path, figures: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = json.loads(json.dumps(figures), parse_float=_rounded)
    path.write_text(json.dumps({"hardware": hardware(), **rounded}, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _rounded(number: str) -> float:
    """To significant digits, so that a learning rate survives."""
    return float(f"{float(number):.6g}")


def run_settings(run: Path) -> dict[str, Any]:
    """Those of a run of `cmpt train`, with its corpora's names in place of their paths."""
    settings = read_json(run / "settings.json")
    settings["corpus"] = [Path(corpus).name for corpus in settings.pop("corpus_paths")]
    return settings


def run_summary(run: Path) -> dict[str, Any]:
    """A run of a set number of updates may have been resumed, and then has no time. A timed one may not."""
    settings, plan = run_settings(run), read_json(run / "plan.json")
    logs = [run / stage / "train.log" for stage in plan]
    untimed = not settings["minutes"] and any(map(_was_interrupted, logs))
    return {"settings": settings, "updates": plan, "minutes": None if untimed else sum(map(training_minutes, logs))}


def training_minutes(log: Path) -> float:
    """By `fairseq-train`'s own clock, which counts validating and saving, and not starting."""
    if _was_interrupted(log):
        raise SystemExit(f"{log} was interrupted, so its time is unknown; remove the run, and start it again")
    return sum(map(float, _ENDED.findall(log.read_bytes()))) / 60


def _was_interrupted(log: Path) -> bool:
    printed = log.read_bytes()
    return len(_ENDED.findall(printed)) != len(_STARTED.findall(printed))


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
