"""Counts BLEU, chrF and TER statistics for a block of lines at a time, sharing the tokenisation among them."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import CHRF

from fairseq_cmpt.metrics.edit_rate import count_edits
from fairseq_cmpt.metrics.segmentation import Segmentation

Words = list[str]

BLEU_ORDERS = 4
_BLOCK_CHARACTERS = 200_000


class Tokens(NamedTuple):
    """Lines of words or of characters, as numbers."""

    ids: np.ndarray  # all the lines' tokens, end to end
    lengths: np.ndarray  # the number of tokens in each line

    @classmethod
    def of_characters(cls, lines: Sequence[str]) -> "Tokens":
        ids = np.frombuffer("".join(lines).encode("utf-32-le", "surrogatepass"), np.int32)
        return cls(ids, np.fromiter(map(len, lines), np.int64))

    @classmethod
    def of_words(cls, lines: Sequence[Words], numbering: dict[str, int]) -> "Tokens":
        ids = np.fromiter(map(numbering.__getitem__, chain.from_iterable(lines)), np.int32)
        return cls(ids, np.fromiter(map(len, lines), np.int64))

    def line_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def room(self) -> np.ndarray:
        """For each token, the length of the longest n-gram that it starts."""
        return np.repeat(self.lengths.cumsum(), self.lengths) - np.arange(len(self.ids))

    def totals(self, orders: int) -> np.ndarray:
        """[lines, orders]: how many n-grams there are."""
        return np.maximum(self.lengths[:, None] - np.arange(orders), 0)


def blocks_of(sides: Sequence[Iterable[str]], segmentation: Segmentation) -> Iterator["Block"]:
    """Yields the lines in blocks. `sides` are the hypotheses, and then each reference."""
    rows, size, numbering = [], 0, _new_numbering()
    for row in zip(*sides, strict=True):
        rows.append(row)
        if (size := size + sum(map(len, row)) + 20) > _BLOCK_CHARACTERS:
            yield Block(rows, segmentation, numbering)
            rows, size = [], 0
    if rows:
        yield Block(rows, segmentation, numbering)


class Block:
    """Some lines with their metrics' statistics. These equal sacreBLEU's, and are counted faster."""

    def __init__(self, rows: list[tuple[str, ...]], segmentation: Segmentation, numbering: dict[str, int]) -> None:
        # Two Unicode forms of one text must score as equal.
        self._sides = [[unicodedata.normalize("NFC", line) for line in side] for side in zip(*rows, strict=True)]
        self._segmentation, self._numbering = segmentation, numbering

    def __len__(self) -> int:
        return len(self._sides[0])

    @cached_property
    def words(self) -> list[list[Words]]:
        return list(map(self._segmentation.words, self._sides))

    @cached_property
    def tokens(self) -> list[Tokens]:
        """Each side's words as numbers. A word has the same number in every block."""
        return [Tokens.of_words(side, self._numbering) for side in self.words]

    @cached_property
    def bleu(self) -> np.ndarray:
        """The hypothesis's length, the nearest reference's, the matches of each order, and the n-grams of each."""
        written, *wanted = self.tokens
        lengths = np.sort([side.lengths for side in wanted], axis=0)
        nearest = lengths[np.abs(lengths - written.lengths).argmin(0), np.arange(len(self))]
        found = _matches(written, wanted, BLEU_ORDERS)
        return np.column_stack([written.lengths, nearest, found, written.totals(BLEU_ORDERS)])

    def chrf(self, word_order: int) -> np.ndarray:
        """Returns each line's chrF statistics, against its best reference."""
        choices = self._of_characters
        if word_order:
            numbering = _new_numbering()
            words = [Tokens.of_words(list(map(_chrf_words, side)), numbering) for side in self._sides]
            choices = np.concatenate([choices, _chrf_counts(words, word_order)], axis=2)
        if len(choices) == 1:
            return choices[0]
        scores = [list(map(chrf_score, rows)) for rows in choices.tolist()]
        return choices[np.argmax(scores, axis=0), np.arange(len(self))]

    def ter(self) -> np.ndarray:
        """Returns each line's fewest edits, and its references' mean length."""
        rows = []
        for sides in zip(*map(self._segmentation.words_for_ter, self._sides), strict=True):
            written, *wanted = spelled(sides)
            rows.append((min(count_edits(written, one) for one in wanted), sum(map(len, wanted)) / len(wanted)))
        return np.array(rows)

    @cached_property
    def _of_characters(self) -> np.ndarray:
        sides = [Tokens.of_characters(["".join(line.split()) for line in side]) for side in self._sides]
        return _chrf_counts(sides, CHRF.CHAR_ORDER)


def spelled(lines: Sequence[Words]) -> list[str]:
    """Returns the lines as strings with one character for each word, which RapidFuzz compares fastest."""
    numbering = _new_numbering()
    return ["".join(map(chr, map(numbering.__getitem__, words))) for words in lines]


def chrf_score(counts: Sequence[float]) -> float:
    """The F-score of the mean precision and recall, over the orders that both sides have."""
    orders = [order for order in zip(counts[::3], counts[1::3], counts[2::3], strict=True) if order[0] and order[1]]
    if not any(matched for *_, matched in orders):
        return 0.0
    precision = sum(matched / written for written, _, matched in orders) / len(orders)
    recall = sum(matched / wanted for _, wanted, matched in orders) / len(orders)
    return 100 * ((1 + CHRF.BETA**2) * precision * recall / (CHRF.BETA**2 * precision + recall))


def _chrf_words(line: str) -> Words:
    """Splits a line into words as chrF++ does: one sign comes off a word's end, or else off its start."""
    words = []
    for word in line.split():
        cut = -1 if word[-1] in string.punctuation else int(word[0] in string.punctuation)
        words += [word[:cut], word[cut:]]
    return list(filter(None, words))


def _chrf_counts(sides: list[Tokens], orders: int) -> np.ndarray:
    """Returns [references, lines, 3 * orders]: the n-grams of the hypothesis, of the reference, and of both."""
    written, by_reference = sides[0], []
    for side in sides[1:]:
        wanted = side.totals(orders)
        counts = [written.totals(orders) * (wanted > 0), wanted, _matches(written, [side], orders)]
        by_reference.append(np.stack(counts, axis=2).reshape(len(wanted), -1))
    return np.array(by_reference)


def _matches(hypotheses: Tokens, references: Sequence[Tokens], orders: int) -> np.ndarray:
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


def _new_numbering() -> dict[str, int]:
    """Returns a dict that gives each new word the next number."""
    return defaultdict(count().__next__)
