"""Finds the training sentences that are worded like the valid set."""

import numpy as np

from fairseq_cmpt.text.indexed import Sentences

_FEWEST_REFERENCES, _SAMPLE = 100, 5000
# Within the domain, 9 targets in 10 are more like valid than its least typical tenth is.
_UNUSUAL_REFERENCES, _MOST_ALIKE = 0.1, 0.4
_ALIKE_SHARE = 0.2
_SMOOTHING, _NEUTRAL_PIECES = 1 / 3, 4  # so that one piece, or a short sentence, shows little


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
