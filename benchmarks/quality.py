"""Records a run of `cmpt train` by kind of text, beside the nearest-sentence baseline on the same pairs.

Corpora whose folders share a name up to the first underscore, like l10n_deepin and l10n_ukui, are one kind.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from benchmarks.recording import run_summary, write_result
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.metrics.translation import paired_bootstrap, score_translations
from fairseq_cmpt.pipeline.evaluation import nearest_translations
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import Direction, parse_direction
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
    summary = run_summary(args.run)
    split = summary["settings"]["scored_split"]
    write_result(args.result, summary | {split: score_by_kind(args.run / "data", args.run / split)})


def kind_of_each_line(data: Path, direction: Direction, split: str) -> list[str]:
    texts = read_json(data / REPORT_FILE)["texts"]
    parts = (texts.get("-".join(direction)) or texts["-".join(direction[::-1])])["splits"][split]
    return [corpus.split("_")[0] for corpus, lines in parts for _ in range(lines)]


def rows_by_kind(data: Path, translated: Path) -> Iterator[tuple[Direction, str, list[list[str]]]]:
    """Sources, hypotheses and references. `translated` bears a split's name, and holds files like bo-zh.hyp."""
    for path in sorted(translated.glob("*.hyp")):
        direction, rows = parse_direction(path.stem), defaultdict(list)
        kinds = kind_of_each_line(data, direction, translated.name)
        sides = read_aligned([path.with_suffix(ending) for ending in (".src", ".hyp", ".ref")])
        for kind, *row in zip(kinds, *sides, strict=True):
            rows[kind].append(row)
        yield from ((direction, kind, list(map(list, zip(*of_kind, strict=True)))) for kind, of_kind in rows.items())


def score_by_kind(data: Path, translated: Path) -> dict[str, str]:
    """Each row is printed too."""
    folder, figures = DataFolder(data), {}
    for direction, kinds in groupby(rows_by_kind(data, translated), itemgetter(0)):
        for _, kind, (sources, hypotheses, references) in kinds:
            name, copied = f"{'-'.join(direction)} {kind}", nearest_translations(folder, direction, sources)
            figures[name] = _ROW.format(
                **paired_bootstrap(hypotheses, copied, references, direction[1])["chrf"],
                **score_translations(hypotheses, references, direction[1]),
                **faults(sources, hypotheses, references),
            )
            print(f"{name:<16}{figures[name]}")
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
