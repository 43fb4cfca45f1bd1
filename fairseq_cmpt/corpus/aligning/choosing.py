"""Chooses the pairs to keep, from many alignments that were drawn at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.corpus.aligning.clauses import Break

SURE = 0.7  # the least score of a pair that is kept
_MOST_JOINED = 8
_STEP_GAIN = 0.1  # so that more text is better than less
_PAIR_COST = 0.3  # so that a doubtful cut is left out, and its two pairs become one
_WEAK_END_COST = 0.36  # so that a pair ends inside a sentence only if the rest of the sentence is lost anyway


class Match(NamedTuple):
    first: range  # of its document's clauses
    second: range
    score: float  # the share of draws in which just this text has just that partner


def choose_matches(paths: Sequence[np.ndarray], breaks: Sequence[np.ndarray]) -> list[Match]:
    """Returns the series of sure pairs that has the most right ones. Each path has the beads with two sides."""
    width = np.int64(len(breaks[1]))
    starts, ends = ([path[:, end] * width + path[:, 2 + end] for path in paths] for end in range(2))
    points, counts = np.unique(np.concatenate(list(map(np.union1d, starts, ends))), return_counts=True)
    points = points[counts >= SURE * len(paths)]
    # In each draw, the unbroken run of beads that starts or ends at each point.
    begun, ended = np.full((len(paths), len(points)), -1, np.int32), np.full((len(paths), len(points)), -2, np.int32)
    for draw, (start, end) in enumerate(zip(starts, ends, strict=True)):
        runs = np.cumsum(start != np.roll(end, 1))
        begun[draw, np.isin(points, start)] = runs[np.isin(start, points)]
        ended[draw, np.isin(points, end)] = runs[np.isin(end, points)]
    scores = np.zeros((len(points), _MOST_JOINED + 1))
    for size in range(1, _MOST_JOINED + 1):
        scores[size:, size] = (begun[:, :-size] == ended[:, size:]).mean(0)

    rows, columns = np.divmod(points, width)
    weaker, stronger = np.sort([breaks[0][rows], breaks[1][columns]], 0)
    is_weak = (weaker == Break.COMMA) | (weaker == Break.COLON) & (stronger < Break.SENTENCE)
    costs = (_PAIR_COST / 2 + _WEAK_END_COST * is_weak).tolist()
    best = [(0.0, 0)]  # up to each point: the value, and the size of the last pair, or 0
    for end, own in enumerate(scores[1:].tolist(), 1):
        sure = (size for size, score in enumerate(own) if score >= SURE)
        values = [(best[end - n][0] + own[n] + _STEP_GAIN * n - costs[end] - costs[end - n], n) for n in sure]
        best.append(max([(best[-1][0], 0), *values]))
    matches, end = [], len(best) - 1
    while end:
        if size := best[end][1]:
            first, second = (range(side[end - size], side[end]) for side in (rows, columns))
            matches.append(Match(first, second, float(scores[end, size])))
        end -= max(size, 1)
    return matches[::-1]
