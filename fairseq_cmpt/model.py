"""`fairseq_cmpt.load`: a trained model, with everything that it can do."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from fairseq_cmpt.saved.arrays import read_arrays
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import as_line
from fairseq_cmpt.text.masks import MASK
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.engines import fastest_engine, means_cpu
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import BLOCK_LINES, Translator, warn_of_doubts

if TYPE_CHECKING:
    import numpy as np

    from fairseq_cmpt.encoder_uses.filling import Guess
    from fairseq_cmpt.nli.classifier import Prediction
    from fairseq_cmpt.nn.network import Network

logger = logging.getLogger(__name__)


class Translation(NamedTuple):
    text: str
    score: float  # the mean log-probability of its pieces, at length penalty 1


class Model:
    """torch and fairseq take seconds to import, so each is imported when first needed.

    An export needs neither, and nor does a model folder that only translates on a CPU.
    """

    def __init__(self, path: Path, device: str | None = None) -> None:
        self._path, self._device = path, device
        self._weights: Mapping[str, Any] | None = None  # an export has none that we read
        self._checked_heads: set[str] = set()
        if (path / CTRANSLATE2_FILE).exists():
            self.card = ModelCard.load(path)
            return
        if device:
            means_cpu(device)  # refuses a wrong one first
        if arrays := read_arrays(path):
            self.card, self._weights = ModelCard.load(path), arrays
        else:
            from fairseq_cmpt.saved.stored_model import StoredModel

            stored = StoredModel.load(path)
            self.card, self._weights = stored.card, stored.weights

    @property
    def languages(self) -> tuple[str, ...]:
        return self.card.tokenizer.languages

    @overload
    def translate(self, lines: str, to: str, **options: Any) -> str: ...
    @overload
    def translate(self, lines: Iterable[str], to: str, **options: Any) -> list[str]: ...
    def translate(self, lines: str | Iterable[str], to: str, **options: Any) -> str | list[str]:
        """The translation of a line, or of each of several. Options are those of `SearchOptions`, like `beam=5`."""
        texts = [best.text for best, *_ in self.translate_nbest(lines, to, **options)]
        return texts[0] if isinstance(lines, str) else texts

    def translate_nbest(self, lines: str | Iterable[str], to: str, **options: Any) -> list[list[Translation]]:
        """For each line, its `nbest` translations with their scores, best first."""
        search, language = SearchOptions(**options).checked(), self.translator.target_language(to)
        remaining, translations = iter(_lines(lines)), list[list[Translation]]()
        while block := list(islice(remaining, BLOCK_LINES)):
            results = self.translator.translate(block, language, search)
            warn_of_doubts(results, first_line=len(translations) + 1)
            translations += [[Translation(one.text, one.score) for one in of_line] for of_line in results]
        return translations

    def embed(self, lines: str | Iterable[str]) -> "np.ndarray":
        """Unit vectors: [lines, width], or [width] for a string. A blank line gets zeros."""
        from fairseq_cmpt.encoder_uses.vectors import sentence_vectors

        vectors, cut = sentence_vectors(self._network_with("similarity_decoder"), self.card.tokenizer, _lines(lines))
        if cut:
            positions = self.card.config.encoder.max_positions
            logger.warning("%d of the inputs are over the model's %d tokens, and are cut", cut, positions)
        return vectors[0] if isinstance(lines, str) else vectors

    def fill_mask(self, line: str, top: int = 5, mask: str = MASK) -> "list[list[Guess]]":
        """For each `mask` in the line, the `top` likeliest pieces."""
        from fairseq_cmpt.encoder_uses.filling import guess_masks

        network, line = self._network_with("mask_decoder"), as_line(1, line)
        if top < 1 or not mask:
            raise UserError("--top must be at least 1, and --mask not empty")
        return guess_masks(network, self.card.tokenizer, line, top, mask) if mask in line else []

    def classify(self, pairs: Iterable[tuple[str, str]]) -> "list[Prediction]":
        """For each premise and hypothesis, the likeliest label and every label's probability."""
        from fairseq_cmpt.nli.classifier import classify

        pairs = list(pairs)
        if any(isinstance(pair, str | dict) or len(pair) != 2 for pair in pairs):
            raise UserError("classify takes a list of (premise, hypothesis) pairs")
        return classify(self._network, self.card, *(_lines(pair[side] for pair in pairs) for side in (0, 1)))

    @cached_property
    def translator(self) -> Translator:
        if self._weights is None:
            return Translator(self.card, CTranslate2Engine(self.card, self._path, self._device))
        return Translator(self.card, fastest_engine(self.card, self._weights, self._device))

    @cached_property
    def _network(self) -> "Network":
        if self._weights is None:
            raise UserError(f"{self._path} is a CTranslate2 export, which only translates; name the model it came from")
        from fairseq_cmpt.nn.hardware import chosen_device
        from fairseq_cmpt.saved.stored_model import StoredModel

        return StoredModel.of_arrays(self.card, self._weights).network().to(chosen_device(self._device))

    def _network_with(self, head: str) -> "Network":
        """Refuses a network without this head, and warns once if the head was never trained."""
        name = head.replace("_", " ")
        if not hasattr(self._network, head):
            raise UserError(f"this model has no {name}; name one from cmpt train")
        # Its bias starts at zero, and only its own loss moves it.
        if head not in self._checked_heads and not getattr(self._network, head).dense.bias.any():
            logger.warning("this model's %s was never trained, so its output means little; train with stage 2", name)
        self._checked_heads.add(head)
        return self._network


def _lines(texts: str | Iterable[str]) -> list[str]:
    return list(starmap(as_line, enumerate([texts] if isinstance(texts, str) else texts, start=1)))
