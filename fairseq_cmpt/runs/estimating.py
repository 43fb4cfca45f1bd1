"""Fits the estimate of a line's chrF on valid, and measures what it buys."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.saved.card import Estimator
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.translation.estimates import Features, Judge, estimate
from fairseq_cmpt.translation.search import Decode

FEWEST_TO_FIT, MOST_TO_FIT = 50, 1000  # lines
_FOLDS, _NEWTON_STEPS = 5, 12
_RIDGE = 0.5  # on standardised features
_LEAST_PROBABILITY = 0.02  # of an entry of the lexicon
_FEWEST_PAIRS = 3  # that hold both pieces of an entry
_MOST_COUNTED_PAIRS = 100_000
_LISTED_SHARE = 1 / 3  # the worst lines are listed for review
_LEVELS = (10.0, 50.0)  # but every line under the first, and none over the second
_SHARES = (0.1, 0.3, 0.5, 0.7, 1.0)  # of the best lines, for the report


def shareable_lexicon(data: DataFolder, directions: Sequence[Direction]) -> dict[str, str]:
    """The reverse lexicons of the directions into one language, as an `Estimator` stores them."""
    percents = defaultdict[int, dict[int, int]](dict)
    for direction in directions:
        for target, source, probability in _common_entries(data, direction) if data.has("train", direction) else ():
            percents[target][source] = max(percents[target].get(source, 0), round(100 * probability))
    return {
        str(target): " ".join(f"{source} {percent}" for source, percent in sorted(sources.items()))
        for target, sources in sorted(percents.items())
    }


def _common_entries(data: DataFolder, direction: Direction) -> Iterator[tuple[int, int, float]]:
    """Yields the entries that several different pairs hold. A rare piece's others would spell out its one sentence."""
    waiting, lexicon = defaultdict[int, dict[int, float]](dict), data.lexicon(direction[::-1])
    is_likely = lexicon.probabilities >= _LEAST_PROBABILITY
    for target, source, probability in zip(*(column[is_likely].tolist() for column in lexicon), strict=True):
        waiting[target][source] = probability
    counts, seen = Counter[tuple[int, int]](), set[int]()
    sides = (side.evenly_spaced(_MOST_COUNTED_PAIRS) for side in data.parallel("train", direction) if side)
    for sources, targets in zip(*(map(frozenset, side) for side in sides), strict=True):
        if hash(sources) in seen or hash(targets) in seen:
            continue
        seen |= {hash(sources), hash(targets)}
        for target in targets:
            for source in waiting[target].keys() & sources:
                counts[target, source] += 1
                if counts[target, source] == _FEWEST_PAIRS:
                    yield target, source, waiting[target].pop(source)


def fitted_estimator(
    results: Sequence[Result], references: Sequence[str], language: str, lexicon: dict[str, str], decode: Decode
) -> Estimator | None:
    """None if the model wrote too few of the lines. Its figures come from lines that were left out of the fit."""
    scores = count("chrf", [one.text for one in results], [references], language).by_line()
    written = [row for row, one in enumerate(results) if one.searched]
    if len(written) < FEWEST_TO_FIT:
        return None
    judge = Judge(Estimator({}, lexicon), decode)
    lines, chrf = [judge.features(results[row]) for row in written], np.array(scores)[written]
    table, folds = np.array(lines), np.arange(len(lines)) % _FOLDS
    without = [_regression(table[folds != fold], chrf[folds != fold]) for fold in range(_FOLDS)]
    estimates = np.array([estimate(without[fold], line) for fold, line in zip(folds, lines, strict=True)])
    best_first = np.argsort(-estimates, kind="stable")
    kept = {share: best_first[: round(share * len(lines))] for share in _SHARES}
    return _regression(table, chrf)._replace(
        lexicon=lexicon,
        level=round(float(np.quantile(estimates, _LISTED_SHARE).clip(*_LEVELS)), 1),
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
    return Estimator(
        weights=dict(zip(Features._fields, np.column_stack([weights, least, most]).tolist(), strict=True)),
        lexicon={},
        bias=float(fitted[-1] - weights @ centre),
    )
