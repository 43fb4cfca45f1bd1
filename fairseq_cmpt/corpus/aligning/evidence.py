"""What the words of two texts say about whether they translate each other."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.text.indexed import Sentences, evenly_spaced_rows
from fairseq_cmpt.text.lexicon import learn_lexicon
from fairseq_cmpt.text.spellings import fold
from fairseq_cmpt.text.words import words_of

_STEM_LETTERS = 5
_ACCENT_OR_AFFIX = re.compile("[\u0300-\u036f'’]|(?<=.)འ[ིོམང]$")
_SIGN = re.compile("[?？؟!！(（%％]")
_NEARBY = 200  # the words on each side that show the topic
_LONGEST = 100_000  # links in one pair, above which it teaches too little for its cost
_RARE = 1  # a word that was seen this often has half a vote
_CLASSES = 24  # of words that are trusted alike: by the logarithm of their count, and by being known beforehand


class Words(NamedTuple):
    ids: np.ndarray
    starts: np.ndarray  # of each segment, and then the end
    weights: np.ndarray  # lower for a word that is common nearby, as any neighbour would explain it

    def within(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word in these spans of segments: the number of its span, and its place in `ids`."""
        starts, ends = self.starts[spans].T
        owners = np.arange(len(spans)).repeat(ends - starts)
        return owners, np.arange(len(owners)) + (ends - (ends - starts).cumsum())[owners]


class Votes(NamedTuple):
    """How many times likelier each word of one side makes the words of the other. Each fold has a row for each word."""

    rows: np.ndarray  # where the entries of row `fold * words + word` start
    targets: np.ndarray
    ratios: np.ndarray
    trust: np.ndarray  # [folds, words]: the chance that a word of the other side is explained by its partner


class _Stems(dict[str, int]):
    """Numbers the stems of both languages together, so that a name, a number or a cognate has one id."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}

    def of(self, text: str) -> list[int]:
        return list(map(self.__getitem__, words_of(text) + _SIGN.findall(text)))

    def __missing__(self, word: str) -> int:
        if word.isdecimal():
            stem = "".join(str(int(digit)) for digit in word)
        else:
            stem = _ACCENT_OR_AFFIX.sub("", unicodedata.normalize("NFKD", fold(word).replace("؟", "?")))[:_STEM_LETTERS]
        return self.setdefault(word, self.ids.setdefault(stem, len(self.ids)))


class Evidence:
    """The segments of two sides as words, with a lexicon in each direction. `known` has right pairs of any length."""

    def __init__(self, sides: Sequence[Iterable[str]], known: Iterable[Row] = (), nearby_share: float = 0.4) -> None:
        stems = _Stems()
        self.texts = [_words(list(map(stems.of, side)), nearby_share) for side in sides]
        first, second = (set(np.unique(text.ids).tolist()) for text in self.texts)
        rows = ((stems.of(one), stems.of(other)) for one, other in known)
        useful = [row for row in rows if first.issuperset(row[0]) and not second.isdisjoint(row[1])]
        self._known = useful + [([word], [word]) for word in sorted(first & second)]
        self._counts = [np.bincount(text.ids, minlength=len(stems.ids) + 1) + 0.01 for text in self.texts]
        self.learn(np.empty((0, 4), np.int64), 1)

    def learn(self, pairs: np.ndarray, most_links: int, most_folds: int = 5) -> None:
        """Learns from beads. Each fold has a lexicon that never saw it, or a wrong pair would vouch for itself."""
        spans = np.c_[self.texts[0].starts[pairs[:, :2]], self.texts[1].starts[pairs[:, 2:]]]
        sizes = np.diff(spans)[:, ::2].prod(1)
        pairs, spans, links = pairs[sizes < _LONGEST], spans[sizes < _LONGEST], int(sizes[sizes < _LONGEST].sum()) + 1
        count = int(np.clip(1 + most_links // links, 2, most_folds))
        # Neighbours share words, so a fold is made of runs of them.
        first_folds, second_folds = (
            np.searchsorted(np.sort(pairs[::6, 2 * side]), np.arange(len(text.starts)), "right") % count
            for side, text in enumerate(self.texts)
        )
        self.folds = first_folds, second_folds
        chosen = evenly_spaced_rows(len(pairs), 1 + len(pairs) * most_links // (links * (count - 1)))
        rows = [(self.texts[0].ids[a:b].tolist(), self.texts[1].ids[c:d].tolist()) for a, b, c, d in spans[chosen]]
        parts = [[*compress(rows, first_folds[pairs[chosen, 0]] != number), *self._known] for number in range(count)]
        self.votes = [self._votes(side, parts, pairs[chosen]) for side in range(2)]

    def scores(self, pairs: np.ndarray) -> np.ndarray:
        """Returns the evidence of each bead's words, as the mean of both directions."""
        return self.for_and_against(pairs).sum(0) / 2

    def for_and_against(self, pairs: np.ndarray) -> np.ndarray:
        """[4, bead]: in each direction, the evidence of the words that speak for it, and of those against it."""
        sums = []
        for side, votes in enumerate(self.votes):
            owners, folds, words, ratios = self._explained(votes, side, pairs)
            scores = np.log1p(votes.trust[folds, words] * (ratios - 1))
            sums += [np.bincount(owners, part, len(pairs)) for part in (scores.clip(0), scores.clip(None, 0))]
        return np.array(sums)

    def predict(self, side: int, pairs: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Fits each bead's amount as a sum over its words. Returns each segment's sum, by a fit that never saw it."""
        text, folds = self.texts[side], self.folds[side]
        spans, sums = pairs[:, 2 * side : 2 * side + 2], np.zeros(len(text.starts) - 1)
        for number in np.unique(folds):
            is_seen = folds[spans[:, 0]] != number
            owners, places = text.within(spans[is_seen])
            words, sizes = text.ids[places], np.bincount(owners, minlength=is_seen.sum()).clip(1)
            values = step = np.zeros(len(self._counts[0]))
            uses = np.bincount(words, minlength=len(values)) + 20
            for _ in range(15):  # least squares, with momentum. It stops before it fits rare words.
                errors = (amounts[is_seen] - np.bincount(owners, values[words], len(sizes))) / sizes
                step = 0.7 * step + np.bincount(words, errors[owners], len(values)) / uses
                values = values + step
            sums += (folds[:-1] == number) * np.diff(np.r_[0, values[text.ids].cumsum()][text.starts])
        return sums

    def _votes(self, side: int, parts: Sequence[Sequence[Sequence[list[int]]]], pairs: np.ndarray) -> Votes:
        size, lexicons, classes = len(self._counts[0]), [], []
        own, other = (counts / counts.sum() for counts in (self._counts[side], self._counts[1 - side]))
        is_known = [_counted([row[one] for row in self._known], size) > 0 for one in (side, 1 - side)]
        for number, part in enumerate(parts):
            # The last id is no word's. It gives a lexicon something to learn where there is nothing else.
            given, written = ([[size - 1], *(row[one] for row in part)] for one in (side, 1 - side))
            sources, targets, chances = learn_lexicon(Sentences(given), Sentences(written), size, 1 << 60)
            uses = _counted(given, size) + _RARE * is_known[0]
            chances *= (uses / (uses + _RARE))[sources]
            sources, targets, chances = (values[chances > other[targets]] for values in (sources, targets, chances))
            usual = np.bincount(targets, chances * own[sources], size)  # so that ratios average 1 in unrelated text
            lexicons.append((sources + number * size, targets, chances / usual[targets]))
            magnitudes = np.log2(_counted(written, size) + 1).astype(int).clip(0, _CLASSES // 2 - 1)
            classes.append((usual > 0) * (2 * magnitudes + is_known[1]))
        sources, targets, ratios = map(np.concatenate, zip(*lexicons, strict=True))
        votes = Votes(
            np.searchsorted(sources, np.arange(len(parts) * size + 1)), targets, ratios, np.array(classes, float)
        )
        return self._with_trust(votes, np.array(classes), side, pairs)

    def _with_trust(self, votes: Votes, classes: np.ndarray, side: int, pairs: np.ndarray) -> Votes:
        """Fits each class's trust to held-out pairs, and then each word's. A lexicon that knows nothing is silent."""
        _, folds, words, ratios = self._explained(votes, side, pairs)

        def explained(trust: np.ndarray) -> np.ndarray:
            return trust * ratios / (1 + trust * (ratios - 1))

        def in_other_folds(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(folds * classes.shape[1] + words, values, classes.size).reshape(classes.shape)
            return sums.sum(0) - sums

        class_of, guess = classes[folds, words], np.resize([0.1, 0.5], _CLASSES)
        trust, totals = guess, np.bincount(class_of, None, _CLASSES)
        for _ in range(15):
            trust = (np.bincount(class_of, explained(trust[class_of]), _CLASSES) + 10 * guess) / (totals + 10)
        trust = guess = np.where(classes > 0, trust.clip(0, 0.9)[classes], 0)
        totals = in_other_folds(class_of > 0)
        for _ in range(5):
            trust = (classes > 0) * (in_other_folds(explained(trust[folds, words])) + 10 * guess) / (totals + 10)
        return votes._replace(trust=trust.clip(0, 0.97))

    def _explained(self, votes: Votes, side: int, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each word that the beads have on the other side: its bead, its fold, its id, and its ratio."""
        given, written = self.texts[side], self.texts[1 - side]
        beads = np.roll(pairs, 2 * side, 1)
        (owners, places), folds = written.within(beads[:, 2:]), self.folds[side][beads[:, 0]]
        ratios = _mean_votes(votes, given.ids, given.starts[beads[:, :2]], folds, written.ids[places], owners)
        return owners, folds[owners], written.ids[places], ratios * written.weights[places]


def _words(segments: Sequence[list[int]], nearby_share: float) -> Words:
    ids = np.fromiter(chain.from_iterable(segments), np.int64)
    starts = np.cumsum([0, *map(len, segments)])
    if not nearby_share:
        return Words(ids, starts, np.ones(len(ids)))
    keys = np.sort(ids * (len(ids) + 2 * _NEARBY) + np.arange(len(ids)))
    nearby = np.empty(len(ids))
    nearby[keys % (len(ids) + 2 * _NEARBY)] = keys.searchsorted(keys + _NEARBY) - keys.searchsorted(keys - _NEARBY) - 1
    nearby *= max(len(ids) / (2 * _NEARBY), 1) / np.bincount(ids)[ids]
    return Words(ids, starts, 1 / (1 + nearby_share * (nearby - 1)))


def _counted(segments: Sequence[list[int]], size: int) -> np.ndarray:
    return np.bincount(np.fromiter(chain.from_iterable(segments), np.int64), minlength=size)


def compiled(**options: Any) -> Callable:
    """Numba's `njit`, with a cache if there is a folder that can hold one."""

    def decorate(function: Callable) -> Callable:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate


@compiled()
def add_votes(votes: Votes, words: np.ndarray, fold: int, sign: int, sums: np.ndarray) -> None:
    for word in words:
        row = fold * votes.trust.shape[1] + word
        for entry in range(votes.rows[row], votes.rows[row + 1]):
            sums[votes.targets[entry]] += sign * votes.ratios[entry]


@compiled()
def _mean_votes(
    votes: Votes, given: np.ndarray, spans: np.ndarray, folds: np.ndarray, written: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Returns how many times likelier each written word is beside its owner's span of `given`, by IBM Model 1."""
    ratios, sums, place = np.empty(len(written)), np.zeros(votes.trust.shape[1]), 0
    for owner, (start, end) in enumerate(spans):
        add_votes(votes, given[start:end], folds[owner], 1, sums)
        while place < len(owners) and owners[place] == owner:
            ratios[place] = sums[written[place]] / (end - start) if end > start else 1
            place += 1
        add_votes(votes, given[start:end], folds[owner], -1, sums)
    return ratios
