"""Takes a pair of several sentences apart. Translation goes sentence by sentence, so the model must know each alone."""

from itertools import pairwise

import numpy as np

from fairseq_cmpt.text.splitting import STOPS, sentence_ends
from fairseq_cmpt.text.tokenizer import Tokenizer

_MOST_RATIO = 2  # of a sentence's share of its side to its translation's


class PairParter:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, every = tokenizer, np.arange(len(tokenizer))
        self._has_stop = tokenizer.is_text(every)
        for index in every[self._has_stop].tolist():
            self._has_stop[index] = not set(STOPS).isdisjoint(tokenizer.piece_text(index))

    def may_part(self, sides: np.ndarray) -> np.ndarray:
        """Whether both sides of each pair go on after a stop. `sides` is [2, pairs, length], padded on the right."""
        return (self._has_stop[sides[:, :, :-1]] & (sides[:, :, 1:] != self._tokenizer.pad)).any(2).all(0)

    def __call__(self, source: list[int], target: list[int], draw: float) -> list[list[int]]:
        """The sentence pair that `draw`, from 0 to 1, picks; or the whole, if the sentences do not correspond."""
        sources, targets = (_sentences(self._tokenizer.decode(ids)) for ids in (source, target))
        if not 1 < len(sources) == len(targets):
            return [source, target]
        ratios = _shares(sources) / _shares(targets)
        if max(ratios.max(), 1 / ratios.min()) > _MOST_RATIO:
            return [source, target]
        return self._tokenizer.encode_batch([side[int(draw * len(side))] for side in (sources, targets)])


def _sentences(text: str) -> list[str]:
    ends = [0, *sentence_ends(text, doubtful=False), len(text)]
    return [sentence for start, end in pairwise(ends) if (sentence := text[start:end].strip())]


def _shares(sentences: list[str]) -> np.ndarray:
    lengths = np.array([len(sentence) for sentence in sentences])
    return lengths / lengths.sum()
