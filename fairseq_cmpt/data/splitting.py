"""Subword sampling on ids: a piece is sometimes shown as the two smaller pieces that spell it."""

import numpy as np

from fairseq_cmpt.data.hashing import uniform
from fairseq_cmpt.text.tokenizer import Tokenizer

_ROUNDS = 2  # so a half may be split again
_NONE = -1


class PieceSplitter:
    """Rare pieces, and so unseen words, are then understood from their parts."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.pad = tokenizer.pad
        every = np.arange(len(tokenizer))
        texts = {index: tokenizer.piece_text(index) for index in every[tokenizer.is_text(every)].tolist()}
        ids = {text: index for index, text in texts.items() if "\ufffd" not in text}
        halves: list[list[tuple[int, int]]] = [[] for _ in every]
        for text, index in ids.items():
            cuts = ((text[:cut], text[cut:]) for cut in range(1, len(text)))
            halves[index] = [(ids[left], ids[right]) for left, right in cuts if left in ids and right in ids]
        self._counts = np.array(list(map(len, halves)))
        self._starts = np.cumsum(self._counts) - self._counts
        self._halves = np.array([pair for of_piece in halves for pair in of_piece]).reshape(-1, 2)

    def __call__(self, sentences: np.ndarray, keys: np.ndarray, rate: float, longest: int) -> np.ndarray:
        """`sentences` is [sentences, length], padded on the right. None grows past `longest` pieces."""
        for round_number in range(_ROUNDS):
            draws = uniform(keys[:, None], round_number, np.arange(sentences.shape[1])) / rate
            is_token, is_split = sentences != self.pad, (draws < 1) & (self._counts[sentences] > 0)
            is_split &= is_token.sum(1, keepdims=True) + is_split.cumsum(1) <= longest
            chosen = sentences[is_split]
            parts = np.stack([np.where(is_token, sentences, _NONE), np.full_like(sentences, _NONE)], axis=2)
            parts[is_split] = self._halves[self._starts[chosen] + (draws[is_split] * self._counts[chosen]).astype(int)]
            lengths = is_token.sum(1) + is_split.sum(1)
            sentences = np.full((len(sentences), lengths.max()), self.pad)
            sentences[np.arange(lengths.max()) < lengths[:, None]] = parts[parts != _NONE]
        return sentences
