"""Nearest-neighbour search: by character n-grams for the model-free baseline, and by vectors for retrieval accuracy."""

from collections.abc import Iterator, Sequence

import numpy as np

_ORDERS, _HASH_BITS = range(2, 6), 22
_BLOCK_LINES = 5000
_MOST_LINES_PER_NGRAM = 200  # per block; a commoner n-gram says little, and takes most of the time
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def nearest_lines(queries: Sequence[str], lines: Sequence[str]) -> list[int]:
    """For each query, the index of the line with the highest cosine of TF-IDF vectors of character 2- to 5-grams."""
    spread = np.zeros(1 << _HASH_BITS, dtype=np.int64)
    for _, block in _blocks(lines):
        spread += np.bincount(_ngrams(block)[0], minlength=len(spread))
    rarity = 1 + np.log((1 + len(lines)) / (1 + spread))

    wanted, asker, counts = _ngrams(queries)
    asked = np.split(np.argsort(asker, kind="stable"), np.cumsum(np.bincount(asker, minlength=len(queries)))[:-1])
    best, best_cosines, query_weights = [0] * len(queries), [0.0] * len(queries), counts * rarity[wanted]
    for start, block in _blocks(lines):
        ngrams, line_of, counts = _ngrams(block)
        weights = counts * rarity[ngrams]
        weights /= np.sqrt(np.bincount(line_of, weights**2))[line_of]
        firsts = np.searchsorted(ngrams, wanted)
        sizes = np.searchsorted(ngrams, wanted, side="right") - firsts
        sizes[sizes > _MOST_LINES_PER_NGRAM] = 0
        for query, own in enumerate(asked):
            size = sizes[own]
            entries = np.repeat(firsts[own] - size.cumsum() + size, size) + np.arange(size.sum())
            cosines = np.bincount(line_of[entries], weights[entries] * np.repeat(query_weights[own], size), minlength=1)
            if cosines.max() > best_cosines[query]:
                best[query], best_cosines[query] = start + int(cosines.argmax()), cosines.max()
    return best


def retrieval_accuracy(queries: np.ndarray, candidates: np.ndarray, candidate_texts: Sequence[str]) -> float:
    """Returns the percentage of queries whose nearest candidate is their translation, or has the same text.

    Both arrays hold unit vectors, and row i of one translates row i of the other.
    """
    nearest = (queries @ candidates.T).argmax(axis=1)
    return 100 * float(np.mean([candidate_texts[j] == candidate_texts[i] for i, j in enumerate(nearest)]))


def _blocks(lines: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    return ((start, lines[start : start + _BLOCK_LINES]) for start in range(0, len(lines), _BLOCK_LINES))


def _ngrams(lines: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct n-gram of each line, in the order of their hashes: the hash, the line, and how often it occurs."""
    lowered = [line.lower() for line in lines]
    characters = np.frombuffer("".join(lowered).encode("utf-32-le"), np.uint32).astype(np.uint64)
    line_of = np.repeat(np.arange(len(lines)), list(map(len, lowered)))
    hashes, keys = characters * _MIXER, []
    for order in _ORDERS:
        hashes = (hashes[:-1] + characters[order - 1 :]) * _MIXER
        owners = line_of[: len(hashes)]
        entries = (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.int64) * len(lines) + owners
        keys.append(entries[owners == line_of[order - 1 :]])
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    return distinct // len(lines), distinct % len(lines), counts
