"""For `experiments/snli.sh`.

python -m benchmarks.snli sentences TRAIN_FILE
python -m benchmarks.snli record RUN RESULT.json
"""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.recording import write_runs
from fairseq_cmpt.comparison.reading import read_result
from fairseq_cmpt.nli.pairs import PairFormat, read_labelled_pairs
from fairseq_cmpt.support.storage import read_json


def sentences(train: Path) -> None:
    """Each once, for `cmpt annotate`."""
    pairs, _ = read_labelled_pairs(train, PairFormat())
    print(*dict.fromkeys(text for pair in pairs for text in (pair.premise, pair.hypothesis)), sep="\n")


def record(run: Path, result: Path) -> None:
    settings, scores = (read_json(run / f"{name}.json") for name in ("settings", "scores"))
    write_runs(result, [read_result(run, "test")], {"settings": settings, **scores})


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"sentences": sentences, "record": record}
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
