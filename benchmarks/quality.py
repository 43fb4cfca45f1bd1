"""Records a run of `cmpt train` by kind of text, beside the nearest-sentence baseline on the same pairs.

Corpora whose folders share a name up to the first underscore, like l10n_deepin and l10n_ukui, are one kind.
"""

import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from benchmarks.nearest import NearestSentence
from benchmarks.results import run_settings, training_minutes, write_result
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.metrics.translation import paired_bootstrap, score_translations
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.text.lines import read_aligned

_LITERAL = re.compile(r"[%$][0-9A-Za-z]+|[0-9]+|[A-Z][A-Za-z]+")  # placeholders, numbers and Latin names
_LOOP = re.compile(r"(.{2,}?)\1\1")
_ROW = (
    "{lines} lines: chrF {score:.1f} ± {interval:.1f}, BLEU {bleu:.1f}, wrong script {wrong_script:.1f}%, "
    "loops {loops:.1f}%, literals kept {kept} of {literals}; "
    "nearest sentence: chrF {baseline:.1f} ± {baseline_interval:.1f}, p {p_value:.3f}"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    settings, plan = run_settings(args.run), read_json(args.run / "plan.json")
    split = settings["scored_split"]
    figures = score_by_kind(args.run / "data", args.run / split)
    minutes = sum(training_minutes(args.run / stage / "train.log") for stage in plan)
    write_result(args.result, {"settings": settings, "updates": plan, "minutes": minutes, split: figures})


def score_by_kind(data: Path, translated: Path) -> dict[str, str]:
    """`translated` bears a split's name, and holds files like bo-zh.src, .hyp and .ref. Each row is printed too."""
    folder, texts, figures = DataFolder(data), read_json(data / REPORT_FILE)["texts"], {}
    for path in sorted(translated.glob("*.hyp")):
        direction, rows = parse_direction(path.stem), defaultdict(list)
        pairs = (list(map(folder.vocabulary.decode, side or ())) for side in folder.parallel("train", direction))
        nearest = NearestSentence(*pairs)
        parts = (texts.get(path.stem) or texts["-".join(direction[::-1])])["splits"][translated.name]
        kinds = [corpus.split("_")[0] for corpus, lines in parts for _ in range(lines)]
        sides = read_aligned([path.with_suffix(ending) for ending in (".src", ".hyp", ".ref")])
        for kind, source, hypothesis, reference in zip(kinds, *sides, strict=True):
            rows[kind].append((source, hypothesis, nearest.translate(source), reference))
        for kind, of_kind in rows.items():
            sources, hypotheses, copied, references = map(list, zip(*of_kind, strict=True))
            row = figures[f"{path.stem} {kind}"] = _ROW.format(
                **paired_bootstrap(hypotheses, copied, references, direction[1])["chrf"],
                **score_translations(hypotheses, references, direction[1]),
                **faults(sources, hypotheses, references),
            )
            print(f"{path.stem} {kind:<10}{row}")
    return figures


def faults(sources: list[str], hypotheses: list[str], references: list[str]) -> dict[str, Any]:
    """A literal counts where the reference keeps it too, and a loop where the reference has none."""
    literals = kept = loops = 0
    for lines in zip(sources, hypotheses, references, strict=True):
        given, written, wanted = (Counter(_LITERAL.findall(line)) for line in lines)
        literals += (given & wanted).total()
        kept += (given & wanted & written).total()
        loops += bool(_LOOP.search(lines[1]) and not _LOOP.search(lines[2]))
    return {"literals": literals, "kept": kept, "loops": 100 * loops / len(sources)}


if __name__ == "__main__":
    main()
