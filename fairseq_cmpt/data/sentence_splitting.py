"""Takes a pair of several sentences apart. Translation goes sentence by sentence, so the model must know each alone."""

import numpy as np

from fairseq_cmpt.text.punctuation import STOPS
from fairseq_cmpt.text.splitting import split_sentences
from fairseq_cmpt.text.tokenizer import Tokenizer

_MOST_RATIO = 2  # of a sentence's share of its side to its translation's
_CHINESE_COMMA = "，"  # which often joins what other languages write as two sentences


class SentenceSplitter:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, every = tokenizer, np.arange(len(tokenizer))
        self._has_stop = tokenizer.is_text(every)
        for index in every[self._has_stop].tolist():
            self._has_stop[index] = not {*STOPS, _CHINESE_COMMA}.isdisjoint(tokenizer.piece_text(index))

    def may_split(self, sides: np.ndarray) -> np.ndarray:
        """Whether both sides of each pair go on after a stop. `sides` is [2, pairs, length], padded on the right."""
        return (self._has_stop[sides[:, :, :-1]] & (sides[:, :, 1:] != self._tokenizer.pad)).any(2).all(0)

    def __call__(self, source: list[int], target: list[int]) -> list[list[list[int]]]:
        """Each sentence with its translation; or the whole pair, if the sentences do not correspond."""
        sources, targets = (split_sentences(self._tokenizer.decode(ids), doubtful=False) for ids in (source, target))
        if len(targets) < len(sources):
            targets = [clause for one in targets for clause in one.split(_CHINESE_COMMA) if clause]
        if not 1 < len(sources) == len(targets):
            return [[source, target]]
        ratios = _shares(sources) / _shares(targets)
        if max(ratios.max(), 1 / ratios.min()) > _MOST_RATIO:
            return [[source, target]]
        parts = [self._tokenizer.encode_batch(pair) for pair in zip(sources, targets, strict=True)]
        is_shorter = all(len(first) <= len(source) and len(second) <= len(target) for first, second in parts)
        return parts if is_shorter else [[source, target]]


def _shares(sentences: list[str]) -> np.ndarray:
    lengths = np.array([len(sentence) for sentence in sentences])
    return lengths / lengths.sum()
