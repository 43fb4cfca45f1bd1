"""Aligns blocks of text, so that the search over clauses can keep to a narrow band.

It needs no lexicon to begin with. Where an original turns to new words or repeats old ones, so does its translation.
"""

from collections.abc import Sequence

import numpy as np

from fairseq_cmpt.corpus.aligning.evidence import Evidence, Words
from fairseq_cmpt.corpus.aligning.habits import Cuts
from fairseq_cmpt.corpus.aligning.lattice import Axis, Band, Lattice, draw, forward, spans_before, word_scores

_GROWTH = 5  # of a block, from one level to the next
_CORRELATION = 0.6  # of the novelty of a block and of its translation
_SHAPES = np.log([[1, 0.02, 0.002], [0.02, 0.8, 0.08], [0.002, 0.08, 0.001]])
_MATCHED = np.full((1, 1), 2.7)  # where nothing else tells, blocks are matched in order


class Guide:
    def __init__(self, evidence: Evidence, rng: np.random.Generator) -> None:
        self._evidence, self._rng = evidence, rng
        self._novelty = list(map(_novelty, evidence.texts))

    def band(self, cuts: Sequence[Cuts], block: np.ndarray, margin: int) -> Band:
        """Returns a band around the likely alignments of blocks. `block` is a block's length on each side."""
        rows, columns = (len(side.places) for side in cuts)
        if min(rows, columns) <= 4 * margin:
            return Band.between(np.zeros(rows, int), np.full(rows, columns - 1))
        beads = np.concatenate([[[0, 0, 0, 0], [rows - 1] * 2 + [columns - 1] * 2], *self.paths(cuts, block, 4)])
        low, high = np.full(rows, columns), np.zeros(rows, int)
        np.minimum.at(low, beads[:, :2], beads[:, 2:])
        np.maximum.at(high, beads[:, :2], beads[:, 2:])
        low, high = np.sort([np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high)], 0)
        low = np.minimum(low - margin, low[(np.arange(rows) - margin).clip(0)])
        high = np.maximum(high + margin, high[(np.arange(rows) + margin).clip(0, rows - 1)])
        return Band.between(low.clip(0), high.clip(0, columns - 1))

    def paths(self, cuts: Sequence[Cuts], block: np.ndarray, count: int) -> list[np.ndarray]:
        """Draws alignments of blocks, as beads that count in `cuts`."""
        marks = [side.every(length) for side, length in zip(cuts, block, strict=True)]
        lattice = self._lattice([side.taken(chosen) for side, chosen in zip(cuts, marks, strict=True)], block)
        totals = forward(lattice)
        paths = (draw(lattice, totals, self._rng) for _ in range(count))
        return [np.c_[marks[0][path[:, :2]], marks[1][path[:, 2:]]] for path in paths]

    def novelty(self, side: int, places: np.ndarray, longest: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns an axis's `traits`, and its share of `matched`: the likelihood ratio of two correlated normals."""
        bounds = self._evidence.texts[side].starts[places][spans_before(len(places), longest)]
        sums = self._novelty[side][bounds]
        traits = (sums[:, :1] - sums) / (bounds[:, :1] - bounds).clip(1)[..., None]
        traits = ((traits - traits[1:].mean(0)) / (traits[1:].std(0) + 0.05)).clip(-2.5, 2.5)
        traits *= (correlation / (1 - correlation**2)) ** 0.5
        return traits, -(correlation * traits**2 / 2 + np.log(1 - correlation**2) / 4).sum(2)

    def _lattice(self, blocks: Sequence[Cuts], block: np.ndarray) -> Lattice:
        band, axes, places = self.band(blocks, _GROWTH * block, 20), [], [side.places for side in blocks]
        for side, own in enumerate((band, band.transposed())):
            traits, matched = self.novelty(side, places[side], 2, _CORRELATION)
            words, blank = word_scores(self._evidence, side, places, own, 2, 0.16), np.zeros_like(matched)
            axes.append(Axis(own, words, blank, matched, blank, np.zeros(len(blank), int), traits))
        return Lattice(axes[0], axes[1], _SHAPES, _MATCHED)


def _novelty(text: Words) -> np.ndarray:
    """Returns running sums of how far each word is from its last use and from its next, against its usual distance."""
    order, count = np.argsort(text.ids, kind="stable"), len(text.ids)
    gaps = np.where(np.diff(text.ids[order]) == 0, np.diff(order), count)
    distances = np.full((count, 2), float(count))
    distances[order[1:], 0] = distances[order[:-1], 1] = gaps
    return np.r_[[[0, 0]], np.log(distances * np.bincount(text.ids)[text.ids, None] / count).cumsum(0)]
