"""Significance tests: an interval over seeds and sentences, and sacreBLEU's paired bootstrap."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import pi, sqrt, tan
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
from sacrebleu.significance import estimate_ci

from fairseq_cmpt.metrics.counts import Counts

FEWEST_LINES = 20  # the fewest test lines for which an interval is trusted
BLOCKS = 200
_RESAMPLES = 1000
_HELD_DRAWS, _LINES_AT_ONCE = 1 << 24, 2048


@dataclass(frozen=True)
class Measure:
    """One run's score on one test set, with what a jackknife needs. Line n is in block n % BLOCKS."""

    score: float
    lines: int
    shifts: np.ndarray  # [BLOCKS]: how far the score moves when each block is left out

    @classmethod
    def of(cls, counts: Counts) -> "Measure":
        rows, score, shifts = counts.rows, counts.score(), np.zeros(BLOCKS, np.float32)
        total = rows.sum(0)
        for block in range(min(len(rows), BLOCKS)):
            shifts[block] = counts.formula((total - rows[block::BLOCKS].sum(0)).tolist()) - score
        return cls(score, len(rows), shifts)

    @classmethod
    def mean(cls, measures: Sequence["Measure"]) -> "Measure":
        """Averages over test sets. bo-zh and zh-bo have the same sentences in the same blocks, so those count once."""
        shifts = np.mean([one.shifts for one in measures], axis=0)
        return cls(fmean(one.score for one in measures), sum(one.lines for one in measures), shifts)


class Difference(NamedTuple):
    gain: float
    interval: float  # half the width of the 95% interval
    counts_seeds: bool  # False with one seed a side, where the interval is of the sentences alone

    @property
    def is_clear(self) -> bool:
        return self.counts_seeds and abs(self.gain) > self.interval


def difference(ours: Sequence[Measure], baseline: Sequence[Measure]) -> Difference:
    """Returns the difference of two systems' mean scores, with its 95% interval. Each has a measure for each seed.

    The seeds give Welch's interval, and the sentences that of a paired jackknife. The two add in squares, less the
    variance that both include: a seed's luck on single sentences. A side with one seed is taken to be as noisy as the
    other.
    """
    sides = ours, baseline
    gain = fmean(one.score for one in ours) - fmean(one.score for one in baseline)
    shifts = [np.array([one.shifts for one in side], np.float64) for side in sides]
    of_sentences = float(np.square(shifts[0].mean(0) - shifts[1].mean(0)).sum())
    sentences_t = students_t(max(min(ours[0].lines, BLOCKS) - 1, 1))
    if not (seeded := [place for place, side in enumerate(sides) if len(side) > 1]):
        return Difference(gain, sentences_t * sqrt(of_sentences), counts_seeds=False)

    of_seeds, of_both, uncertainty = 0.0, 0.0, 0.0
    for place in seeded:
        seeds = len(sides[place])
        weight = 1 / seeds + (len(seeded) == 1)
        own = weight * variance(one.score for one in sides[place])
        of_seeds, uncertainty = of_seeds + own, uncertainty + own**2 / (seeds - 1)
        of_both += weight * float(shifts[place].var(0, ddof=1).sum())
    by_seeds = students_t(of_seeds**2 / uncertainty) ** 2 * of_seeds if uncertainty else 0
    squared = max(by_seeds, sentences_t**2 * of_both) + sentences_t**2 * max(of_sentences - of_both, 0)
    return Difference(gain, sqrt(squared), counts_seeds=True)


def students_t(freedom: float) -> float:
    """Returns Student's two-sided 95% point. With t = sqrt(n) * tan(a), the density of a is cos(a) ** (n - 1)."""
    edges = np.linspace(0, pi / 2, 2001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return sqrt(freedom) * tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def paired_bootstrap(ours: dict[str, Counts], baseline: dict[str, Counts]) -> dict[str, dict[str, float]]:
    """For each of the baseline's metrics: both scores, half of each 95% interval, and the p-value."""
    resampled = iter(_resampled_scores([side[metric] for metric in baseline for side in (ours, baseline)]))
    results = {}
    for metric, our_scores, their_scores in zip(baseline, resampled, resampled, strict=True):
        score, their_score = ours[metric].score(), baseline[metric].score()
        gaps = np.abs(our_scores - their_scores)
        wider = int((gaps - gaps.mean() > abs(score - their_score)).sum())
        results[metric] = {
            "score": score,
            "interval": float(estimate_ci(our_scores)[1]),
            "baseline": their_score,
            "baseline_interval": float(estimate_ci(their_scores)[1]),
            # sacreBLEU counts the resamples that differ by more than the systems do, so it calls a tie significant.
            "p_value": 1.0 if score == their_score else (wider + 1) / (_RESAMPLES + 1),
        }
    return results


def _resampled_scores(counts: Sequence[Counts]) -> list[np.ndarray]:
    seed, lines = os.environ.get("SACREBLEU_SEED", "12345"), len(counts[0].rows)
    random = np.random.default_rng(None if seed.lower() == "none" else int(seed))
    sums = [np.zeros((_RESAMPLES, one.rows.shape[1])) for one in counts]
    at_once = max(_HELD_DRAWS // lines, 1)
    for first in range(0, _RESAMPLES, at_once):
        times_drawn = np.empty((min(at_once, _RESAMPLES - first), lines), np.uint8)
        for resample in times_drawn:
            resample[:] = np.bincount(random.integers(lines, size=lines), minlength=lines)
        for start in range(0, lines, _LINES_AT_ONCE):
            weights = times_drawn[:, start : start + _LINES_AT_ONCE].astype(float)
            for one, total in zip(counts, sums, strict=True):
                total[first : first + at_once] += weights @ one.rows[start : start + _LINES_AT_ONCE].astype(float)
    return [np.array(list(map(one.formula, total.tolist()))) for one, total in zip(counts, sums, strict=True)]
