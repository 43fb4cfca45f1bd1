"""The n-gram counts behind fairseq's own BLEU, in place of its compiled library."""

from collections import Counter
from typing import Any

ORDERS = range(1, 5)


def bleu_zero_init(stat: Any) -> None:
    for name, _ in stat._fields_:
        setattr(stat, name, 0)


def bleu_one_init(stat: Any) -> None:
    """Add-one smoothing, for every order but the first."""
    bleu_zero_init(stat)
    for order in ORDERS[1:]:
        _add(stat, order, matches=1, count=1)


def bleu_add(stat: Any, reference: list[int], prediction: list[int], pad: int, eos: int) -> None:
    reference, prediction = ([t for t in side if t not in (pad, eos)] for side in (reference, prediction))
    stat.reflen += len(reference)
    stat.predlen += len(prediction)
    for order in ORDERS:
        predicted = _ngrams(prediction, order)
        _add(stat, order, (predicted & _ngrams(reference, order)).total(), predicted.total())


def _ngrams(tokens: list[int], order: int) -> Counter:
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))


def _add(stat: Any, order: int, matches: int, count: int) -> None:
    for name, value in ((f"match{order}", matches), (f"count{order}", count)):
        setattr(stat, name, getattr(stat, name) + value)
