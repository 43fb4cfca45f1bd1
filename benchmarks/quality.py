"""Records a run of `cmpt train` by kind of text, beside the nearest-sentence baseline on the same pairs.

Corpora whose folders share a name up to the first underscore, like l10n_deepin and l10n_ukui, are one kind.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.nearest import NearestSentence
from benchmarks.results import run_settings, write_result
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.metrics.translation import paired_bootstrap, score_translations
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.text.lines import read_aligned

_ROW = (
    "{lines} lines: chrF {score:.1f} ± {interval:.1f}, BLEU {bleu:.1f}, wrong script {wrong_script:.1f}%; "
    "nearest sentence: chrF {baseline:.1f} ± {baseline_interval:.1f}, p {p_value:.3f}"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    settings, plan = run_settings(args.run), read_json(args.run / "plan.json")
    split, figures = settings["scored_split"], {}
    for name, scores in read_json(args.run / split / "scores.json").items():
        for kind, row in by_kind(args.run, split, name, scores["by_corpus"]).items():
            figures[f"{name} {kind}"] = row
            print(f"{name} {kind:<10}{row}")
    write_result(args.result, {"settings": settings, "updates": plan, split: figures})


def by_kind(run: Path, split: str, name: str, parts: list[dict[str, Any]]) -> dict[str, str]:
    direction, data = parse_direction(name), DataFolder(run / "data")
    pairs = (list(map(data.vocabulary.decode, side or ())) for side in data.parallel("train", direction))
    nearest, rows = NearestSentence(*pairs), defaultdict(list)
    kinds = [part["corpus"].split("_")[0] for part in parts for _ in range(part["lines"])]
    sides = read_aligned([run / split / f"{name}.{ending}" for ending in ("src", "hyp", "ref")])
    for kind, source, hypothesis, reference in zip(kinds, *sides, strict=True):
        rows[kind].append((hypothesis, nearest.translate(source), reference))

    figures = {}
    for kind, of_kind in rows.items():
        hypotheses, copied, references = map(list, zip(*of_kind, strict=True))
        compared = paired_bootstrap(hypotheses, copied, references, direction[1])["chrf"]
        figures[kind] = _ROW.format(**compared, **score_translations(hypotheses, references, direction[1]))
    return figures


if __name__ == "__main__":
    main()
