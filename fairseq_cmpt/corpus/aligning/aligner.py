"""Aligns documents: first with no lexicon, and then in rounds with one that is learnt from them all."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.corpus.aligning.choosing import Match, choose_matches
from fairseq_cmpt.corpus.aligning.clauses import Break, Clause
from fairseq_cmpt.corpus.aligning.evidence import Evidence
from fairseq_cmpt.corpus.aligning.guide import Guide
from fairseq_cmpt.corpus.aligning.habits import LONGEST, Cuts, Habits, paired
from fairseq_cmpt.corpus.aligning.lattice import Axis, Lattice, draw, forward, word_scores
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.text.indexed import evenly_spaced_rows


class _Round(NamedTuple):
    clauses: int = 3000  # of the first side, to learn from; a longer text is sampled
    links: int = 2_000_000  # between words, to learn from
    folds: int = 5  # at most
    margin: int = 12  # of the band, in clauses
    gap_step: float = 0.0
    correlation: float = 0.25  # of novelty. A good lexicon has counted most of it.
    word_weight: float = 0.32  # of each direction. Words are not independent, so both together count for less than one.


class _Fit(NamedTuple):
    likelihood: float  # of all alignments together, before a round
    evidence: float  # of the words of each bead, after it
    beads: np.ndarray


_EARLY = _Round(margin=30, gap_step=-0.2, correlation=0.5)  # with cheap gaps, there might be nothing to learn from
_FINAL = _Round(clauses=30_000, links=12_000_000, folds=10, word_weight=0.42)
_LATE = [_Round(), _Round(word_weight=0.42), _Round(clauses=8000, links=3_000_000, word_weight=0.42), _FINAL]
_MOST_EARLY_ROUNDS = 10
_ENOUGH = 2.0  # evidence for each bead. Early rounds go on until there is more, and it has stopped growing.
# Either side may have much that the other lacks, which misleads the ratio of their lengths. If both have, it takes a
# wide band to find where they run in step. So these stretches of the ratio, and margins, are tried until one fits.
_STARTS = [*((1.35**power, _EARLY.margin) for power in (0, 1, -1)), (1.0, 250)]
_STARTS += [(1.35**power, _EARLY.margin) for power in (2, -2, 3, -3, 4, -4)]
_STRIP, _BLOCK = 400, 5  # in clauses
_DRAWS = 50
# Of a bead's evidence, for a short gap. With a lexicon, a neighbour on the same topic can pass for a translation.
_GAP_BONUS = 0.2
_NO_BEADS = np.empty((0, 4), np.int64)


def match_clauses(
    documents: Sequence[Sequence[Sequence[Clause]]], known: Iterable[Row] = (), are_sentences: bool = False
) -> list[list[Match]]:
    """Returns the sure pairs of each two documents, in order. `known` has translations of words or sentences."""
    aligner, matches = _Aligner(documents, known), []
    aligner.learn()
    with progress_bar("aligning", len(documents), "documents") as bar:
        for whole in aligner.wholes:
            paths = list(map(paired, aligner.draw(whole, _DRAWS, _FINAL)[0]))
            breaks = [np.maximum(side.breaks, Break.SENTENCE * are_sentences) for side in aligner.within(whole)]
            matches.append(choose_matches(paths, breaks))
            bar.update()
    return matches


class _Aligner:
    """Holds all the documents of a side as one text. A region of the two texts has a bead's four numbers."""

    def __init__(self, documents: Sequence[Sequence[Sequence[Clause]]], known: Iterable[Row]) -> None:
        sizes = np.array([list(map(len, sides)) for sides in documents])
        self.wholes = np.stack([sizes.cumsum(0) - sizes, sizes.cumsum(0)], 2).reshape(-1, 4)
        sides = [[clause for of_document in documents for clause in of_document[side]] for side in range(2)]
        self._cuts = list(map(Cuts.of, sides))
        self._characters = [side.lengths for side in self._cuts]
        self._rng, self._gap_bonus = np.random.default_rng(0), 0.0
        self._evidence = Evidence([(clause.text for clause in side) for side in sides], known)
        self._guide = Guide(self._evidence, self._rng)

    def learn(self) -> None:
        likelihoods = {}
        for start in _STARTS:
            fit = self._start(*start)
            likelihoods[start] = fit.likelihood
            if fit.evidence > _ENOUGH and fit.likelihood == max(likelihoods.values()):
                break
        else:
            fit = self._start(*max(likelihoods, key=likelihoods.__getitem__))
        strips = self._strips()
        for _ in range(_MOST_EARLY_ROUNDS):
            last, fit = fit, self._learn(strips, _EARLY)
            if _ENOUGH < fit.evidence < 1.15 * last.evidence:
                break
        strips = self._strips()
        for settings in _LATE:
            fit = self._learn(strips, settings)
            self._fit_lengths(fit.beads)
            self._gap_bonus = np.clip(_GAP_BONUS * fit.evidence, 0, 1)

    def draw(self, region: np.ndarray, count: int, settings: _Round) -> tuple[list[np.ndarray], float]:
        """Returns alignments of a region, whose beads count from its start, and the likelihood of all together."""
        cuts, habits, axes = self.within(region), self._habits, []
        band, places = self._guide.band(cuts, self._block(), settings.margin), [side.places for side in cuts]
        for side, own in enumerate((band, band.transposed())):
            words = word_scores(self._evidence, side, places, own, LONGEST, settings.word_weight)
            sizes, matched, skipped = habits.of_spans(side, cuts[side])
            traits, alone = self._guide.novelty(side, places[side], LONGEST, settings.correlation)
            axes.append(
                Axis(own, words, sizes, matched + alone, skipped + self._gap_bonus / 2, cuts[side].breaks, traits)
            )
        lattice = Lattice(axes[0], axes[1], habits.shapes, habits.ends, habits.spread, settings.gap_step)
        totals = forward(lattice)
        return [draw(lattice, totals, self._rng).astype(np.int32) for _ in range(count)], totals[-1, 0]

    def within(self, region: np.ndarray) -> list[Cuts]:
        return [side.taken(slice(a, b + 1)) for side, (a, b) in zip(self._cuts, region.reshape(2, 2), strict=True)]

    def _start(self, stretch: float, margin: int) -> _Fit:
        """Forgets what was learnt, and makes a first round, as if a translation were so much longer than it seems."""
        self._evidence.learn(_NO_BEADS, 1)
        self._habits = Habits(self._cuts, stretch * self._cuts[1].lengths[-1] / self._cuts[0].lengths[-1], _NO_BEADS)
        fit = self._learn(self._strips(), _EARLY._replace(margin=margin))
        # With no lexicon, too many beads are wrong to learn more than the ratio from.
        self._habits = Habits(self._cuts, self._habits.ratio, _NO_BEADS)
        return fit

    def _learn(self, strips: Sequence[np.ndarray], settings: _Round) -> _Fit:
        """Draws an alignment and learns from it, which is stochastic EM."""
        count = -(-len(strips) * settings.clauses // sum(strip[1] - strip[0] for strip in strips))
        chosen = [strips[place] for place in evenly_spaced_rows(len(strips), count)]
        paths, likelihoods = zip(*(self.draw(strip, 1, settings) for strip in chosen), strict=True)
        beads = np.concatenate([path + strip[[0, 0, 2, 2]] for (path,), strip in zip(paths, chosen, strict=True)])
        self._habits = Habits(self._cuts, self._habits.ratio, beads)
        self._evidence.learn(pairs := paired(beads), settings.links, settings.folds)
        scores = self._evidence.scores(pairs[: _EARLY.clauses])
        return _Fit(sum(likelihoods), scores.sum() / max(len(scores), 1), beads)

    def _fit_lengths(self, beads: np.ndarray) -> None:
        """Some words have long translations, and some have none. So each side's lengths meet the other's halfway."""
        pairs, ratio = paired(beads), self._habits.ratio
        first, second = (np.diff(sums[pairs[:, 2 * n : 2 * n + 2]])[:, 0] for n, sums in enumerate(self._characters))
        for side, lacking in enumerate((second / ratio - first, first * ratio - second)):
            lengths = np.diff(self._characters[side])
            lengths = np.maximum(lengths + self._evidence.predict(side, pairs, lacking / 2), lengths / 3)
            self._cuts[side] = self._cuts[side]._replace(lengths=np.r_[0, lengths.cumsum()])
        self._habits = Habits(self._cuts, ratio, beads)

    def _strips(self) -> list[np.ndarray]:
        """Cuts long documents into strips that seem to match, so that a sample of them can be learnt from."""
        strips = []
        for whole in self.wholes:
            is_long = whole[1] - whole[0] > _EARLY.clauses
            path = paired(self._guide.paths(self.within(whole), 2 * self._block(), 1)[0]) if is_long else _NO_BEADS
            parts = np.split(path + whole[[0, 0, 2, 2]], np.flatnonzero(np.diff(path[:, 0] // _STRIP)) + 1)
            strips += [np.r_[one[0, 0], one[-1, 1], one[0, 2], one[-1, 3]] for one in parts if len(one)] or [whole]
        return strips

    def _block(self) -> np.ndarray:
        """Returns the length of the guide's smallest blocks, on each side."""
        return _BLOCK * self._cuts[0].lengths[-1] / self._cuts[0].places[-1] * np.array([1, self._habits.ratio])
