"""Result files: a run's figures, with its settings and hardware."""

import json
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from fairseq_cmpt.support.storage import read_json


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
    plan = read_json(run / "plan.json")
    minutes = sum(training_minutes(run / stage / "train.log") for stage in plan)
    return {"settings": run_settings(run), "updates": plan, "minutes": minutes}


def training_minutes(log: Path) -> float:
    """By `fairseq-train`'s own clock, which counts validating and saving, and not starting."""
    seconds = re.findall(rb"done training in ([\d.]+) seconds", printed := log.read_bytes())
    if len(seconds) != len(re.findall(rb"training on \d+ devices", printed)):
        raise SystemExit(f"{log} was interrupted, so its time is unknown; remove the run, and start it again")
    return sum(map(float, seconds)) / 60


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
