"""sacreBLEU's paired bootstrap, with its own draws. It holds a few resamples at a time, and sacreBLEU all of them."""

import os
from collections.abc import Sequence

import numpy as np
from sacrebleu.significance import estimate_ci

from fairseq_cmpt.metrics.counts import Counts

_RESAMPLES = 1000
_HELD_DRAWS, _LINES_AT_ONCE = 1 << 24, 2048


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
