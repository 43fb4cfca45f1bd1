"""Results of `experiments/method.sh`, and their tables in Markdown.

python -m benchmarks.method record RUN RESULT.json
python -m benchmarks.method ablation|table2 RESULT.json...
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.quality import rows_by_kind
from benchmarks.recording import run_summary, write_result
from fairseq_cmpt.metrics.translation import score_in_full

_TABLE_2 = {f"bleu_{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)} | {
    "meteor": "NLTK's METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
_STUDENTS_T = {2: 12.706, 3: 4.303}  # of a 95% interval, by the number of seeds


def record(run: Path, result: Path) -> None:
    figures = {}
    for direction, kind, (_, hypotheses, references) in rows_by_kind(run / "data", run / "test"):
        scores = score_in_full(hypotheses, references, direction[1])
        figures[f"{'-'.join(direction)} {kind}"] = {name: scores[name] for name in ("chrf", *_TABLE_2)}
    summary = run_summary(run)
    if start := summary["settings"]["init_from_path"]:
        summary["pre_training"] = run_summary((run / start).resolve().parent)
    write_result(result, summary | {"test": figures})


def ablation(*results: Path) -> None:
    """chrF. Over several seeds, the mean and half its 95% interval."""
    by_variant = defaultdict(list)
    for path in results:
        by_variant[path.stem.split("_")[2]].append(json.loads(path.read_bytes()))
    texts = list(json.loads(results[0].read_bytes())["test"])
    _print_header("Variant", "Updates", "Minutes", *texts)
    for variant, runs in by_variant.items():
        updates, minutes = fmean(sum(run["updates"].values()) for run in runs), fmean(run["minutes"] for run in runs)
        cells = (_mean([run["test"][text]["chrf"] for run in runs]) for text in texts)
        _print_row(variant, f"{updates:,.0f}", f"{minutes:.1f}", *cells)


def table2(*results: Path) -> None:
    """Each cell is CMPT's, then the plain Transformer's."""
    by_text = defaultdict(list)
    for path in sorted(results):
        for text, scores in json.loads(path.read_bytes())["test"].items():
            by_text[text].append(scores)
    _print_header("Text", *_TABLE_2.values())
    for text, models in by_text.items():
        _print_row(text, *(" / ".join(f"{scores[name]:.3f}" for scores in models) for name in _TABLE_2))


def _mean(values: list[float]) -> str:
    if len(values) == 1:
        return f"{values[0]:.1f}"
    return f"{fmean(values):.1f} ± {_STUDENTS_T[len(values)] * stdev(values) / len(values) ** 0.5:.1f}"


def _print_header(*names: str) -> None:
    _print_row(*names)
    print("|---" * len(names) + "|")


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"record": record, "ablation": ablation, "table2": table2}
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
