"""Noise for denoising and the masked LM: masked spans, and code-switching."""

from dataclasses import dataclass

import numpy as np

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.sampling import uniform
from fairseq_cmpt.text.lexicon import Lexicon
from fairseq_cmpt.text.tokenizer import Tokenizer

# Spans begin this far before a sentence, so that its first tokens are masked as often as the others.
_RUN_UP = 12
_SWITCHED, _DROPPED = 0.9, 0.1  # the shares of pieces that are switched and dropped
_FARTHEST_MOVE = 4  # in pieces
_SHARPNESS = 2  # IBM Model 1 gives much probability to mere neighbours, so probabilities are squared
_CHOICE, _SWITCHING, _DROPPING, _MOVING = range(4)  # separate random streams


@dataclass(frozen=True)
class SpanNoise:
    tokenizer: Tokenizer
    rate: float = 0.15
    max_span: int = 3
    kind: str = "mask"  # in place; or, as in BART, "infill" (one mask a span) or "delete"

    def __post_init__(self) -> None:
        # Spans never touch, so at most mean / (mean + 1) of the tokens can lie in one.
        if self.max_span < 1 or not 0 <= self.rate <= self._mean_span / (self._mean_span + 1):
            raise UserError(f"--mask-rate {self.rate} cannot be met with --max-span {self.max_span}")

    def __call__(self, tokens: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The noisy tokens, and what each of their masks hides (padding elsewhere). Both are [sentences, length].

        A sentence's noise depends on its key alone, whatever else is in the batch.
        """
        chosen = self._spans(keys, tokens.shape[1]) & self.tokenizer.is_text(tokens)
        noisy, hidden = np.where(chosen, self.tokenizer.mask, tokens), np.where(chosen, tokens, self.tokenizer.pad)
        if self.kind == "mask":
            return noisy, hidden
        removed = chosen if self.kind == "delete" else chosen & np.roll(chosen, 1, axis=1)
        noisy[removed] = hidden[removed] = self.tokenizer.pad
        kept_first = np.argsort(removed, axis=1, kind="stable")
        return np.take_along_axis(noisy, kept_first, 1), np.take_along_axis(hidden, kept_first, 1)

    @property
    def _mean_span(self) -> float:
        return (1 + self.max_span) / 2

    def _spans(self, keys: np.ndarray, length: int) -> np.ndarray:
        # Spans of 1 to max_span alternate with gaps whose mean, 1 / chance, gives the rate.
        chance = self.rate / (self._mean_span * (1 - self.rate))
        draws = uniform(keys, np.arange(_RUN_UP + length)[:, None])
        offered = np.where(draws < chance, draws * self.max_span // max(chance, 1e-12) + 1, 0)
        remaining, in_span = np.zeros(len(keys)), np.empty(draws.shape, dtype=bool)
        for position, span in enumerate(offered):
            remaining = np.where(remaining > 0, remaining - 1, span)
            in_span[position] = remaining > 0
        return in_span[_RUN_UP:].T


class CodeSwitching:
    """Noise that swaps pieces for their translations in `lexicon`, drops some, and shuffles them locally.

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
        """Returns `sentences`, [sentences, length] and right-padded, with noise that depends only on each one's key."""
        places = np.arange(sentences.shape[1])
        choice, switching, dropping, moving = (
            uniform(keys[:, None], purpose, places) for purpose in (_CHOICE, _SWITCHING, _DROPPING, _MOVING)
        )
        digits = np.pad(self._has_digit[sentences], ((0, 0), (1, 1)))
        stays = self._stays[sentences] | (digits[:, :-2] & digits[:, 2:])  # keeps a decimal point between its digits
        noisy, is_switched = sentences.copy(), ~stays & (switching < _SWITCHED)
        entries = np.searchsorted(self._cumulative[:-1], (self._rank[sentences] + choice)[is_switched], side="right")
        noisy[is_switched] = self._translations[entries]
        noisy[~stays & (dropping < _DROPPED) & (places > 0)] = self._pad

        follows_on = stays & np.pad(stays, ((0, 0), (1, 0)))[:, :-1]
        leaders = np.maximum.accumulate(np.where(follows_on, 0, places), axis=1)
        moved = np.take_along_axis(places + _FARTHEST_MOVE * moving, leaders, 1)
        return np.take_along_axis(noisy, np.argsort(np.where(noisy == self._pad, np.inf, moved), 1, kind="stable"), 1)
