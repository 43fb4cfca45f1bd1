"""Records the scores and the updates of a run of `cmpt train`, of this release or of release 1."""

import argparse
import json
from pathlib import Path

from benchmarks.recording import run_settings, run_summary, write_result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    if (plan := args.run / "plan.json").exists():
        summary = {"settings": run_settings(args.run), "updates": _without_format(plan)}
    else:
        summary = run_summary(args.run)
    scores = {split: _scores(args.run / split) for split in ("valid", "test") if (args.run / split).exists()}
    valid = scores["valid"]
    mean = sum(row["lines"] * row["chrf"] for row in valid.values()) / sum(row["lines"] for row in valid.values())
    write_result(args.result, summary | scores | {"chrf_weighted_by_lines": mean})
    print(args.result.stem, *(f"{name} {row['chrf']:.1f}" for name, row in valid.items()), f"all {mean:.1f}")


def _scores(folder: Path) -> dict[str, dict[str, float]]:
    rows = _without_format(folder / "scores.json")
    return {name: {key: row[key] for key in ("lines", "chrf", "bleu")} for name, row in rows.items()}


def _without_format(path: Path) -> dict:
    return {name: value for name, value in json.loads(path.read_bytes()).items() if name != "format"}


if __name__ == "__main__":
    main()
