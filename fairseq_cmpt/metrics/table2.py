"""The columns of the paper's Table 2, as the COCO caption scorer defines them, for one reference a line."""

from collections import Counter
from math import exp, hypot, log, prod
from statistics import fmean

from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score

Words = list[str]
ORDERS = range(1, 5)
_ROUGE_BETA = 1.2
_CIDER_SIGMA = 6


def bleu_1_to_4(hypotheses: list[Words], references: list[Words]) -> list[float]:
    precisions = []
    for order in ORDERS:
        matches = total = 0
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            produced = _ngrams(hypothesis, order)
            matches += (produced & _ngrams(reference, order)).total()
            total += produced.total()
        precisions.append(_smoothed_ratio(matches, total))
    length_ratio = _smoothed_ratio(sum(map(len, hypotheses)), sum(map(len, references)))
    brevity = exp(min(0, 1 - 1 / length_ratio))
    return [brevity * prod(precisions[:order]) ** (1 / order) for order in ORDERS]


def rouge_l(hypotheses: list[Words], references: list[Words]) -> float:
    def f_score(hypothesis: Words, reference: Words) -> float:
        if not hypothesis and not reference:
            return 1.0
        common = _longest_common_subsequence(hypothesis, reference)
        return (1 + _ROUGE_BETA**2) * common / (len(hypothesis) + _ROUGE_BETA**2 * len(reference))

    return fmean(map(f_score, hypotheses, references))


def cider(hypotheses: list[Words], references: list[Words]) -> float:
    """Clipped cosine of TF-IDF n-gram vectors, with a Gaussian penalty on the difference in length."""
    lines_with = Counter(gram for words in references for order in ORDERS for gram in _ngrams(words, order))

    def tf_idf(words: Words, order: int) -> dict[tuple[str, ...], float]:
        grams = _ngrams(words, order)
        return {gram: count * log(len(references) / max(lines_with[gram], 1)) for gram, count in grams.items()}

    def similarity(hypothesis: Words, reference: Words, order: int) -> float:
        produced, wanted = tf_idf(hypothesis, order), tf_idf(reference, order)
        overlap = sum(min(produced.get(gram, 0), weight) * weight for gram, weight in wanted.items())
        bigram_gap = max(len(hypothesis), 1) - max(len(reference), 1)
        penalty = exp(-(bigram_gap**2) / (2 * _CIDER_SIGMA**2))
        return overlap and penalty * overlap / (hypot(*produced.values()) * hypot(*wanted.values()))

    pairs = zip(hypotheses, references, strict=True)
    return 10 * fmean(similarity(hypothesis, reference, n) for hypothesis, reference in pairs for n in ORDERS)


def meteor(hypotheses: list[Words], references: list[Words], english: bool) -> float:
    """NLTK's METEOR without synonyms, and with stems for English only. Not the Java program's figure."""
    stemmer = PorterStemmer() if english else _ExactOnly()
    return fmean(
        single_meteor_score(reference, hypothesis, stemmer=stemmer, wordnet=_ExactOnly())
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    )


class _ExactOnly:
    """A stemmer that keeps words whole, and a WordNet without synonyms."""

    def stem(self, word: str) -> str:
        return word

    def synsets(self, word: str) -> list[object]:
        return []


def _ngrams(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _smoothed_ratio(numerator: int, denominator: int) -> float:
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
