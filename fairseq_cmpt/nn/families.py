"""`--piece-families`: pieces that share letters or a translation, so that a rare piece learns from its relatives."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional as F

_RUN_SIZES = (2, 3, 4)
_FIRST_IDEOGRAPH = "\u2e80"  # from here on, one character has a meaning
_TRANSLATION_WEIGHT, _LIKELY = 0.7, 0.1


def character_runs(text: str) -> list[str]:
    """Returns a piece's character n-grams in lower case, and its whole text without the space before it."""
    text = text.lower()
    runs = [text[start : start + size] for size in _RUN_SIZES for start in range(len(text) - size + 1)]
    return [*runs, f"\n{text.strip()}"] if text.strip() else []


class Families:
    """A sparse matrix with each piece's weight in each family."""

    def __init__(self, texts: Sequence[str], sources: Tensor, targets: Tensor, probabilities: Tensor) -> None:
        """`texts` has each piece's text. The rest is a lexicon: each entry's two pieces, and P(target | source)."""
        spelling = _by_spelling(texts)
        translation = _by_translation(sources, targets, probabilities, first_family=len(spelling[1].unique()))
        pieces, families, weights = map(torch.cat, zip(spelling, translation, strict=True))
        self._by_family = _bags(families, pieces, weights, len(families.unique()))
        self._by_piece = _bags(pieces, families, weights, len(texts))

    def of_pieces(self, rows: Tensor) -> Tensor:
        """Returns for each family the weighted sum of its pieces' rows."""
        return _sums(rows, *self._by_family)

    def to_pieces(self, rows: Tensor) -> Tensor:
        """Returns for each piece the weighted sum of its families' rows."""
        return _sums(rows, *self._by_piece)


def _by_spelling(texts: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    """A family is a character n-gram or an ideograph that several pieces have. Each piece's weights have norm 1."""
    runs = [dict.fromkeys([*character_runs(text), *(one for one in text if one >= _FIRST_IDEOGRAPH)]) for text in texts]
    shared = (run for run, count in Counter(chain(*runs)).items() if count > 1)
    numbers = {run: number for number, run in enumerate(shared)}
    entries = [(piece, numbers[run]) for piece, own in enumerate(runs) for run in own if run in numbers]
    pieces, families = torch.tensor(entries, dtype=torch.long).view(-1, 2).T
    return pieces, families, pieces.bincount()[pieces].rsqrt()


def _by_translation(
    sources: Tensor, targets: Tensor, probabilities: Tensor, first_family: int
) -> tuple[Tensor, Tensor, Tensor]:
    """A family is a target piece, with the source pieces that it is likely to translate."""
    is_likely = probabilities > _LIKELY
    heads, family_of = targets[is_likely].unique(return_inverse=True)
    pieces, families = torch.cat([heads, sources[is_likely]]), torch.cat([torch.arange(len(heads)), family_of])
    weights = torch.cat([torch.ones(len(heads)), probabilities[is_likely].float()])
    return pieces, first_family + families, _TRANSLATION_WEIGHT * weights


def _bags(owners: Tensor, members: Tensor, weights: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    owners, order = owners.sort(stable=True)
    return members[order], torch.searchsorted(owners, torch.arange(count)), weights[order]


def _sums(rows: Tensor, members: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    members, starts = members.to(rows.device), starts.to(rows.device)
    return F.embedding_bag(members, rows, starts, mode="sum", per_sample_weights=weights.to(rows))
