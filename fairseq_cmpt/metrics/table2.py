"""The columns of the paper's Table 2, as the COCO caption scorer defines them."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from math import exp, hypot, log, prod
from operator import or_
from statistics import fmean

import numpy as np

from fairseq_cmpt.metrics.counts import Counts

Words = list[str]
References = list[Sequence[Words]]  # for each line, all of its own
ORDERS = range(1, 5)
_ROUGE_BETA = 1.2
_CIDER_SIGMA = 6


def bleu_n(hypotheses: list[Words], references: References, highest_order: int) -> Counts:
    def counts(hypothesis: Words, of_line: Sequence[Words]) -> list[int]:
        row = [len(hypothesis), min(map(len, of_line), key=lambda length: (abs(length - len(hypothesis)), length))]
        for order in ORDERS[:highest_order]:
            produced = ngrams(hypothesis, order)
            row += [(produced & reduce(or_, (ngrams(words, order) for words in of_line))).total(), produced.total()]
        return row

    def formula(sums: list[float]) -> float:
        length_ratio, *precisions = map(_smoothed_ratio, sums[::2], sums[1::2])
        return exp(min(0, 1 - 1 / length_ratio)) * prod(precisions) ** (1 / highest_order)

    return Counts(np.array(list(map(counts, hypotheses, references))), formula)


def rouge_l(hypotheses: list[Words], references: References) -> Counts:
    def f_score(hypothesis: Words, of_line: Sequence[Words]) -> float:
        if not hypothesis:
            return float(not all(of_line))
        common = [_longest_common_subsequence(hypothesis, words) for words in of_line]
        precision = max(common) / len(hypothesis)
        recall = max(length / max(len(words), 1) for length, words in zip(common, of_line, strict=True))
        return precision and (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)

    return Counts.of_mean(map(f_score, hypotheses, references))


def cider(hypotheses: list[Words], references: References) -> Counts:
    """Clipped cosine of TF-IDF n-gram vectors, with a Gaussian penalty on the difference in length."""
    lines_with: Counter[tuple[str, ...]] = Counter()
    for of_line in references:
        lines_with.update({gram for words in of_line for order in ORDERS for gram in ngrams(words, order)})

    def tf_idf(words: Words, order: int) -> dict[tuple[str, ...], float]:
        grams = ngrams(words, order)
        return {gram: count * log(len(references) / max(lines_with[gram], 1)) for gram, count in grams.items()}

    def similarity(hypothesis: Words, reference: Words, order: int) -> float:
        produced, wanted = tf_idf(hypothesis, order), tf_idf(reference, order)
        overlap = sum(min(produced.get(gram, 0), weight) * weight for gram, weight in wanted.items())
        bigram_gap = max(len(hypothesis), 1) - max(len(reference), 1)
        penalty = exp(-(bigram_gap**2) / (2 * _CIDER_SIGMA**2))
        return overlap and penalty * overlap / (hypot(*produced.values()) * hypot(*wanted.values()))

    return Counts.of_mean(
        10 * fmean(similarity(hypothesis, words, order) for words in of_line for order in ORDERS)
        for hypothesis, of_line in zip(hypotheses, references, strict=True)
    )


def meteor(hypotheses: list[Words], references: References, english: bool) -> Counts:
    """NLTK's METEOR without synonyms, and with stems for English only. Not the Java program's figure."""
    from nltk.stem import PorterStemmer  # NLTK is slow to import, and training has no use for it
    from nltk.translate.meteor_score import meteor_score

    stemmer = PorterStemmer() if english else _ExactOnly()
    scores = (
        meteor_score(of_line, hypothesis, stemmer=stemmer, wordnet=_ExactOnly())
        for hypothesis, of_line in zip(hypotheses, references, strict=True)
    )
    return Counts.of_mean(scores, "METEOR|impl:nltk|synonyms:no")


class _ExactOnly:
    """A stemmer that keeps words whole, and a WordNet without synonyms."""

    def stem(self, word: str) -> str:
        return word

    def synsets(self, word: str) -> list[object]:
        return []


def ngrams(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _smoothed_ratio(numerator: float, denominator: float) -> float:
    return (numerator + 1e-15) / (denominator + 1e-9)


def _longest_common_subsequence(first: Words, second: Words) -> int:
    """Bit-parallel (Hyyrö, 2004), so that paragraphs of Chinese characters stay quick."""
    positions: dict[str, int] = {}
    for index, word in enumerate(first):
        positions[word] = positions.get(word, 0) | 1 << index
    unmatched = everything = (1 << len(first)) - 1
    for word in second:
        hits = unmatched & positions.get(word, 0)
        unmatched = ((unmatched + hits) | (unmatched - hits)) & everything
    return len(first) - unmatched.bit_count()
