"""N lines in, N lines out, in order, whichever engine searches."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, starmap
from statistics import fmean
from typing import Any, NamedTuple

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language, sentence_separator
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions

logger = logging.getLogger(__name__)

_BLOCK_LINES = 2000
_BATCH_HYPOTHESES = 320


class Translation(NamedTuple):
    text: str
    score: float  # the mean log-probability of its pieces, at length penalty 1


class Translator:
    """Search options are the fields of `SearchOptions`, such as `beam=5`."""

    def __init__(self, card: ModelCard, engine: Engine) -> None:
        self.card, self.engine = card, engine
        self.tokenizer = card.translating_tokenizer()

    def translate(self, lines: Iterable[str], to: str, **options: Any) -> list[str]:
        return [best[0].text for best in self.translate_nbest(lines, to, **options)]

    def translate_nbest(self, lines: Iterable[str], to: str, **options: Any) -> list[list[Translation]]:
        remaining = starmap(as_line, enumerate(lines, start=1))
        blocks = iter(lambda: list(islice(remaining, _BLOCK_LINES)), [])
        return [best for block in self.stream(blocks, to, SearchOptions(**options)) for best in block]

    def stream(self, blocks: Iterable[list[str]], to: str, options: SearchOptions) -> Iterator[list[list[Translation]]]:
        """Answers each block of lines before it reads the next."""
        language = parse_language(to)
        tag, limit = self.tokenizer.tag(language), self.card.config.encoder.max_positions
        if language not in self.card.targets:
            trained = ", ".join(self.card.targets) or "no language"
            logger.warning("this model was last trained to translate into %s, not %s", trained, language)
        lines_done = 0
        for block in blocks:
            parts = [encode_in_parts(line, self.tokenizer, limit) for line in block]
            results = iter(self._search([ids for of_line in parts for ids in of_line], tag, options))
            translations = []
            for number, of_line in enumerate(parts, start=lines_done + 1):
                found = list(islice(results, len(of_line)))
                self._report(number, of_line, found)
                translations.append(self._join(found, language, options.nbest))
            yield translations
            lines_done += len(block)

    def max_length(self, source_length: int) -> int:
        """A sentence's own limit, so that a loop ends soon and no translation depends on its batch."""
        return min(16 * ((3 * source_length + 25) // 16), self.card.config.decoder.max_positions - 1)

    def _search(self, sources: list[list[int]], tag: int, options: SearchOptions) -> list[list[Candidate]]:
        by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        size, batches = _BATCH_HYPOTHESES // options.hypotheses, []
        for max_length, group in groupby((sources[i] for i in by_length), lambda ids: self.max_length(len(ids))):
            alike = list(group)
            batches += [Batch(alike[start : start + size], max_length) for start in range(0, len(alike), size)]
        results = dict(zip(by_length, self.engine.search(batches, tag, options), strict=True))
        return [results[index] for index in range(len(sources))]

    def _report(self, line: int, parts: list[list[int]], found: list[list[Candidate]]) -> None:
        if len(parts) > 1:
            limit = self.card.config.encoder.max_positions
            logger.warning(
                "line %d is over the model's %d tokens, and is translated in %d parts", line, limit, len(parts)
            )
        if any(len(best[0].ids) >= self.max_length(len(ids)) for ids, best in zip(parts, found, strict=True)):
            logger.warning(
                "line %d: the translation was cut off at its limit; if it loops, try --no-repeat-ngram 4", line
            )

    def _join(self, parts: list[list[Candidate]], language: str, nbest: int) -> list[Translation]:
        """The nth translation of a line joins the nth of each of its parts."""
        if not parts:
            return [Translation("", 0.0)] * nbest
        return [
            Translation(
                sentence_separator(language).join(self.tokenizer.decode(part.ids) for part in rank),
                fmean(part.score for part in rank),
            )
            for rank in zip(*parts, strict=False)
        ]


def as_line(number: int, text: object) -> str:
    """What the reader would have made of it, so that lines from `open` translate as a file's do."""
    if not isinstance(text, str):
        raise UserError(f"line {number} is {text!r:.40}, and no string")
    line = text.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
    if "\n" in line or len(line) > MAX_LINE_CHARACTERS:
        raise UserError(f"line {number} holds a line break or over {MAX_LINE_CHARACTERS:,} characters; split it")
    return line
