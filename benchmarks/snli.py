"""Results of `cmpt nli train` on SNLI.

python -m benchmarks.snli sentences TRAIN_FILE
python -m benchmarks.snli record RUN TEST_FILE RESULT.json
python -m benchmarks.snli table RESULT.json...
"""

import json
import sys
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.recording import write_result
from fairseq_cmpt.nli.metrics import paired_difference
from fairseq_cmpt.nli.pairs import LABELS, PairFormat, read_labelled_pairs
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.lines import read_lines


def sentences(train: str) -> None:
    """Each once, for `cmpt annotate`."""
    pairs, _ = read_labelled_pairs(Path(train), PairFormat())
    print(*dict.fromkeys(text for pair in pairs for text in (pair.premise, pair.hypothesis)), sep="\n")


def record(run: str, test: str, result: str) -> None:
    """With a bit for each test pair, so that runs on different days can be paired."""
    pairs, _ = read_labelled_pairs(Path(test), PairFormat())
    right = [label == pair.label for label, pair in zip(read_lines(Path(run, "test.labels")), pairs, strict=True)]
    settings, scores = (read_json(Path(run, f"{name}.json")) for name in ("settings", "scores"))
    write_result(
        Path(result), {"settings": settings, **scores, "right": b64encode(np.packbits(right).tobytes()).decode()}
    )


def table(*results: str) -> None:
    """Means over seeds, in Markdown."""
    by_objectives = defaultdict(list)
    for result in (json.loads(Path(path).read_bytes()) for path in results):
        name, system = "+".join(result["settings"]["objectives"]) or "none", result["settings"].get("system")
        by_objectives[f"{name}, in {system}" if system else name].append(result)
    print("| Pre-training | Accuracy by seed |", *(f"F1 {label} |" for label in LABELS), "Over none |")
    print("|---" * (3 + len(LABELS)) + "|")
    for name, runs in by_objectives.items():
        accuracies = ", ".join(f"{run['test']['accuracy']:.1f}" for run in runs)
        f1 = (f"{fmean(run['test']['f1'][label] for run in runs):.1f} |" for label in LABELS)
        gain = paired_difference(_rightness(runs), _rightness(by_objectives["none"]))
        print(f"| {name} | {accuracies} |", *f1, "{gain:+.1f} ± {interval:.1f} |".format(**gain))


def _rightness(runs: list[dict[str, Any]]) -> list[float]:
    bits = [np.unpackbits(np.frombuffer(b64decode(run["right"]), np.uint8), count=run["test"]["pairs"]) for run in runs]
    return np.mean(bits, axis=0).tolist()


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"sentences": sentences, "record": record, "table": table}
    commands[sys.argv[1]](*sys.argv[2:])
