"""Chooses the final weights on valid, and scores them."""

import filecmp
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from fairseq.checkpoint_utils import checkpoint_paths

from fairseq_cmpt.corpus.prepare import TEXT_FOLDER
from fairseq_cmpt.metrics.translation import score_in_full, score_translations
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT, whole_ones
from fairseq_cmpt.saved.stored_model import StoredModel, average
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.lines import read_aligned
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

_VALID_LINES = 150


def final_model(checkpoints: Path, data: Path, directions: Sequence[Direction]) -> StoredModel:
    """The average of the last two checkpoints or the best one, whichever has the higher chrF on valid."""
    last, numbered = checkpoints / LAST_CHECKPOINT, checkpoint_paths(checkpoints, pattern=r"checkpoint_\d+_(\d+)\.pt")
    validated = [direction for direction in directions if _files(data, "valid", direction)]
    if not validated or not (checkpoints / BEST_CHECKPOINT).exists():
        return StoredModel.load(last)
    earlier = [path for path in whole_ones(map(Path, numbered)) if not filecmp.cmp(path, last, shallow=False)]
    candidates = {"average of the last two checkpoints": average([last, *earlier[:1]])}
    for best in whole_ones([checkpoints / BEST_CHECKPOINT]):
        candidates["best checkpoint"] = StoredModel.load(best)
    scores = {name: _valid_chrf(model, data, validated) for name, model in candidates.items()}
    chosen = max(scores, key=scores.__getitem__)
    figures = ", ".join(f"{name} {score:.1f}" for name, score in scores.items())
    logger.info("\nvalid chrF: %s; keeping the %s", figures, chosen)
    return candidates[chosen]


def score_split(
    translator: Translator,
    data: Path,
    directions: Sequence[Direction],
    report: dict[str, Any],
    split: str,
    out: Path,
) -> dict[str, Any]:
    """Scores by direction and by corpus. `out` gets the sources, references and output."""
    tested = [direction for direction in directions if _files(data, split, direction)]
    scores: dict[str, Any] = {}
    out.mkdir(exist_ok=True)
    with progress_bar(f"translating the {split} sets", len(tested), "directions") as bar:
        for direction in tested:
            name, target = "-".join(direction), direction[1]
            sources, references = read_aligned(_files(data, split, direction))
            hypotheses = translator.translate(sources, target)
            for ending, lines in (("src", sources), ("ref", references), ("hyp", hypotheses)):
                (out / f"{name}.{ending}").write_text("".join(line + "\n" for line in lines), encoding="utf-8")
            stored = report["texts"].get(name) or report["texts"]["-".join(direction[::-1])]
            scores[name] = score_in_full(hypotheses, references, target) | {
                "by_corpus": [
                    {"corpus": corpus, **score_translations(hypotheses[lines], references[lines], target)}
                    for corpus, lines in _slices(stored["splits"][split])
                ]
            }
            bar.update()
    return scores


def _valid_chrf(model: StoredModel, data: Path, directions: Sequence[Direction]) -> float:
    translator, scores = Translator(model.card, FairseqEngine(model)), []
    for direction in directions:
        sides = read_aligned(_files(data, "valid", direction))
        sources, references = (lines[:: -(-len(lines) // _VALID_LINES)] for lines in sides)
        hypotheses = translator.translate(sources, direction[1], beam=1)
        scores.append(score_translations(hypotheses, references, direction[1])["chrf"])
    return fmean(scores)


def _files(data: Path, split: str, direction: Direction) -> list[Path]:
    """The split's source and reference text, if it has this pair under either of its names."""
    for pair in (direction, direction[::-1]):
        paths = [data / TEXT_FOLDER / f"{split}.{'-'.join(pair)}.{language}" for language in direction]
        if paths[0].exists():
            return paths
    return []


def _slices(parts: list[tuple[str, int]]) -> Iterator[tuple[str, slice]]:
    start = 0
    for corpus, lines in parts:
        yield corpus, slice(start, start + lines)
        start += lines
