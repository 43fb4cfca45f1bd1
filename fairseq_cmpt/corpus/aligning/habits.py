"""How a translation follows its original: in length, in the shapes of its beads, and in where they end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.corpus.aligning.clauses import Break, Clause
from fairseq_cmpt.corpus.aligning.lattice import spans_before

LONGEST = 6  # a bead's most clauses on one side
_ENDS_A_BEAD = np.array([0.1, 0.3, 0.5, 0.5, 0.8, 0.95])  # a first guess, for each `Break`
_GUESSED_BEADS = 60  # the weight of the first guesses


class Cuts(NamedTuple):
    """The places at which one side may be cut."""

    places: np.ndarray  # in clauses
    lengths: np.ndarray  # of all the text before each
    breaks: np.ndarray

    @classmethod
    def of(cls, clauses: Sequence[Clause]) -> "Cuts":
        lengths, breaks = [0, *(len(one.text) for one in clauses)], [Break.PARAGRAPH, *(one.end for one in clauses)]
        return cls(np.arange(len(breaks)), np.cumsum(lengths), np.array(breaks))

    def taken(self, chosen: np.ndarray | slice) -> "Cuts":
        return Cuts(*(values[chosen] for values in self))

    def every(self, length: float) -> np.ndarray:
        """Returns the cuts that make blocks of about this length."""
        wanted = np.r_[np.arange(self.lengths[0], self.lengths[-1], length), self.lengths[-1]]
        return np.unique(np.searchsorted(self.lengths, wanted))

    def sizes(self) -> np.ndarray:
        """[cut, a]: the root of the length of the `a` clauses before it. Roots vary alike, be they long or short."""
        return np.sqrt(self.lengths[:, None] - self.lengths[spans_before(len(self.places), LONGEST)])


def paired(beads: np.ndarray) -> np.ndarray:
    return beads[(beads[:, 0] < beads[:, 1]) & (beads[:, 2] < beads[:, 3])]


class Habits:
    """Starts from guesses, which include the `ratio` of lengths, and is fitted to `beads`."""

    def __init__(self, cuts: Sequence[Cuts], ratio: float, beads: np.ndarray) -> None:
        pairs = paired(beads).reshape(-1, 2, 2)
        first, second = (np.diff(side.lengths[pairs[:, number]])[:, 0] for number, side in enumerate(cuts))
        usual = [_shares(np.full(len(Break), 1.0), side.breaks[1:], 1) for side in cuts]
        typical = cuts[0].lengths[-1] / (len(cuts[0].places) * usual[0] @ _ENDS_A_BEAD)  # the length of a bead
        self.ratio = (second.sum() + 3 * typical * ratio) / (first.sum() + 3 * typical)
        differences = np.abs(np.sqrt(first) - np.sqrt(second / self.ratio)).sum() / 0.73
        self.spread = (differences + _GUESSED_BEADS * 0.12 * typical**0.5) / (len(pairs) + _GUESSED_BEADS)

        shapes = np.outer(*(np.r_[0.1, (1 - shares @ _ENDS_A_BEAD) ** np.arange(LONGEST)] for shares in usual))
        self.shapes = np.log(_shares(shapes, np.diff(beads)[:, 0] * len(shapes) + np.diff(beads)[:, 2]))
        last = cuts[0].breaks[pairs[:, 0, 1]] * len(Break) + cuts[1].breaks[pairs[:, 1, 1]]
        ends = _shares(np.outer(*(shares * _ENDS_A_BEAD for shares in usual)), last) / np.outer(*usual)
        self.ends = np.log(ends / (0.28 * self.spread))  # the divisor makes a density of the lattice's length score

        self._sides = []
        for number, (side, shares) in enumerate(zip(cuts, usual, strict=True)):
            starts, stops = (np.bincount(places, minlength=len(side.places) + 1) for places in pairs[:, number].T)
            inner = side.breaks[(np.roll(starts, 1) - stops).cumsum()[:-1] > 0]
            lone = beads.reshape(-1, 2, 2)[beads[:, 2 - 2 * number] == beads[:, 3 - 2 * number], number]
            inside = np.log(_shares(shares * (1 - _ENDS_A_BEAD), inner) / shares)
            beside_gaps = np.log(_shares(shares * _ENDS_A_BEAD, side.breaks[lone].ravel()) / shares)
            sizes = side.sizes()[1:] / self.ratio ** (number / 2)
            self._sides.append((inside, beside_gaps, sizes.mean(0), np.maximum(sizes.std(0), 1.5 * self.spread)))

    def of_spans(self, side: int, cuts: Cuts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns an axis's `sizes`, `matched` and `skipped`. It says more if two unusual lengths agree."""
        inside, beside_gaps, mean, deviation = self._sides[side]
        sizes, starts = cuts.sizes() / self.ratio ** (side / 2), spans_before(len(cuts.places), LONGEST)
        rarity = np.minimum(((sizes - mean) / deviation) ** 2, 9) / 2 + np.log(2.5 * deviation)
        inner, edges = inside[cuts.breaks].cumsum(), beside_gaps[cuts.breaks]
        skipped = edges[:, None] + edges[starts] - beside_gaps[Break.SENTENCE]
        skipped[:, 0] = 0
        return sizes, rarity / 2 + np.roll(inner, 1)[:, None] - inner[starts], skipped


def _shares(guess: np.ndarray, seen: np.ndarray, weight: float = _GUESSED_BEADS) -> np.ndarray:
    """Returns the smoothed share of each value that was seen, which is a flat index into `guess`."""
    counts = np.bincount(seen, minlength=guess.size).reshape(guess.shape) + weight * guess / guess.sum()
    return counts / counts.sum()
