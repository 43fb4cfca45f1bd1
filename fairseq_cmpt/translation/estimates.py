"""Estimates a translation's chrF without its reference, from what the search has found already.

`runs/estimating.py` fits the weights on valid. They are a few dozen numbers, which give no text away.
"""

from collections.abc import Sequence
from math import exp, log, tanh
from typing import NamedTuple

from rapidfuzz.fuzz import ratio

from fairseq_cmpt.saved.card import Estimator
from fairseq_cmpt.text.results import UNSURE, UNTRAINED, Result, Severity

_LEAST_MEAN = -20.0  # a broken model's is minus infinity
_UNSURE_MEAN = -0.5  # a line under this is listed, if it has no estimate


class Features(NamedTuple):
    """Of one sentence. Lengths, their ratios and ids are logarithms."""

    loss: float  # per piece
    piece_probability: float  # squared, as the difference between sure and very sure matters most
    whole_probability: float
    source_pieces: float
    length_ratio: float
    characters_a_piece: float
    rarity: float  # the commonest pieces have the lowest ids
    shared_characters: float  # what is copied from the source is mostly right
    shared_pieces: float


def features_of(source_ids: Sequence[int], source: str, ids: Sequence[int], text: str, mean: float) -> Features:
    mean, pieces, in_source = max(_LEAST_MEAN, mean), len(ids) + 1, set(source_ids)
    return Features(
        loss=-mean,
        piece_probability=exp(2 * mean),
        whole_probability=exp(pieces * mean),
        source_pieces=log(len(source_ids) + 1),
        length_ratio=log(pieces / (len(source_ids) + 1)),
        characters_a_piece=log((len(text) + 1) / pieces),
        rarity=sum(log(index + 1) for index in ids) / max(len(ids), 1),
        shared_characters=ratio(source, text) / 100,
        shared_pieces=sum(index in in_source for index in ids) / max(len(ids), 1),
    )


def line_features(result: Result) -> dict[str, float]:
    """The mean of its sentences' features, by their lengths. So a paragraph is not taken for one huge sentence."""
    lengths = [exp(Features(*sentence).source_pieces) for sentence in result.features]
    return {
        name: sum(length * value for length, value in zip(lengths, values, strict=True)) / sum(lengths)
        for name, values in zip(Features._fields, zip(*result.features, strict=True), strict=True)
    }


def estimate(estimator: Estimator, features: dict[str, float]) -> float:
    """A logistic regression, which is lowered for a line that is longer or less likely than nearly all of valid."""
    logit = estimator.bias
    for name, (weight, least, most) in estimator.weights.items():
        logit += weight * min(max(features[name], least), most)
    excess = sum(max(features[name] - usual, 0) / spread for name, (usual, spread) in estimator.limits.items())
    return 50 * (1 + tanh(logit / 2)) * exp(-excess / 2)


def judged(result: Result, estimator: Estimator | None, level: float | None) -> Result:
    """Adds the estimate, and a doubt if it is under `level`, or else under the model's own."""
    is_unsure = result.mean < _UNSURE_MEAN
    if estimator and all(doubt.kind != UNTRAINED for doubt in result.doubts):  # valid has no such lines
        faults = [doubt.kind for doubt in result.doubts if doubt.severity is Severity.FAULT]
        if result.features and "empty" not in faults:
            result = result._replace(estimate=(chrf := round(estimate(estimator, line_features(result)), 1)))
            is_unsure = chrf < (estimator.level if level is None else level)
        elif faults:
            result, is_unsure = result._replace(estimate=0.0), False
    return result.with_doubts(UNSURE) if is_unsure else result
