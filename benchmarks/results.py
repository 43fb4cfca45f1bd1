"""The one kind of result file: an experiment's figures, and all that says how they came about."""

import json
import os
import platform
import subprocess
from dataclasses import asdict, dataclass
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks.bench import ROOT, Bench, Figures, Measurement


@dataclass(frozen=True)
class Result:
    date: str
    machine: dict[str, Any]
    commit: str | None  # None outside a clone
    code: str | None  # `Bench.code`; None if the code is older than the scoreboard
    text: str | None  # `Bench.text`, likewise
    settings: dict[str, Any]
    defaults: dict[str, Any]
    commands: list[str]
    figures: Figures

    @classmethod
    def measured(cls, measurement: Measurement, bench: Bench) -> "Result":
        # These come first, since the clone may change during a long run.
        commit, code, text = _commit(), bench.code, bench.text(measurement)
        figures = measurement.measure(bench)
        machine, settings = _machine(measurement.device), measurement.settings()
        return cls(str(date.today()), machine, commit, code, text, settings, bench.defaults, bench.commands, figures)

    @classmethod
    def read(cls, path: Path) -> "Result | None":
        return cls(**json.loads(path.read_bytes())) if path.exists() else None

    def write(self, path: Path) -> None:
        content = json.loads(json.dumps(asdict(self)), parse_float=lambda number: float(f"{float(number):.6g}"))
        replace_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")

    def is_current(self, measurement: Measurement, bench: Bench) -> bool:
        if (self.code, self.settings) != (bench.code, measurement.settings()):
            return False
        return self.text == bench.text(measurement)

    @property
    def machine_name(self) -> str:
        return self.machine["gpu"] or self.machine["cpu"] + (" with bf16" if self.machine["bf16"] else ", no bf16")


def replace_text(path: Path, text: str) -> None:
    """Whole or not at all, so that the scoreboard can be stopped at any time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8", newline="\n")
    partial.replace(path)


def _commit() -> str | None:
    if not (ROOT / ".git").exists():
        return None
    return (
        subprocess.run(
            ["git", "-C", ROOT, "rev-parse", "--short", "HEAD"], capture_output=True, text=True
        ).stdout.strip()
        or None
    )


def _machine(device: str) -> dict[str, Any]:
    import torch

    cpu = torch.cpu.get_capabilities()
    return {
        "cpu": cpu.get("cpu_name", platform.machine()),
        "cores": os.cpu_count(),
        "gpu": None if device == "cpu" else torch.cuda.get_device_name(),
        "bf16": any(present for name, present in cpu.items() if name.endswith("bf16")),
        "python": platform.python_version(),
        "torch": metadata.version("torch"),
    }
