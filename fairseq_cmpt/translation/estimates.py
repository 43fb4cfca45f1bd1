"""Estimates a translation's chrF without its reference, from the search's own score and a small lexicon.

`runs/estimating.py` fits the weights on valid. Cross-validation on three corpora chose the features.
"""

from functools import cache
from itertools import pairwise
from math import exp, log, log1p, tanh
from operator import mul
from typing import NamedTuple

from rapidfuzz.fuzz import ratio

from fairseq_cmpt.saved.card import Estimator
from fairseq_cmpt.text.results import UNSURE, UNTRAINED, Result, Searched, Severity
from fairseq_cmpt.translation.search import Decode

_LEAST_MEAN = -20.0  # a broken model's is minus infinity
_UNSURE_MEAN = -0.5  # a line under this is listed, if it has no estimate
_UNEXPLAINED = 0.003  # the probability of a source piece that nothing in the translation stands for


class Features(NamedTuple):
    """Of a line. Counts, their ratios and ids are logarithms."""

    sentences: float
    # The others are means over its sentences, so that a paragraph is not taken for one huge sentence.
    characters: float
    piece_probability: float  # squared, as the difference between sure and very sure matters most
    total_loss: float
    source_pieces: float
    characters_a_piece: float  # familiar text falls into long pieces
    characters_a_source_piece: float
    source_rarity: float  # the commonest pieces have the lowest ids
    shared_characters: float  # what is copied from the source is mostly right
    shared_pieces: float
    distinct_bigrams: float
    source_explained: float  # by the translation's pieces, as a reverse model would score it
    translation_supported: float  # by the source's pieces


class Judge:
    """An estimator at work."""

    def __init__(self, estimator: Estimator, decode: Decode) -> None:
        self.estimator, self._decode = estimator, decode
        self._sources_of = cache(self._parsed_entry)

    def features(self, result: Result) -> list[float]:
        """Returns the values of `Features`."""
        rows = list(map(self._of_sentence, result.searched))
        if len(rows) > 1:
            lengths = [len(sentence.source) + 1 for sentence in result.searched]
            rows = [[sum(map(mul, lengths, values)) / sum(lengths) for values in zip(*rows, strict=True)]]
        return [log(len(result.searched)), log1p(len(result.text) / len(result.searched)), *rows[0]]

    def _of_sentence(self, sentence: Searched) -> list[float]:
        source, ids, text, mean = sentence
        mean, source_text, in_source = max(mean, _LEAST_MEAN), self._decode(source), set(source)
        given, written = max(len(source), 1), max(len(ids), 1)
        explained, supported = dict.fromkeys(in_source, 0.0), 0.0
        for piece in ids:
            sources, support = self._sources_of(piece), 0.0
            for partner in in_source & sources.keys():
                support += (probability := sources[partner])
                if probability > explained[partner]:
                    explained[partner] = probability
            supported += min(support, 1)
        return [
            exp(2 * mean),
            log1p(max(-(written + 1) * mean, 0)),
            log1p(given),
            log((len(text) + 1) / (written + 1)),
            log((len(source_text) + 1) / (given + 1)),
            sum(map(log1p, source)) / given,
            ratio(source_text, text) / 100,
            sum(map(in_source.__contains__, ids)) / written,
            (len(set(pairwise(ids))) + 1) / written,
            sum([log(explained[piece] + _UNEXPLAINED) for piece in source]) / given,
            supported / written,
        ]

    def _parsed_entry(self, piece: int) -> dict[int, float]:
        """P(source piece | `piece`). A piece also stands for itself."""
        numbers = map(int, self.estimator.lexicon.get(str(piece), "").split())
        return {source: percent / 100 for source, percent in zip(numbers, numbers, strict=True)} | {piece: 1.0}


def estimate(estimator: Estimator, features: list[float]) -> float:
    """A logistic regression. A feature counts only within the range that valid had."""
    logit = estimator.bias
    for value, (weight, least, most) in zip(features, estimator.weights.values(), strict=True):
        logit += weight * (least if value < least else most if value > most else value)
    return 50 * (1 + tanh(logit / 2))


def judged(result: Result, judge: Judge | None, level: float | None) -> Result:
    """Adds the estimate, and a doubt if it is under `level`, or else under the model's own."""
    is_unsure = result.mean < _UNSURE_MEAN
    if judge and all(doubt.kind != UNTRAINED for doubt in result.doubts):  # valid has no such lines
        faults = [doubt.kind for doubt in result.doubts if doubt.severity is Severity.FAULT]
        if result.searched and "empty" not in faults:
            chrf = round(estimate(judge.estimator, judge.features(result)), 1)
            result = result._replace(estimate=chrf)
            is_unsure = chrf < (judge.estimator.level if level is None else level)
        elif faults:
            result, is_unsure = result._replace(estimate=0.0), False
    return result.with_doubts(UNSURE) if is_unsure else result
