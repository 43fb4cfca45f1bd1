"""Accuracy, per-class F1, and the paired interval of a difference in accuracy. All are 0-100."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, pvariance
from typing import Any

import numpy as np

from fairseq_cmpt.metrics.counts import Counts, ratio


def count_labels(predicted: Sequence[str], gold: Sequence[str], labels: Sequence[str]) -> dict[str, Counts]:
    """Returns the counts of "accuracy", and of "f1_LABEL" for each label, with a row for each example."""
    pairs = np.array(list(zip(predicted, gold, strict=True)))
    counts = {"accuracy": Counts.of_mean(100.0 * (pairs[:, 0] == pairs[:, 1]))}
    for label in labels:
        has_label = pairs == label
        counts[f"f1_{label}"] = Counts(np.column_stack([200 * has_label.all(1), has_label.sum(1)]), ratio)
    return counts


def score_labels(predicted: Sequence[str], gold: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    counts = count_labels(predicted, gold, labels)
    f1 = {label: counts[f"f1_{label}"].score() for label in labels}
    return {"accuracy": counts["accuracy"].score(), "f1": f1, "pairs": len(gold)}


def paired_difference(ours: Sequence[float], baseline: Sequence[float]) -> dict[str, float]:
    """Returns the gain in accuracy, and half of its 95% interval, from each example's score of 0 to 1.

    The interval is the normal one, and covers the draw of the test set, not that of the training seed.
    """
    gains = [mine - theirs for mine, theirs in zip(ours, baseline, strict=True)]
    error = sqrt(pvariance(gains) / max(len(gains) - 1, 1))
    return {"gain": 100 * fmean(gains), "interval": 100 * NormalDist().inv_cdf(0.975) * error}
