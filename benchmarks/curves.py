"""Loss curves, from the JSON logs of `fairseq-train`.

python -m benchmarks.curves record LOG RESULT.json LABEL FLAGS
python -m benchmarks.curves plot PICTURE RESULT.json...
python -m benchmarks.curves table RESULT.json...
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

from benchmarks.recording import write_result
from fairseq_cmpt.support.fairseq_log import read_records


def record(log: str, result: str, label: str, flags: str) -> None:
    records = list(read_records(Path(log).read_bytes().splitlines()))
    curve = {row["num_updates"]: float(row["nll_loss"]) for row in records if "nll_loss" in row}
    valid = [row for row in records if "valid_loss" in row]
    checks = {row["valid_num_updates"]: float(row["valid_nll_loss"]) for row in valid if "valid_nll_loss" in row}
    figures = {name: float(value) for name, value in valid[-1].items() if "accuracy" in name}
    # The median leaves out the stretches that hold a validation.
    figures["updates_per_second"] = median(float(row["ups"]) for row in records if "ups" in row)
    write_result(Path(result), {"label": label, "flags": flags, **figures, "valid_nll": checks, "train_nll": curve})


def table(*results: str) -> None:
    """Valid loss after the last update, and after as long as the fastest run took; nan before a first validation."""
    runs = [json.loads(Path(path).read_bytes()) for path in results]
    updates = min(max(map(int, run["valid_nll"])) for run in runs)
    seconds = updates / max(run["updates_per_second"] for run in runs)
    print(f"| Model | Updates a second | After {updates} updates | After {seconds:.0f} seconds |\n|---|--:|--:|--:|")
    for run in runs:
        speed, curve = run["updates_per_second"], run["valid_nll"]
        by_updates, by_time = np.interp([updates, seconds * speed], [*map(int, curve)], [*curve.values()], left=np.nan)
        print(f"| {run['label']} | {speed:.1f} | {by_updates:.2f} | {by_time:.2f} |")


def plot(picture: str, *results: str) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for result in (json.loads(Path(path).read_bytes()) for path in results):
        axes.plot(list(map(int, result["train_nll"])), list(result["train_nll"].values()), label=result["label"])
    axes.set(xlabel="update", ylabel="training loss, bits a piece")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"record": record, "plot": plot, "table": table}
    commands[sys.argv[1]](*sys.argv[2:])
