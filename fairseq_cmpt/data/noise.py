"""Span noise: the input of the masked LM and of denoising."""

from dataclasses import dataclass

import numpy as np

from fairseq_cmpt.data.hashing import uniform
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

# Spans begin this far before a sentence, so that its first tokens are masked as often as the others.
_RUN_UP = 12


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
