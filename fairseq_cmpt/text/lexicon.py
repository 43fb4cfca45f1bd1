"""Learns which pieces translate which, by IBM Model 1 (Brown et al., 1993). A data folder keeps one per direction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.text.indexed import Sentences

_ITERATIONS = 5
_LEAST_PROBABILITY = 0.001  # entries under it are mere co-occurrences, and are dropped
_BLOCK_PAIRS = 64
_PADDING = -1


class Lexicon(NamedTuple):
    """Translation probabilities between pieces, as arrays of entries that are sorted by source."""

    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray  # P(target piece | source piece)


def learn_lexicon(
    source: Sentences, target: Sentences, pieces: int, most_links: int, dictionary: Sequence[Sentences] = ()
) -> Lexicon:
    """Trains IBM Model 1. A large text is sampled down to about `most_links` pairs of source and target tokens.

    The two sides of a `dictionary` are sampled apart, so that a large text does not crowd its entries out.
    """
    texts = filter(None, ((source, target), dictionary))
    blocks = (block for given, written in texts for block in _links(given, written, pieces, most_links))
    links, choices = map(np.concatenate, zip(*blocks, strict=True))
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
    """Merges lexicons. Each source piece gets the mean of the lexicons that have it."""
    empty = Lexicon(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    sources, targets, probabilities = map(np.concatenate, zip(empty, *lexicons, strict=True))
    order = np.argsort(sources, kind="stable")
    return _normalised(sources[order], targets[order], probabilities[order])


def _normalised(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Lexicon:
    return Lexicon(sources, targets, weights / np.bincount(sources, weights)[sources])


def _links(source: Sentences, target: Sentences, pieces: int, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields each target token's links to every source token and to NULL, whose id is `pieces`, with their counts."""
    all_links = int((source.lengths + 1).astype(np.int64) @ target.lengths)
    pairs = max(len(source) * most // max(all_links, 1), 1)
    source, target = source.evenly_spaced(pairs), target.evenly_spaced(pairs)
    for rows in np.array_split(np.argsort(source.lengths), -(-len(source) // _BLOCK_PAIRS)):
        given, written = (side.padded(rows, side.lengths[rows].max(), _PADDING) for side in (source, target))
        given = np.pad(given, ((0, 0), (1, 0)), constant_values=pieces)
        given, written = given.repeat(target.lengths[rows], 0), written[written != _PADDING, None]
        yield (given * pieces + written)[given != _PADDING], (given != _PADDING).sum(1)
