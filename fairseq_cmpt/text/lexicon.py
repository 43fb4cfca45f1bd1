"""Which pieces translate which, by IBM Model 1 (Brown et al., 1993)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.text.sentences import Sentences

_ITERATIONS = 5
_MAX_LINKS = 12_000_000  # between a source piece and a target piece; it bounds time and memory on any corpus
_BLOCK_PAIRS = 64
_PADDING = -1


class Lexicon(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray  # of the target piece, given the source piece


def learn_lexicon(texts: Sequence[tuple[Sentences, Sentences]], pieces: int, most_links: int = _MAX_LINKS) -> Lexicon:
    """`texts` are sources with their targets. Of a large one, evenly spaced pairs stand for all."""
    if not texts:
        return Lexicon(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    links, choices = map(np.concatenate, zip(*_links(texts, pieces, most_links), strict=True))
    entries, entry_of = np.unique(links, return_inverse=True)
    sources, targets = np.divmod(entries, pieces)
    token_of = np.repeat(np.arange(len(choices)), choices)

    probabilities = np.ones(len(entries))
    for _ in range(_ITERATIONS):
        shares = probabilities[entry_of]
        shares /= np.bincount(token_of, shares)[token_of]
        counts = np.bincount(entry_of, shares)
        probabilities = counts / np.bincount(sources, counts)[sources]
    is_piece = sources != pieces
    return Lexicon(sources[is_piece], targets[is_piece], probabilities[is_piece])


def _links(
    texts: Sequence[tuple[Sentences, Sentences]], pieces: int, most_links: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs each target token with every source token, and with `pieces` for none. Also counts each one's choices."""
    blocks = []
    for source, target in texts:
        all_links = int((source.lengths + 1).astype(np.int64) @ target.lengths)
        pairs = max(len(source) * (most_links // len(texts)) // max(all_links, 1), 1)
        source, target = source.evenly_spaced(pairs), target.evenly_spaced(pairs)
        for rows in np.array_split(np.argsort(source.lengths), -(-len(source) // _BLOCK_PAIRS)):
            given, written = (side.padded(rows, side.lengths[rows].max(), _PADDING) for side in (source, target))
            given = np.pad(given, ((0, 0), (1, 0)), constant_values=pieces)
            given, written = given.repeat(target.lengths[rows], 0), written[written != _PADDING, None]
            blocks.append(((given * pieces + written)[given != _PADDING], (given != _PADDING).sum(1)))
    return blocks
