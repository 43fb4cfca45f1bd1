"""Fits the estimate of a line's chrF on valid, and measures what it buys."""

from collections.abc import Sequence

import numpy as np

from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.saved.card import Estimator
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.translation.estimates import Features, estimate, line_features

FEWEST_TO_FIT = 50  # lines
_FOLDS, _NEWTON_STEPS = 5, 12
_RIDGE = 1.0  # on standardised features
_LIMITED = ("loss", "source_pieces")  # more of either than valid has marks text of another kind
_USUAL_SHARE, _LEAST_SPREAD = 0.97, 0.2
_LISTED_SHARE, _HIGHEST_LEVEL = 1 / 3, 50.0  # the worst third is listed, except where even those lines are good
_SHARES = (0.1, 0.3, 0.5, 0.7, 1.0)  # of the best lines, for the report


def fitted_estimator(results: Sequence[Result], references: Sequence[str], language: str) -> Estimator | None:
    """None if the model wrote too few of the lines. Its figures come from lines that were left out of the fit."""
    scores = count("chrf", [one.text for one in results], [references], language).by_line()
    written = [row for row, one in enumerate(results) if one.features]
    if len(written) < FEWEST_TO_FIT:
        return None
    lines, chrf = [line_features(results[row]) for row in written], np.array(scores)[written]
    table, folds = np.array([list(line.values()) for line in lines]), np.arange(len(lines)) % _FOLDS
    without = [_regression(table[folds != fold], chrf[folds != fold]) for fold in range(_FOLDS)]
    estimates = np.array([estimate(without[fold], line) for fold, line in zip(folds, lines, strict=True)])
    best_first = np.argsort(-estimates, kind="stable")
    kept = {share: best_first[: round(share * len(lines))] for share in _SHARES}
    return _regression(table, chrf)._replace(
        level=min(round(float(np.quantile(estimates, _LISTED_SHARE)), 1), _HIGHEST_LEVEL),
        correlation=float(np.corrcoef(estimates, chrf)[0, 1]) if min(estimates.std(), chrf.std()) > 1e-6 else 0.0,
        best_lines=[[share, float(estimates[rows].min()), float(chrf[rows].mean())] for share, rows in kept.items()],
    )


def _regression(table: np.ndarray, chrf: np.ndarray) -> Estimator:
    """Fits a logistic curve to chrF, by Newton's method. `table` has a row of features for each line."""
    least, most = np.quantile(table, [0.005, 0.995], axis=0)
    centre, spread = table.mean(0), np.maximum(table.std(0), 1e-3)
    inputs = np.column_stack([(table.clip(least, most) - centre) / spread, np.ones(len(table))])
    ridge, fitted = np.diag([_RIDGE] * len(centre) + [0.01]), np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        guess = (1 + np.tanh(inputs @ fitted / 2)) / 2
        curvature = (inputs.T * guess * (1 - guess)) @ inputs + ridge
        fitted += np.linalg.solve(curvature, inputs.T @ (chrf / 100 - guess) - ridge @ fitted)
    weights = fitted[:-1] / spread
    limits = np.column_stack([np.quantile(table, _USUAL_SHARE, axis=0), np.maximum(spread, _LEAST_SPREAD)]).tolist()
    return Estimator(
        weights=dict(zip(Features._fields, np.column_stack([weights, least, most]).tolist(), strict=True)),
        limits={name: limits[Features._fields.index(name)] for name in _LIMITED},
        bias=float(fitted[-1] - weights @ centre),
    )
