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
from fairseq_cmpt.text.indexed import Sentences
from fairseq_cmpt.text.languages import Direction

_LEAST_WEIGHT, _MOST_WEIGHT = 1.5, 4  # of a corpus; shown more often, a small one is learnt by heart
_CORRECTIONS = NEW_CORRECTIONS, EARLIER_CORRECTIONS
_VALID_SLACK = 20  # lines, so that a few in valid decide nothing
_FEWEST_REFERENCES, _SAMPLE = 100, 5000
# Within the domain, 9 targets in 10 are more like valid than its least typical tenth is.
_UNUSUAL_REFERENCES, _MOST_ALIKE = 0.1, 0.4
_ALIKE_SHARE = 0.2
_SMOOTHING, _NEUTRAL_PIECES = 1 / 3, 4  # so that one piece, or a short sentence, shows little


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


def most_like_valid(targets: Sentences, references: Sentences, pieces: int) -> np.ndarray:
    """Marks the fifth of the targets that are worded most like valid's references. Marks none if most are like them.

    One half of valid is judged by the other, so that the names and topics of one document do not count as a style.
    """
    if len(references) < _FEWEST_REFERENCES:
        return np.zeros(len(targets), bool)
    usual, sample = targets.piece_counts(pieces), targets.evenly_spaced(_SAMPLE)
    halves = list(map(references.part, np.array_split(np.arange(len(references)), 2)))
    for known, other in (halves, halves[::-1]):
        least = np.quantile(_likeness(other, known, usual), _UNUSUAL_REFERENCES)
        if (_likeness(sample, known, usual) >= least).mean() > _MOST_ALIKE:
            return np.zeros(len(targets), bool)
    likeness = _likeness(targets, references, usual)
    return likeness > np.quantile(likeness, 1 - _ALIKE_SHARE)


def _likeness(text: Sentences, model: Sentences, usual: np.ndarray) -> np.ndarray:
    """Returns each sentence's mean log odds that its pieces are from `model`, against the `usual` piece counts.

    This is Moore and Lewis's (2010) measure, on single pieces.
    """
    counts, shares = model.piece_counts(len(usual)), (usual + 0.5) / (usual + 0.5).sum()
    odds = _SMOOTHING + (1 - _SMOOTHING) * counts / max(counts.sum(), 1) / shares
    return text.sums(np.log(odds)) / (text.lengths + _NEUTRAL_PIECES)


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
