"""The columns of the paper's Table 2, as the COCO caption scorer defines them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import exp, prod
from types import SimpleNamespace

import numpy as np
from rapidfuzz.distance import LCSseq

from fairseq_cmpt.metrics.blocks import BLEU_ORDERS, Tokens, Words, spelled
from fairseq_cmpt.metrics.counts import Formula

_ROUGE_BETA = 1.2
_CIDER_ORDERS, _CIDER_SIGMA = range(1, 5), 6
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def bleu_n(highest_order: int) -> Formula:
    """Returns the formula of BLEU-n, from BLEU's counts."""

    def formula(sums: list[float]) -> float:
        precisions = map(_smoothed_ratio, sums[2 : 2 + highest_order], sums[2 + BLEU_ORDERS :])
        return exp(min(0, 1 - 1 / _smoothed_ratio(*sums[:2]))) * prod(precisions) ** (1 / highest_order)

    return formula


def rouge_l(hypothesis: Words, *references: Words) -> float:
    if not hypothesis:
        return float(not all(references))
    written, *wanted = spelled([hypothesis, *references])
    common = [LCSseq.similarity(written, words) for words in wanted]
    precision = max(common) / len(written)
    recall = max(length / max(len(words), 1) for length, words in zip(common, wanted, strict=True))
    return precision and (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def meteor(english: bool) -> Callable[..., float]:
    """NLTK's METEOR of a line, without synonyms, and with stems for English only. Not the Java program's figure."""
    from nltk.stem import PorterStemmer  # NLTK is slow to import, and training has no use for it
    from nltk.translate.meteor_score import meteor_score

    stemmer = SimpleNamespace(stem=lru_cache(100_000)(PorterStemmer().stem) if english else str)
    wordnet = SimpleNamespace(synsets=lambda word: ())
    return lambda hypothesis, *references: meteor_score(references, hypothesis, stemmer=stemmer, wordnet=wordnet)


def cider(blocks: Sequence[list[Tokens]]) -> np.ndarray:
    """Each line's clipped cosine of TF-IDF n-gram vectors, with a Gaussian penalty on the difference in length.

    A block has the hypotheses, then each reference.
    """
    lines, scores = sum(len(block[0].lengths) for block in blocks), []
    for order in _CIDER_ORDERS:
        rarity = _Rarity([block[1:] for block in blocks], order, lines)
        scores.append(np.concatenate([_cosines(block, order, rarity) for block in blocks]))
    return 10 * np.mean(scores, axis=0)


class _Rarity:
    """The inverse document frequency of n-grams. Most are in one line only, and are not kept."""

    def __init__(self, references: list[list[Tokens]], order: int, lines: int) -> None:
        hashes, size = np.empty(sum(len(side.ids) for block in references for side in block), np.uint64), 0
        for block in references:
            distinct, _, _ = _ngrams(block, order)
            hashes[size : (size := size + len(distinct))] = distinct
        (hashes := hashes[:size]).sort()
        repeats = hashes[1:] == hashes[:-1]
        edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False))
        self._hashes = hashes[edges[::2]]
        self._weights = np.log(lines / np.append(edges[1::2] - edges[::2] + 1, 1))

    def of(self, hashes: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._hashes, hashes)
        is_kept = self._hashes.take(places, mode="clip") == hashes if len(self._hashes) else False
        return self._weights[np.where(is_kept, places, -1)]


def _cosines(block: list[Tokens], order: int, rarity: _Rarity) -> np.ndarray:
    """Returns each line's cosine for one n-gram order, averaged over the references."""
    hashes, line_of, counts = _ngrams(block, order)
    (written, *wanted), lines = counts * rarity.of(hashes), len(block[0].lengths)
    total = np.zeros(lines)
    for side, weights in zip(block[1:], wanted, strict=True):
        overlap = np.bincount(line_of, np.minimum(written, weights) * weights, lines)
        norms = np.sqrt(np.bincount(line_of, written**2, lines) * np.bincount(line_of, weights**2, lines))
        bigram_gap = np.maximum(block[0].lengths, 1) - np.maximum(side.lengths, 1)
        total += np.exp(-(bigram_gap**2) / (2 * _CIDER_SIGMA**2)) * overlap / np.where(overlap, norms, 1)
    return total / len(wanted)


def _ngrams(sides: list[Tokens], order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct n-grams of each line: their 64-bit hashes, their lines, and how often each side has them."""
    starts = np.flatnonzero(np.concatenate([side.room() for side in sides]) >= order)
    ids, hashes = np.concatenate([side.ids for side in sides]).astype(np.uint64), np.ones(len(starts), np.uint64)
    for offset in range(order):
        hashes = (hashes * _MIXER ^ ids[starts + offset]) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    line_of = np.concatenate([side.line_of() for side in sides])[starts]
    side_of = np.repeat(np.arange(len(sides)), [len(side.ids) for side in sides])[starts]
    keys, groups = np.unique(hashes + line_of.astype(np.uint64), return_inverse=True)
    members = np.empty(len(keys), np.int64)
    members[groups] = np.arange(len(groups))
    counts = np.bincount(side_of * len(keys) + groups, minlength=len(sides) * len(keys))
    return hashes[members], line_of[members], counts.reshape(len(sides), len(keys))


def _smoothed_ratio(numerator: float, denominator: float) -> float:
    return (numerator + 1e-15) / (denominator + 1e-9)
