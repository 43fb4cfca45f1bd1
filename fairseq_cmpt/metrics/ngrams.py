"""Counts the n-grams that translations share with their references, for many lines at once."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

Words = list[str]


class Tokens(NamedTuple):
    """Lines of words or of characters, as numbers."""

    ids: np.ndarray  # all the lines' tokens, end to end
    lengths: np.ndarray  # the number of tokens in each line

    @classmethod
    def of_characters(cls, lines: Sequence[str]) -> "Tokens":
        return cls(np.frombuffer("".join(lines).encode("utf-32-le", "surrogatepass"), np.int32), _lengths(lines))

    @classmethod
    def of_words(cls, lines: Sequence[Words], numbering: dict[str, int]) -> "Tokens":
        return cls(np.fromiter(map(numbering.__getitem__, chain.from_iterable(lines)), np.int32), _lengths(lines))

    def line_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def room(self) -> np.ndarray:
        """For each token, the length of the longest n-gram that it starts."""
        return np.repeat(self.lengths.cumsum(), self.lengths) - np.arange(len(self.ids))

    def totals(self, orders: int) -> np.ndarray:
        """[lines, orders]: how many n-grams there are."""
        return np.maximum(self.lengths[:, None] - np.arange(orders), 0)


def new_numbering() -> dict[str, int]:
    """Returns a dict that gives each new word the next number."""
    return defaultdict(count().__next__)


def matches(hypotheses: Tokens, references: Sequence[Tokens], orders: int) -> np.ndarray:
    """[lines, orders]: the n-grams of each hypothesis, each counted at most as often as one reference has it."""
    sides, lines = [hypotheses, *references], len(hypotheses.lengths)
    ids = np.concatenate([side.ids for side in sides]).astype(np.int64)
    side_of = np.repeat(np.arange(len(sides)), [len(side.ids) for side in sides])
    room = np.concatenate([side.room() for side in sides])
    found, base = np.zeros((lines, orders), np.int64), ids.max(initial=0) + 1
    # A group is one n-gram in one line. It splits by the next token into the groups of the next order.
    starts, groups = np.arange(len(ids)), np.concatenate([side.line_of() for side in sides])
    line_of_group = np.arange(lines)
    for order in range(orders):
        keys, groups = np.unique(groups * base + ids[starts + order], return_inverse=True)
        line_of_group = line_of_group[keys // base]
        counts = np.bincount(side_of[starts] * len(keys) + groups, minlength=len(sides) * len(keys))
        counts = counts.reshape(len(sides), len(keys))
        shared = np.minimum(counts[0], counts[1:].max(0))
        found[:, order] = np.bincount(line_of_group, shared, lines)
        goes_on = (shared[groups] > 0) & (room[starts] > order + 1)
        starts, groups = starts[goes_on], groups[goes_on]
    return found


def _lengths(lines: Sequence[Sequence[str]]) -> np.ndarray:
    return np.fromiter(map(len, lines), np.int64, len(lines))
