"""Draws alignments at random, each as often as it is likely: a forward pass over a band, and then walks back."""

from typing import NamedTuple

import numpy as np

from fairseq_cmpt.corpus.aligning.evidence import Evidence, Votes, Words, add_votes, compiled

_GAP_OPENING = -7.0  # of a long stretch with no partner, such as a preface
_NEGLIGIBLE = 12.0


class Band(NamedTuple):
    """The cells to search. Row i has the columns from `low[i]` to `high[i]`, and column j is cell `base[i] + j`."""

    low: np.ndarray
    high: np.ndarray
    base: np.ndarray

    @classmethod
    def between(cls, low: np.ndarray, high: np.ndarray) -> "Band":
        return cls(low, high, np.cumsum(high - low + 1) - high - 1)

    def transposed(self) -> "Band":
        columns = np.arange(self.high[-1] + 1)
        return Band.between(np.searchsorted(self.high, columns), np.searchsorted(self.low, columns, "right") - 1)


class Axis(NamedTuple):
    """One side of the lattice. Entry [i, a] is about the `a` segments that end at cut `i`."""

    band: Band
    words: np.ndarray  # [cell, a - 1]: how well they explain the other side's words, summed along the row
    sizes: np.ndarray  # the root of their length
    matched: np.ndarray  # their score as a side of a bead
    skipped: np.ndarray  # their score if they have no partner
    breaks: np.ndarray  # each cut's kind
    traits: np.ndarray  # a vector, whose product with the other side's adds to a bead's score


class Lattice(NamedTuple):
    first: Axis
    second: Axis
    shapes: np.ndarray  # the log-probability of a bead, by its segments on each side
    ends: np.ndarray  # the score of a bead's end, by the kind of break on each side
    spread: float = 1.0  # of the difference in size
    gap_step: float = 0.0  # the score of each segment of a long gap


def spans_before(count: int, longest: int) -> np.ndarray:
    """[i, a]: the cut that is `a` before cut `i`."""
    return (np.arange(count)[:, None] - np.arange(longest + 1)).clip(0)


def word_scores(
    evidence: Evidence, side: int, places: list[np.ndarray], band: Band, longest: int, weight: float
) -> np.ndarray:
    """Returns an axis's `words`. `places` has each side's cuts."""
    given, written = evidence.texts[side], evidence.texts[1 - side]
    rows, columns = given.starts[places[side]], written.starts[places[1 - side]]
    scores = np.zeros((band.base[-1] + band.high[-1] + 1, longest), np.float32)
    _score_words(scores, band, evidence.votes[side], evidence.folds[side][places[side]], given, rows, written, columns)
    scores *= weight
    return scores


@compiled(fastmath=True)
def _score_words(
    scores: np.ndarray,
    band: Band,
    votes: Votes,
    folds: np.ndarray,
    given: Words,
    rows: np.ndarray,
    written: Words,
    columns: np.ndarray,
) -> None:
    longest = scores.shape[1]
    sums = np.zeros((votes.trust.shape[1], longest))  # the votes of the last segments, in a ring
    product, share = np.ones(longest), np.ones(longest)
    for i in range(1, len(rows)):
        slot, trust, total = i % longest, votes.trust[folds[i - 1]], np.zeros(longest)
        if i > longest:
            old = i - longest - 1
            add_votes(votes, given.ids[rows[old] : rows[old + 1]], folds[old], -1, sums[:, slot])
        add_votes(votes, given.ids[rows[i - 1] : rows[i]], folds[i - 1], 1, sums[:, slot])
        for a in range(longest):
            share[a] = 1 / max(rows[i] - rows[max(i - a - 1, 0)], 1)
        for j in range(band.low[i] + 1, band.high[i] + 1):
            for place in range(columns[j - 1], columns[j]):
                word, summed = written.ids[place], 0.0
                for a in range(longest if trust[word] else 0):
                    summed += sums[word, slot - a]
                    product[a] *= 1 + trust[word] * (written.weights[place] * summed * share[a] - 1)
                if place + 1 == columns[j] or (place - columns[j - 1]) % 32 == 31:  # before the product overflows
                    for a in range(longest):
                        total[a], product[a] = total[a] + np.log(product[a]), 1
            for a in range(longest):
                scores[band.base[i] + j, a] = total[a]


@compiled(fastmath={"contract", "arcp"})
def forward(lattice: Lattice) -> np.ndarray:
    """Returns the summed likelihood of all ways to each cell: of any kind, and within a long gap on either side."""
    low, high, base = lattice.first.band
    totals = np.full((base[-1] + high[-1] + 1, 3), -np.inf)
    ways, totals[0, 0] = np.empty(lattice.shapes.shape), 0
    for i in range(len(low)):
        for j in range(max(low[i], i == 0), high[i] + 1):
            cell, above = base[i] + j, base[i - 1] + j
            if i and j <= high[i - 1]:
                totals[cell, 1] = _sum(totals[above, 1], totals[above, 0] + _GAP_OPENING) + lattice.gap_step
            if j > low[i]:
                totals[cell, 2] = _sum(totals[cell - 1, 2], totals[cell - 1, 0] + _GAP_OPENING) + lattice.gap_step
            best, total = _arrivals(lattice, totals, i, j, ways), 0.0
            for way in ways.flat:
                if way > best - _NEGLIGIBLE:
                    total += np.exp(way - best)
            totals[cell, 0] = best + np.log(total)
    return totals


@compiled()
def draw(lattice: Lattice, totals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the beads of one alignment, in order. Segments with no partner have beads too, but not in a long gap."""
    low, high, base = lattice.first.band
    i, j, ways = len(low) - 1, high[-1], np.empty(lattice.shapes.shape)
    beads, place = np.empty((i + j, 4), np.int64), i + j
    while i or j:
        _arrivals(lattice, totals, i, j, ways)
        left, chosen, total = rng.random(), 0, totals[base[i] + j, 0]
        for way, score in enumerate(ways.flat):
            if left > 0 and score > total - _NEGLIGIBLE:
                left, chosen = left - np.exp(score - total), way
        a, b = divmod(chosen, len(ways))
        if a or b:
            place -= 1
            beads[place] = i - a, i, j - b, j
            i, j = i - a, j - b
            continue
        side, is_in_gap = 1 if rng.random() < np.exp(totals[base[i] + j, 1] - ways[0, 0]) else 2, True
        while is_in_gap:
            inside = totals[base[i] + j, side] - lattice.gap_step
            i, j = i - (side == 1), j - (side == 2)
            is_in_gap = rng.random() < np.exp(totals[base[i] + j, side] - inside)
    return beads[place:].copy()


@compiled(inline="always")
def _sum(one: float, other: float) -> float:
    return np.logaddexp(one, other) if abs(one - other) < _NEGLIGIBLE else max(one, other)


@compiled(inline="always")
def _arrivals(lattice: Lattice, totals: np.ndarray, i: int, j: int, ways: np.ndarray) -> float:
    """Scores each way into a cell, by the shape of its last bead, and returns the best. Shape [0, 0] is a long gap."""
    first, second, shapes, ends, spread, _ = lattice
    low, _, base = first.band
    cell, mirrored = base[i] + j, second.band.base[j] + i
    ways[:] = -np.inf
    best = ways[0, 0] = _sum(totals[cell, 1], totals[cell, 2])
    for a in range(min(len(ways), i - second.band.low[j] + 1)):
        for b in range(a == 0, min(len(ways), j - low[i] + 1)):
            score = totals[base[i - a] + j - b, 0] + shapes[a, b]
            if a and b:
                difference = (first.sizes[i, a] - second.sizes[j, b]) / spread
                score -= 2 * np.sqrt(1 + difference**2)  # a hyperbolic distribution, as loose translations are common
                score += first.matched[i, a] + second.matched[j, b] + ends[first.breaks[i], second.breaks[j]]
                score += first.words[cell, a - 1] - first.words[cell - b, a - 1]
                score += second.words[mirrored, b - 1] - second.words[mirrored - a, b - 1]
                for trait in range(first.traits.shape[2]):
                    score += first.traits[i, a, trait] * second.traits[j, b, trait]
            else:
                score += first.skipped[i, a] + second.skipped[j, b]
            ways[a, b], best = score, max(best, score)
    return best
