"""Where a system does well and badly: by a line's length, by a word's rarity, and by closeness to the training text."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.metrics.counts import Counts
from fairseq_cmpt.metrics.nearest import nearest_lines
from fairseq_cmpt.metrics.ngrams import Words
from fairseq_cmpt.metrics.translation import count

_LENGTHS, _FREQUENCIES, _CLOSENESSES = (0, 5, 10, 20, 40, 80), (0, 1, 3, 10, 100, 1000), (0, 20, 40, 60, 80)


class Bucket(NamedTuple):
    name: str
    size: int  # in lines, or in the references' words
    scores: list[float]  # one for each output


def by_length(references: list[Words], outputs: Sequence[Counts]) -> list[Bucket]:
    return _by_value(list(map(len, references)), _LENGTHS, outputs)


def by_closeness(references: list[str], training: list[str], language: str, outputs: Sequence[Counts]) -> list[Bucket]:
    """Returns chrF by closeness to the training text: the chrF between a reference and its nearest training line."""
    nearest = [training[row] for row in nearest_lines(references, training)]
    return _by_value(count("chrf", nearest, [references], language).by_line(), _CLOSENESSES, outputs)


def by_rarity(references: list[Words], known: list[Words], outputs: Sequence[list[Words]]) -> list[Bucket]:
    """Returns word F1, from 0 to 100, in buckets by each word's frequency in `known`."""
    frequencies = Counter(chain.from_iterable(known))

    def tally(lines: Sequence[Counter[str]]) -> Counter[int]:
        return Counter(bisect(_FREQUENCIES, frequencies[word]) - 1 for line in lines for word in line.elements())

    wanted = list(map(Counter, references))
    sizes, tallies = tally(wanted), []
    for output in outputs:
        written = list(map(Counter, output))
        tallies.append((tally([ours & theirs for ours, theirs in zip(written, wanted, strict=True)]), tally(written)))
    return [
        Bucket(name, sizes[place], [200 * right[place] / (written[place] + sizes[place]) for right, written in tallies])
        for place, name in enumerate(_names(_FREQUENCIES))
        if sizes[place]
    ]


def right_phrases(references: list[Words], outputs: Sequence[list[Words]]) -> Counter[tuple[str, ...]]:
    """Counts the n-grams of up to three words that match the reference, over all the outputs."""
    right: Counter[tuple[str, ...]] = Counter()
    for reference, *written in zip(references, *outputs, strict=True):
        for order in (1, 2, 3):
            wanted = _ngrams(reference, order)
            for words in written:
                right.update(_ngrams(words, order) & wanted)
    return right


def _ngrams(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _by_value(values: Sequence[float], starts: Sequence[int], outputs: Sequence[Counts]) -> list[Bucket]:
    places = np.searchsorted(starts, values, side="right") - 1
    chosen = ((name, places == place) for place, name in enumerate(_names(starts)))
    return [
        Bucket(name, int(rows.sum()), [one[rows].score() for one in outputs]) for name, rows in chosen if rows.any()
    ]


def _names(starts: Sequence[int]) -> list[str]:
    ranges = (f"{start}–{end - 1}" if end - start > 1 else str(start) for start, end in pairwise(starts))
    return [*ranges, f"{starts[-1]:,} or more"]
