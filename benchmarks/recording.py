"""Result files: a run's figures, with its settings and hardware."""

import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from fairseq_cmpt.comparison.results import Result
from fairseq_cmpt.pipeline.recipe import Recipe
from fairseq_cmpt.schedule.progress import Status
from fairseq_cmpt.support.storage import FORMAT_VERSION, read_json


def write_result(path: Path, figures: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = json.loads(json.dumps(figures), parse_float=_rounded)
    path.write_text(json.dumps({"hardware": hardware(), **rounded}, indent=1, ensure_ascii=False) + "\n", "utf-8")


def write_runs(path: Path, runs: list[Result], figures: dict[str, Any]) -> None:
    """A result file that `cmpt compare` reads in place of the runs."""
    write_result(path, {"format": FORMAT_VERSION, **figures, "runs": [run.to_json() for run in runs]})


def _rounded(number: str) -> float:
    """To significant digits, so that a learning rate survives."""
    return float(f"{float(number):.6g}")


def run_settings(run: Path) -> dict[str, Any]:
    """Those of a run of `cmpt train`, with its corpora's names in place of their paths."""
    settings = read_json(run / "settings.json")
    settings["corpus"] = [Path(corpus).name for corpus in settings.pop("corpus_paths")]
    return {name: Path(value).name if name.endswith("_path") and value else value for name, value in settings.items()}


def run_summary(run: Path) -> dict[str, Any]:
    """The updates of each stage, and the minutes of all by the run's own clock."""
    stages = {stage.name: Status.read(run / stage.name) for stage in Recipe.load(run).stages}
    done = {name: status.progress for name, status in stages.items() if status}
    updates, seconds = {name: one.updates for name, one in done.items()}, sum(one.seconds for one in done.values())
    return {"settings": run_settings(run), "updates": updates, "minutes": seconds / 60}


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
