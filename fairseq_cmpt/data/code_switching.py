"""Noise that makes denoising resemble translation: a sentence's pieces become those of the source language."""

import numpy as np

from fairseq_cmpt.data.hashing import uniform
from fairseq_cmpt.data.lexicon import Lexicon
from fairseq_cmpt.text.tokenizer import Tokenizer

_SWITCHED, _DROPPED = 0.9, 0.1  # shares of the pieces
_FARTHEST_MOVE = 4  # in pieces
_SHARPNESS = 2  # Model 1 leaves much of its probability on pieces that only stood nearby
_CHOICE, _SWITCHING, _DROPPING, _MOVING = range(4)  # so that each draws its own numbers


class CodeSwitching:
    """`lexicon` leads from the sentences' language to the source language.

    Numbers, and pieces without a translation, stay whole. Otherwise the model would learn to invent them.
    """

    def __init__(self, tokenizer: Tokenizer, lexicon: Lexicon) -> None:
        self._pad, self._translations, pieces = tokenizer.pad, lexicon.targets, len(tokenizer)
        weights = lexicon.probabilities**_SHARPNESS
        chances = weights / np.bincount(lexicon.sources, weights)[lexicon.sources]
        is_known = np.bincount(lexicon.sources, minlength=pieces) > 0
        # One search then draws for all pieces: the chances of the nth known piece lie between n and n + 1.
        self._cumulative, self._rank = chances.cumsum(), is_known.cumsum() - is_known
        self._has_digit = np.array([any(map(str.isdigit, tokenizer.piece_text(index))) for index in range(pieces)])
        self._stays = ~is_known | self._has_digit
        self._stays[lexicon.sources[(lexicon.sources == lexicon.targets) & (chances > 0.5)]] = True

    def __call__(self, sentences: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """`sentences` is [sentences, length], padded on the right. Each one's noise depends on its key alone."""
        places = np.arange(sentences.shape[1])
        choice, switching, dropping, moving = (
            uniform(keys[:, None], purpose, places) for purpose in (_CHOICE, _SWITCHING, _DROPPING, _MOVING)
        )
        digits = np.pad(self._has_digit[sentences], ((0, 0), (1, 1)))
        stays = self._stays[sentences] | (digits[:, :-2] & digits[:, 2:])  # as a decimal point must
        noisy, is_switched = sentences.copy(), ~stays & (switching < _SWITCHED)
        entries = np.searchsorted(self._cumulative[:-1], (self._rank[sentences] + choice)[is_switched], side="right")
        noisy[is_switched] = self._translations[entries]
        noisy[~stays & (dropping < _DROPPED) & (places > 0)] = self._pad

        follows_on = stays & np.pad(stays, ((0, 0), (1, 0)))[:, :-1]
        leaders = np.maximum.accumulate(np.where(follows_on, 0, places), axis=1)
        moved = np.take_along_axis(places + _FARTHEST_MOVE * moving, leaders, 1)
        return np.take_along_axis(noisy, np.argsort(np.where(noisy == self._pad, np.inf, moved), 1, kind="stable"), 1)
