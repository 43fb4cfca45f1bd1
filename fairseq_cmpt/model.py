"""`fairseq_cmpt.load`: a trained model, with everything that it can do."""

from collections.abc import Iterable
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.masks import MASK
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.translator import Translation, Translator, as_line

if TYPE_CHECKING:
    import numpy as np

    from fairseq_cmpt.encoder_uses.heads import EncoderUses, Guess, Prediction


class Model:
    """torch and fairseq take seconds to import, so each is imported when first needed. An export needs neither."""

    def __init__(self, path: Path, device: str | None = None) -> None:
        self._path, self._device, self._stored = path, device, None
        if (path / CTRANSLATE2_FILE).exists():
            self.card = ModelCard.load(path)
        else:
            from fairseq_cmpt.nn.hardware import chosen_device
            from fairseq_cmpt.saved.stored_model import StoredModel

            chosen_device(device)
            self._stored = StoredModel.load(path)
            self.card = self._stored.card

    @property
    def languages(self) -> tuple[str, ...]:
        return self.card.tokenizer.languages

    @overload
    def translate(self, lines: str, to: str, **options: Any) -> str: ...
    @overload
    def translate(self, lines: Iterable[str], to: str, **options: Any) -> list[str]: ...
    def translate(self, lines: str | Iterable[str], to: str, **options: Any) -> str | list[str]:
        """The translation of a line, or of each of several. Options are those of `SearchOptions`, like `beam=5`."""
        translations = self.translator.translate([lines] if isinstance(lines, str) else lines, to, **options)
        return translations[0] if isinstance(lines, str) else translations

    def translate_nbest(self, lines: Iterable[str], to: str, **options: Any) -> list[list[Translation]]:
        """For each line, its `nbest` translations, best first."""
        return self.translator.translate_nbest([lines] if isinstance(lines, str) else lines, to, **options)

    def embed(self, lines: str | Iterable[str]) -> "np.ndarray":
        """Unit vectors: [lines, width], or [width] for a string. A blank line gets zeros."""
        return self._encoder.embed(_lines([lines]))[0] if isinstance(lines, str) else self._encoder.embed(_lines(lines))

    def fill_mask(self, line: str, top: int = 5, mask: str = MASK) -> "list[list[Guess]]":
        """For each `mask` in the line, the `top` likeliest pieces."""
        return self._encoder.fill_mask(as_line(1, line), top, mask)

    def classify(self, pairs: Iterable[tuple[str, str]]) -> "list[Prediction]":
        """For each premise and hypothesis, the likeliest label and every label's probability."""
        pairs = list(pairs)
        if any(isinstance(pair, str | dict) or len(pair) != 2 for pair in pairs):
            raise UserError("classify takes a list of (premise, hypothesis) pairs")
        return self._encoder.classify(*(_lines(pair[side] for pair in pairs) for side in (0, 1)))

    @cached_property
    def translator(self) -> Translator:
        tokenizer = self.card.translating_tokenizer()
        if self._stored is None:
            return Translator(self.card, CTranslate2Engine(self._path, tokenizer, self._device))
        from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

        return Translator(self.card, FairseqEngine(self._stored, self._device))

    @cached_property
    def _encoder(self) -> "EncoderUses":
        if self._stored is None:
            raise UserError(f"{self._path} is a CTranslate2 export, which only translates; name the model it came from")
        from fairseq_cmpt.encoder_uses.heads import EncoderUses

        return EncoderUses(self._stored, self._device)


def _lines(texts: Iterable[str]) -> list[str]:
    return list(starmap(as_line, enumerate(texts, start=1)))
