"""Records a run of `experiments/snli.sh` for `cmpt compare`.

python -m benchmarks.snli RUN RESULT.json
"""

import sys
from pathlib import Path

from benchmarks.recording import write_runs
from fairseq_cmpt.comparison.reading import read_result
from fairseq_cmpt.support.storage import read_json


def record(run: Path, result: Path) -> None:
    settings, scores = (read_json(run / f"{name}.json") for name in ("settings", "scores"))
    write_runs(result, [read_result(run, "test")], {"settings": settings, **scores})


if __name__ == "__main__":
    record(*map(Path, sys.argv[1:]))
