"""Loss curves, from the JSON logs of `fairseq-train`.

python -m benchmarks.curves record LOG RESULT.json LABEL FLAGS
python -m benchmarks.curves plot PICTURE RESULT.json...
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.recording import write_result
from fairseq_cmpt.support.fairseq_log import read_records


def record(log: str, result: str, label: str, flags: str) -> None:
    records = list(read_records(Path(log).read_bytes().splitlines()))
    curve = {row["num_updates"]: float(row["nll_loss"]) for row in records if "nll_loss" in row}
    valid = [row for row in records if "valid_loss" in row][-1]
    figures = {"valid_nll": float(valid["valid_nll_loss"])} if "valid_nll_loss" in valid else {}
    figures |= {name: float(value) for name, value in valid.items() if "accuracy" in name}
    write_result(Path(result), {"label": label, "flags": flags, **figures, "train_nll": curve})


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
    (record if sys.argv[1] == "record" else plot)(*sys.argv[2:])
