"""Which pieces translate which, by IBM Model 1 (Brown et al., 1993). A data folder keeps one for each direction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.text.sentences import Sentences

_ITERATIONS = 5
_LEAST_PROBABILITY = 0.001  # most entries are under it, and only say that two pieces once stood in one pair
_BLOCK_PAIRS = 64
_PADDING = -1


class Lexicon(NamedTuple):
    """Its entries are sorted by source."""

    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray  # of the target piece, given the source piece


def learn_lexicon(source: Sentences, target: Sentences, pieces: int, most_links: int) -> Lexicon:
    """A link joins two pieces of a pair. To bound time and memory, evenly spaced pairs stand for a large text."""
    links, choices = map(np.concatenate, zip(*_links(source, target, pieces, most_links), strict=True))
    entries, entry_of = np.unique(links, return_inverse=True)
    sources, targets = np.divmod(entries, pieces)
    token_of = np.repeat(np.arange(len(choices)), choices)

    probabilities = np.ones(len(entries))
    for _ in range(_ITERATIONS):
        shares = probabilities[entry_of]
        shares /= np.bincount(token_of, shares)[token_of]
        counts = np.bincount(entry_of, shares)
        probabilities = counts / np.bincount(sources, counts)[sources]
    is_kept = (sources != pieces) & (probabilities >= _LEAST_PROBABILITY)
    return _normalised(sources[is_kept], targets[is_kept], probabilities[is_kept])


def mean_lexicon(lexicons: Sequence[Lexicon]) -> Lexicon:
    """For each source piece, the mean of those that have it."""
    empty = Lexicon(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    sources, targets, probabilities = map(np.concatenate, zip(empty, *lexicons, strict=True))
    order = np.argsort(sources, kind="stable")
    return _normalised(sources[order], targets[order], probabilities[order])


def _normalised(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Lexicon:
    return Lexicon(sources, targets, weights / np.bincount(sources, weights)[sources])


def _links(source: Sentences, target: Sentences, pieces: int, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs each target token with every source token, and with `pieces` for none. Also counts each one's choices."""
    all_links = int((source.lengths + 1).astype(np.int64) @ target.lengths)
    pairs = max(len(source) * most // max(all_links, 1), 1)
    source, target = source.evenly_spaced(pairs), target.evenly_spaced(pairs)
    for rows in np.array_split(np.argsort(source.lengths), -(-len(source) // _BLOCK_PAIRS)):
        given, written = (side.padded(rows, side.lengths[rows].max(), _PADDING) for side in (source, target))
        given = np.pad(given, ((0, 0), (1, 0)), constant_values=pieces)
        given, written = given.repeat(target.lengths[rows], 0), written[written != _PADDING, None]
        yield (given * pieces + written)[given != _PADDING], (given != _PADDING).sum(1)
