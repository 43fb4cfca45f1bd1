"""Records a run of `cmpt train` for `cmpt compare`, with its baselines and the faults in its translations.

python -m benchmarks.quality RUN RESULT.json [METRICS]
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.recording import run_summary, write_runs
from fairseq_cmpt.cli.arguments import metric_names
from fairseq_cmpt.comparison.reading import read_result, translations_of
from fairseq_cmpt.metrics.faults import faults_of
from fairseq_cmpt.pipeline.finished_run import FinishedRun
from fairseq_cmpt.pipeline.forgetting import FORGETTING_FILE
from fairseq_cmpt.pipeline.run_folder import SCORES_FILE
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import parse_direction


def record(run: Path, result: Path, metrics: str = "chrf,bleu") -> None:
    summary = run_summary(run)
    split, start = summary["settings"]["scored_split"], FinishedRun.load(run).path("init_from")
    if start and (start.parent / "recipe.json").exists():
        summary["pre_training"] = run_summary(start.parent)
    nearest = {
        f"{direction} {part['corpus']}": part["baselines"]["nearest"]["chrf"]
        for direction, scores in read_json(run / split / SCORES_FILE).items()
        for part in scores["by_corpus"]
    }
    figures = summary | {"nearest_chrf": nearest, "faulty_lines": faulty_lines(run, split)}
    if split == "test" and (run / "valid" / SCORES_FILE).exists():
        valid = read_json(run / "valid" / SCORES_FILE)
        figures["valid"] = {name: {key: row[key] for key in ("chrf", "bleu")} for name, row in valid.items()}
    figures["searches"] = ModelCard.load(run / "model").searches
    if (run / FORGETTING_FILE).exists():
        figures["left_out"] = read_json(run / FORGETTING_FILE)["directions"]
    write_runs(result, [read_result(run, split, metric_names(metrics))], figures)


def faulty_lines(run: Path, split: str) -> dict[str, Counter[str]]:
    """By direction."""
    counts = {}
    for direction in read_json(run / split / SCORES_FILE):
        rows, language = zip(*translations_of(run, split, direction), strict=True), parse_direction(direction)[1]
        found = (faults_of(hypothesis, reference, language, source) for source, hypothesis, reference in rows)
        counts[direction] = Counter(fault for of_line in found for fault in of_line)
    return counts


if __name__ == "__main__":
    record(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
