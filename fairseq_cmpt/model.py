"""`fairseq_cmpt.load`: a trained model, with everything that it can do."""

import logging
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.lines import as_line
from fairseq_cmpt.support.errors import UserError, naming_missing_library
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import check_outputs
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.text.tokenizer import MASK
from fairseq_cmpt.translation.engines import Loaded
from fairseq_cmpt.translation.files import translate_file
from fairseq_cmpt.translation.folders import translate_folder
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import BLOCK_LINES, Translator
from fairseq_cmpt.translation.user_pairs import Pairs, handling_with

if TYPE_CHECKING:
    import numpy as np

    from fairseq_cmpt.models.encoder_heads import Guess
    from fairseq_cmpt.nn.network import Network
    from fairseq_cmpt.runs.nli.classifier import Prediction

logger = logging.getLogger(__name__)


class Translation(NamedTuple):
    text: str
    score: float  # the mean log-probability of its pieces, at length penalty 1


class Model:
    """A trained model, which translates, embeds, fills masks and classifies, as far as its heads allow.

    torch and fairseq take seconds to import, so each is imported when first needed. An export needs neither, and nor
    does a model folder that only translates on a CPU.
    """

    @naming_missing_library()
    def __init__(self, path: Path, device: str | None = None) -> None:
        with protecting() as opened:
            self._loaded = Loaded.of(path, device)
        self._files = [path.absolute(), *opened]
        self.card = self._loaded.card
        self._networks: dict[str | None, Network] = {}

    @property
    def languages(self) -> tuple[str, ...]:
        return self.card.tokenizer.languages

    @overload
    def translate(self, lines: str, to: str, **options: Any) -> str: ...
    @overload
    def translate(self, lines: Iterable[str], to: str, **options: Any) -> list[str]: ...
    def translate(self, lines: str | Iterable[str], to: str, **options: Any) -> str | list[str]:
        """The translation of a line, or of each of several. It takes the options of `results`."""
        texts = [best.text for best, *_ in self.results(lines, to, **options)]
        return texts[0] if isinstance(lines, str) else texts

    def translate_nbest(self, lines: str | Iterable[str], to: str, **options: Any) -> list[list[Translation]]:
        """For each line, its `nbest` translations with their scores, best first."""
        return [[Translation(one.text, one.score) for one in ranks] for ranks in self.results(lines, to, **options)]

    def results(
        self,
        lines: str | Iterable[str],
        to: str,
        *,
        source: str | None = None,
        via: str | None = None,
        raw: bool = False,
        glossary: Pairs = None,
        memory: Pairs = None,
        review: str | os.PathLike[str] | None = None,
        review_below: float | None = None,
        review_share: float | None = None,
        overwrite: bool = False,
        **search: Any,
    ) -> list[list[Result]]:
        """For each line, its `nbest` translations with their scores, estimates and doubts, best first.

        The options are the flags of `cmpt translate`, like `beam=5`, and `source` is its `--from`. A glossary or a
        memory is a file, or a dictionary by source text.
        """
        options, language = SearchOptions(**search).checked(), self.translator.target_language(to, raw)
        remaining, results = iter(_lines(lines)), list[list[Result]]()
        with protecting([*self._files, *_paths(glossary, memory)] if review else ()):
            handling = handling_with(
                self.translator, to, source, raw, glossary, memory, "utf-8", via, review_below, review_share
            )
            with Review(Path(review) if review else None, overwrite, share=review_share) as to_check:
                while block := list(islice(remaining, BLOCK_LINES)):
                    found = self.translator.translate(block, language, options, handling)
                    for line, ranks in zip(block, found, strict=True):
                        results.append(ranks)
                        to_check.add(len(results), line, ranks[0])
        return results

    def translate_file(
        self,
        path: str | os.PathLike[str],
        output: str | os.PathLike[str],
        to: str,
        *,
        source: str | None = None,
        via: str | None = None,
        raw: bool = False,
        glossary: Pairs = None,
        memory: Pairs = None,
        review: str | os.PathLike[str] | None = None,
        review_below: float | None = None,
        review_share: float | None = None,
        overwrite: bool = False,
        encoding: str = "utf-8",
        columns: str | Sequence[str | int] = (),
        reflow: bool = False,
        **search: Any,
    ) -> None:
        """Translates a document by its ending, or a folder of them, as `cmpt translate --input` does."""
        options, output = SearchOptions(**search).checked(), Path(output)
        reading, listed = FileOptions(encoding, columns, reflow), Path(review) if review else None
        with protecting([*self._files, *_paths(path, glossary, memory)]):
            handling = handling_with(
                self.translator, to, source, raw, glossary, memory, encoding, via, review_below, review_share
            )
            task = Path(path), output, to, options, handling
            if Path(path).is_dir():
                return translate_folder(self.translator, self._files[:1], *task, listed, reading, overwrite)
            check_outputs(output, listed, overwrite=overwrite)
            with Review(listed, overwrite, share=review_share) as to_check:
                translate_file(self.translator, *task, to_check, reading, overwrite)

    @naming_missing_library()
    def embed(self, lines: str | Iterable[str]) -> "np.ndarray":
        """Unit vectors: [lines, width], or [width] for a string. A blank line gets zeros."""
        from fairseq_cmpt.models.encoder_heads import sentence_vectors

        vectors = sentence_vectors(self._network("similarity_decoder"), self.card.tokenizer, _lines(lines))
        return vectors[0] if isinstance(lines, str) else vectors

    @naming_missing_library()
    def fill_mask(self, line: str, top: int = 5, mask: str = MASK) -> "list[list[Guess]]":
        """For each `mask` in the line, the `top` likeliest pieces."""
        from fairseq_cmpt.models.encoder_heads import guess_masks

        network, line = self._network("mask_decoder"), as_line(1, line)
        if top < 1 or not mask:
            raise UserError("--top must be at least 1, and --mask not empty")
        return guess_masks(network, self.card.tokenizer, line, top, mask) if mask in line else []

    @naming_missing_library()
    def classify(self, pairs: Iterable[tuple[str, str]], over_long: str = "refuse") -> "list[Prediction]":
        """For each premise and hypothesis, the likeliest label and every label's probability.

        A pair that is too long for the model is refused, unless `over_long` is "cut".
        """
        from fairseq_cmpt.runs.nli.classifier import classify

        pairs = list(pairs)
        if any(isinstance(pair, str | dict) or len(pair) != 2 for pair in pairs):
            raise UserError("classify takes a list of (premise, hypothesis) pairs")
        premises, hypotheses = (_lines(pair[side] for pair in pairs) for side in (0, 1))
        return classify(self._network(), self.card, premises, hypotheses, over_long=over_long)

    @cached_property
    @naming_missing_library()
    def translator(self) -> Translator:
        return self._loaded.translator()

    def _network(self, head: str | None = None) -> "Network":
        """The torch network for this head. Refuses a head that is missing, or that does not fit the encoder."""
        path, device, card, weights = self._loaded
        if weights is None:
            raise UserError(f"{path} is a CTranslate2 export, which only translates; name the model it came from")
        if head not in self._networks:
            from fairseq_cmpt.nn.hardware import chosen_device
            from fairseq_cmpt.saved.stored_model import StoredModel

            stored = StoredModel.of_arrays(card, weights)
            stored = stored.for_head(head, path) if head else stored
            self._networks[head] = stored.network().to(chosen_device(device))
        return self._networks[head]


def _paths(*inputs: Pairs) -> list[Path]:
    return [Path(one) for one in inputs if isinstance(one, str | os.PathLike)]


def _lines(texts: str | Iterable[str]) -> list[str]:
    return list(starmap(as_line, enumerate([texts] if isinstance(texts, str) else texts, start=1)))
