"""Finds the rows of a corpus that do not translate each other, and the stretches in which a file is out of step."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, starmap
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.corpus.aligning.evidence import Evidence
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.text.indexed import evenly_spaced_rows
from fairseq_cmpt.text.punctuation import PLAIN_SIGNS

_LINKS = 2_000_000, 16_000_000  # a second round is only for a corpus with many wrong rows
_SAMPLED_ROWS, _NEGLIGIBLE = 6000, 0.003  # the share of wrong rows in a sample that counts as clean
_FITTED_ROWS, _STEPS = 10_000, 32
_SHARPENING = 1.15  # of each row's odds in EM, or it would drift towards calling every row a little right
_SURE = 0.8  # the chance that a row is wrong, at which it is dropped
_MOST_SCATTERED = 0.35  # the share of wrong rows, outside slips
_SLIP_LEAD = 20  # by so many rows must a stretch's evidence outweigh that against it
_CLEARLY_BETTER = 0.5  # than a row's own partner. In a sorted list, mere noise can favour one distance.
_SLIP_ROWS, _MOST_SHIFT = 120, 50  # the first rows of a stretch are tried with partners this far away
_ENDINGS = (".", "...", ":", "?", "!")


class Mismatches(NamedTuple):
    is_wrong: np.ndarray  # for each row
    slips: list[range]  # all their rows are wrong


def find_mismatches(rows: Sequence[Row], sizes: Iterable[int]) -> Mismatches:
    """Judges each row by a lexicon that is learnt from the others. `sizes` has each file's number of rows.

    Most corpora are clean, so a large one is judged whole only if a sample of it is not.
    """
    files = _ranges(sizes)
    if (step := len(rows) // _SAMPLED_ROWS) > 1:
        # The runs count from each file's end, since a slip seldom mends itself.
        sample = [[rows[row] for row in file if (file.stop - 1 - row) // _SLIP_ROWS % step == 0] for file in files]
        found = _judged([*chain(*sample)], _ranges(map(len, sample)), _LINKS[:1])
        if not found.slips and found.is_wrong.mean() < _NEGLIGIBLE:
            return Mismatches(np.zeros(len(rows), bool), [])
    return _judged(rows, files, _LINKS)


def _ranges(sizes: Iterable[int]) -> list[range]:
    return list(starmap(range, pairwise(accumulate(sizes, initial=0))))


def _judged(rows: Sequence[Row], files: Sequence[range], rounds: Sequence[int]) -> Mismatches:
    judge, places, is_wrong = _Judge(rows), np.arange(len(rows)), np.zeros(len(rows), bool)
    for links in rounds:
        judge.evidence.learn(_beads(places, places)[~is_wrong], links)
        wins = _margins(judge.shifted(places, 1))[0] >= 0
        slips = [slip for file in files for one in _losing_stretches(wins, file) if (slip := judge.slip_in(one, file))]
        in_step = np.delete(places, [row for slip in slips for row in slip])
        is_wrong[:] = True
        if len(in_step) < _SLIP_ROWS:
            is_wrong[in_step] = False
            break
        is_wrong[in_step] = judge.chances_of_wrong(in_step) > _SURE
        if is_wrong.mean() < 0.02:
            break
    return Mismatches(is_wrong, slips)


class _Judge:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.evidence = Evidence(list(zip(*rows, strict=True)), nearby_share=0)
        sizes = np.sqrt([list(map(len, row)) for row in rows])
        self._sizes = sizes / sizes.mean(0)
        self._signs = np.array([list(map(_signs, row)) for row in rows], np.int8)

    def shifted(self, rows: np.ndarray, reach: int) -> np.ndarray:
        """[shift + reach, row]: how well the row suits the partner of the row that is so far on."""
        partners = ((rows + shift).clip(0, len(self._sizes) - 1) for shift in range(-reach, reach + 1))
        return np.array(
            [self.evidence.scores(_beads(rows, one)) - 15 * self._difference(rows, one) for one in partners]
        )

    def slip_in(self, stretch: range, file: range) -> range | None:
        """Returns the stretch with an exact start, if its rows have partners at one distance. Loose ones have none."""
        rows = np.arange(
            max(stretch.start - _SLIP_ROWS // 2, file.start), min(stretch.start + _SLIP_ROWS, stretch.stop)
        )
        scores = self.shifted(rows, _MOST_SHIFT)
        is_partner = (_margins(scores) > 0) & (scores[1:-1] > scores[_MOST_SHIFT] + _CLEARLY_BETTER)
        leads = np.where(is_partner, 1, -1).cumsum(1)
        leads = (leads - np.minimum.accumulate(leads, 1).clip(None, 0)).max(1)
        if leads.max() < _SLIP_LEAD:
            return None
        scores = scores.clip(-2)  # the first row may have lost its partner, and then suits neither
        gains = (scores[leads.argmax() + 1] - scores[_MOST_SHIFT]).clip(-4, 4) + 1
        return range(rows[np.r_[0, gains.cumsum()[:-1]].argmin()], stretch.stop)

    def chances_of_wrong(self, rows: np.ndarray) -> np.ndarray:
        """Learns what tells these rows from the same text paired at random, and applies that."""
        chosen, real = evenly_spaced_rows(len(rows), _FITTED_ROWS), self._features(rows, rows)
        folds = self.evidence.folds[0][sample := rows[chosen]]  # a false partner must be as unseen as the true one
        strangers = sample[np.lexsort((np.random.default_rng(0).random(len(sample)), folds))]
        weights, share = _fit(real[chosen], self._features(sample[np.argsort(folds, kind="stable")], strangers))
        return _logistic(np.log(share / (1 - share)) - real @ weights)

    def _difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.abs(self._sizes[first, 0] - self._sizes[second, 1]).clip(0, 0.7)

    def _features(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[row, feature]. The second is the evidence of all the words, which counts differently in a short row."""
        parts = self.evidence.for_and_against(_beads(first, second))
        words, size = parts.sum(0) / 8, (self._sizes[first, 0] + self._sizes[second, 1]) / 2
        by_size = [np.log(size) ** power * term for power in (0, 1) for term in (np.ones(len(size)), np.arcsinh(words))]
        others = [np.log(size) ** 2, np.arcsinh(words / size**2), self._difference(first, second)]
        signs = self._signs[first, 0].T, self._signs[second, 1].T
        return np.array(
            [*by_size, *others, *np.arcsinh(parts / 3), *np.abs(np.subtract(*signs)), *np.minimum(*signs)]
        ).T


def _signs(text: str) -> list[int]:
    """How a text ends, and whether it has commas and quotes. A short row has little else to be judged by."""
    text = text.translate(PLAIN_SIGNS).rstrip()
    return [*map(text.endswith, _ENDINGS), min(text.count(","), 2), '"' in text]


def _beads(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.c_[first, first + 1, second, second + 1]


def _fit(real: np.ndarray, unrelated: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the weights of a log-likelihood ratio between right and wrong rows, and the share of wrong ones.

    It is logistic regression, by EM and Newton's method: a real row counts as right as far as it seems to be.
    """
    features, labels = np.r_[real, unrelated], np.r_[np.ones(len(real)), np.zeros(len(unrelated))]
    weights, ridge = np.zeros(real.shape[1]), 0.1 * np.eye(real.shape[1])
    # Any share under the true one fits nearly as well, so it starts from too many wrong rows.
    is_right = (real[:, 1] >= np.quantile(unrelated[:, 1], 0.9)).clip(0.001, None)
    for number in range(_STEPS):
        share = float(np.clip(1 - is_right.mean(), 0.001, _MOST_SCATTERED))
        if number > _STEPS // 3:
            is_right = _logistic(_SHARPENING * (real @ weights + np.log((1 - share) / share)))
        counts = np.r_[is_right, np.full(len(unrelated), is_right.sum() / len(unrelated))]
        chances = _logistic(features @ weights)
        curvature = (features.T * counts * chances * (1 - chances)) @ features + ridge
        step = np.linalg.solve(curvature, features.T @ (counts * (labels - chances)) - ridge @ weights)
        weights += step / max(np.linalg.norm(step) / 2, 1)  # a full step overshoots where the two kinds barely overlap
    return weights, share


def _logistic(scores: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(scores / 2)) / 2


def _margins(scores: np.ndarray) -> np.ndarray:
    """How much better each shift suits a row than the one before and the one after."""
    return scores[1:-1] - np.maximum(scores[:-2], scores[2:])


def _losing_stretches(wins: np.ndarray, file: range) -> Iterator[range]:
    """Yields the stretches in which most rows would rather have a neighbour's partner."""
    start, end, lead, best = file.start, 0, 0, 0
    for row, is_win in zip(file, wins[file.start : file.stop].tolist(), strict=True):
        lead += -1 if is_win else 1
        if lead > best:
            end, best = row + 1, lead
        if lead <= max(best - _SLIP_LEAD, 0) or row == file[-1]:
            if best >= _SLIP_LEAD:
                yield range(start, end)
            start, lead, best = row + 1, 0, 0
