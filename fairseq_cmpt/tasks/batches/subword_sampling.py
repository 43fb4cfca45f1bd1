"""Subword sampling on ids: a piece is sometimes shown as smaller pieces that spell it."""

from collections.abc import Mapping
from functools import cache
from itertools import chain

import numpy as np

from fairseq_cmpt.tasks.batches.sampling import uniform
from fairseq_cmpt.text.tokenizer import Tokenizer

_ROUNDS = 2  # so a part may be split again


class SubwordSampler:
    """Splits pieces into smaller ones at random, so that the model learns to read unseen words from their parts."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.pad, every = tokenizer.pad, np.arange(len(tokenizer))
        texts = {index: tokenizer.piece_text(index) for index in every[tokenizer.is_text(every)].tolist()}
        bytes_ = set(tokenizer.byte_ids)
        splits = _shortest_splits({text: index for index, text in texts.items() if index not in bytes_})
        # Each piece's spellings are rows of one table, and the first is the piece itself.
        spellings = [[(index,), *splits.get(index, ())] for index in every.tolist()]
        self._counts, self._sizes = (np.array(list(map(len, rows))) for rows in (spellings, chain(*spellings)))
        self._first_rows, self._starts = (sizes.cumsum() - sizes for sizes in (self._counts, self._sizes))
        self._parts = np.fromiter(chain.from_iterable(chain(*spellings)), np.int64)

    def __call__(self, sentences: np.ndarray, keys: np.ndarray, rate: float, longest: int) -> np.ndarray:
        """Returns `sentences`, [sentences, length] and right-padded, with pieces split. None grows past `longest`."""
        for round_number in range(_ROUNDS):
            draws = uniform(keys[:, None], round_number, np.arange(sentences.shape[1])) / rate
            whole, is_token = self._first_rows[sentences], sentences != self.pad
            rows = whole + np.ceil(np.where(draws < 1, draws, 0) * (self._counts[sentences] - 1)).astype(np.int64)
            fits = is_token.sum(1, keepdims=True) + (self._sizes[rows] - 1).cumsum(1) <= longest
            rows = np.where(fits, rows, whole)
            lengths, rows = (self._sizes[rows] * is_token).sum(1), rows[is_token]
            sizes = self._sizes[rows]
            places = np.repeat(self._starts[rows] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
            sentences = np.full((len(sentences), lengths.max()), self.pad)
            sentences[np.arange(lengths.max()) < lengths[:, None]] = self._parts[places]
        return sentences

    def parts_of(self, pieces: set[int]) -> set[int]:
        """Returns all the smaller pieces that `pieces` may be split into."""
        owners = np.repeat(np.repeat(np.arange(len(self._counts)), self._counts), self._sizes)
        found = np.array(list(pieces), dtype=np.int64)
        for _ in range(_ROUNDS):
            found = np.unique(self._parts[np.isin(owners, found)])
        return set(found.tolist()) - pieces


def _shortest_splits(ids: Mapping[str, int]) -> dict[int, list[tuple[int, ...]]]:
    """Returns, for each piece, its spellings in the fewest smaller pieces."""

    @cache
    def splits(text: str) -> list[tuple[int, ...]]:
        found = [
            (ids[text[:cut]], *rest)
            for cut in range(1, len(text))
            if text[:cut] in ids
            for rest in ([(ids[text[cut:]],)] if text[cut:] in ids else splits(text[cut:])[:1])
        ]
        return [parts for parts in found if len(parts) == min(map(len, found))]

    return {index: splits(text) for text, index in ids.items()}
