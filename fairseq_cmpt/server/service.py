"""Translates documents for many callers at once, with one translator."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from fairseq_cmpt.documents.base import Document
from fairseq_cmpt.server.batching import Batcher
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.translation.results import Handling, Result
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator


class _How(NamedTuple):
    source: str | None
    to: str
    is_html: bool
    nbest: int


class Service:
    def __init__(
        self, translator: Translator, targets: Sequence[str], options: SearchOptions, handling: Handling
    ) -> None:
        self.languages = Languages(translator.card, targets)
        self._translator, self._options, self._handling = translator, options, handling
        self._batcher = Batcher(self._translate)

    async def translate(
        self,
        documents: Sequence[Document],
        sources: Sequence[str | None],
        to: str,
        is_abandoned: Callable[[], Awaitable[bool]],
        nbest: int = 1,
    ) -> list[list[list[Result]]]:
        """For each segment of each document, up to `nbest` translations. Each document has its own source language."""
        hows = [_How(source, to, one.is_html, nbest) for one, source in zip(documents, sources, strict=True)]
        texts: dict[_How, list[str]] = defaultdict(list)
        for how, document in zip(hows, documents, strict=True):
            texts[how] += [segment.text for segment in document.segments]
        found = {how: iter(await self._batcher.answers(texts[how], how, is_abandoned)) for how in texts}
        return [list(islice(found[how], len(one.segments))) for how, one in zip(hows, documents, strict=True)]

    def _translate(self, texts: list[str], how: _How) -> list[list[Result]]:
        handling = replace(self._handling, source=how.source, html=how.is_html)
        if how.nbest > 1:
            return self._translator.translate(texts, how.to, replace(self._options, nbest=how.nbest), handling)
        return [[result] for result in self._translator.results(texts, how.to, self._options, handling)]
