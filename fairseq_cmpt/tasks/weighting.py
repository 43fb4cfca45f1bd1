"""Which parts of the training text count for more: an update's corrections, and the text that is like valid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import inf

import numpy as np
from fairseq.dataclass import FairseqDataclass

from fairseq_cmpt.corpus.data_folder import EARLIER_CORRECTIONS, NEW_CORRECTIONS, CorpusSizes, DataFolder
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.batches.pairs import Bitext
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.likeness import most_like_valid

_LEAST_WEIGHT, _MOST_WEIGHT = 1.5, 4  # of a corpus; shown more often, a small one is learnt by heart
_CORRECTIONS = NEW_CORRECTIONS, EARLIER_CORRECTIONS
_VALID_SLACK = 20  # lines, so that a few in valid decide nothing


@dataclass
class WeightingConfig(FairseqDataclass):
    follow_valid: bool = flag(False, "show the corpora that valid is from, or else the pairs like it, more often")
    correction_weight: float = flag(1.0, "show each of an update's new corrections this many times as often")
    earlier_correction_weight: float = flag(1.0, "the same for those of earlier updates")
    correction_speedup: float = flag(1.0, "a piece that only the new corrections have learns this much faster")


def weighted_parts(text: Bitext, folder: DataFolder, cfg: WeightingConfig) -> Iterator[Bitext]:
    """Yields a training text in parts, each with its weight. Corrections are learnt with no word swapped."""
    for name, (source, target) in folder.training_parts(text.languages).items():
        part = replace(text, source=source, target=target)
        if name:
            yield replace(part, words=None, weight=_weight(name, cfg))
        else:
            yield from _following_valid(part, folder) if cfg.follow_valid else [part]


def _following_valid(text: Bitext, folder: DataFolder) -> Iterator[Bitext]:
    trained = [one for one in folder.corpus_sizes("train", text.languages) if one[0] not in _CORRECTIONS]
    if sum(size for _, size in trained) != len(text.source):  # fairseq-preprocess has replaced the text
        trained = [("", len(text.source))]
    weights, start = corpus_weights(trained, folder.corpus_sizes("valid", text.languages)), 0
    parts: list[tuple[slice | np.ndarray, float]] = []
    for weight, corpora in groupby(trained, lambda corpus: weights[corpus[0]]):
        parts.append((slice(start, start := start + sum(size for _, size in corpora)), weight))
    if len(parts) == 1 and folder.has("valid", text.languages):
        _, references = folder.parallel("valid", text.languages)
        if references and (is_alike := most_like_valid(text.target, references, len(folder.tokenizer))).any():
            parts = [(~is_alike, 1), (is_alike, _MOST_WEIGHT)]
    for rows, weight in parts:
        yield replace(text, source=text.source.part(rows), target=text.target.part(rows), weight=weight)


def corpus_weights(trained: CorpusSizes, valid: CorpusSizes) -> dict[str, float]:
    """Returns each corpus's share of valid over its share of training, where that is clearly above 1, and else 1."""
    in_training, in_valid = (sum((Counter({name: size}) for name, size in one), Counter()) for one in (trained, valid))
    weights = {}
    for name, size in in_training.items():
        expected = in_valid.total() * size / in_training.total()
        ratio = (in_valid[name] + _VALID_SLACK) / (expected + _VALID_SLACK)
        weights[name] = min(ratio, _MOST_WEIGHT) if ratio >= _LEAST_WEIGHT else 1
    return weights


def piece_speedups(folder: DataFolder, directions: Sequence[Direction], cfg: WeightingConfig) -> np.ndarray:
    """Returns each piece's learning-rate factor, which grows with the new corrections' share of its showings.

    The other text hardly uses such a piece, so its embedding can change much while nothing is forgotten.
    """
    if not 1 <= cfg.correction_speedup < inf:
        raise UserError("--correction-speedup must be 1 or more")
    in_new, in_all = np.zeros((2, len(folder.tokenizer)))
    for direction in directions:
        for name, sides in folder.training_parts(direction).items():
            showings = _weight(name, cfg) * sum(side.piece_counts(len(in_all)) for side in sides)
            in_all += showings
            in_new += showings * (name == NEW_CORRECTIONS)
    return 1 + (cfg.correction_speedup - 1) * in_new / in_all.clip(1e-9)


def _weight(part: str, cfg: WeightingConfig) -> float:
    weight = {NEW_CORRECTIONS: cfg.correction_weight, EARLIER_CORRECTIONS: cfg.earlier_correction_weight}.get(part, 1)
    if not 0 <= weight < inf:
        raise UserError("--correction-weight and --earlier-correction-weight must be 0 or more")
    return weight
