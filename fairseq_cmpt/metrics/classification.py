"""Accuracy, per-class F1, and the paired interval of a difference in accuracy. All are 0-100."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, pvariance
from typing import Any


def score_labels(predicted: Sequence[str], gold: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    right = [ours for ours, theirs in zip(predicted, gold, strict=True) if ours == theirs]
    f1 = {label: 200 * right.count(label) / max(predicted.count(label) + gold.count(label), 1) for label in labels}
    return {"accuracy": 100 * len(right) / len(gold), "f1": f1, "pairs": len(gold)}


def paired_difference(ours: Sequence[float], baseline: Sequence[float]) -> dict[str, float]:
    """From how right each system is on each example, 0 to 1: the gain, and half of its 95% interval.

    The interval is the normal one, and covers the draw of the test set, not that of the training seed.
    """
    gains = [mine - theirs for mine, theirs in zip(ours, baseline, strict=True)]
    error = sqrt(pvariance(gains) / max(len(gains) - 1, 1))
    return {"gain": 100 * fmean(gains), "interval": 100 * NormalDist().inv_cdf(0.975) * error}
