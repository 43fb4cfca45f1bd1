"""Translates documents for many callers at once, with one translator."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from fairseq_cmpt.documents.base import Document
from fairseq_cmpt.server.batching import Batcher
from fairseq_cmpt.server.gate import FILES, TEXTS
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.translation.results import Handling, Result
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions
from fairseq_cmpt.translation.translator import Translator

_LONG = 2000  # characters of one line
_WATCHING_SECONDS = 0.2  # between two looks at whether its caller has left


class _InTurns:
    """An engine that queues for the translator's thread before each batch."""

    def __init__(self, engine: Engine, thread: ThreadPoolExecutor) -> None:
        self._engine, self._thread, self.is_abandoned = engine, thread, False
        self.batch_hypotheses = engine.batch_hypotheses

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        found = []
        for batch in batches:
            if self.is_abandoned:
                raise ConnectionAbortedError
            found += self._thread.submit(self._engine.search, [batch], options).result()
        return found

    def seed(self, seed: int) -> None:
        self._engine.seed(seed)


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
        self._batcher = Batcher(partial(self._translate, translator))
        self._long_lines = ThreadPoolExecutor(TEXTS.at_once + FILES.at_once, "long line")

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
        found = {how: iter(await self._answers(texts[how], how, is_abandoned)) for how in texts}
        return [list(islice(found[how], len(one.segments))) for how, one in zip(hows, documents, strict=True)]

    async def _answers(
        self, texts: list[str], how: _How, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[list[Result]]:
        short = iter(await self._batcher.answers([one for one in texts if len(one) <= _LONG], how, is_abandoned))
        return [next(short) if len(one) <= _LONG else await self._long(one, how, is_abandoned) for one in texts]

    async def _long(self, text: str, how: _How, is_abandoned: Callable[[], Awaitable[bool]]) -> list[Result]:
        """A line cannot be cut without changing its translation, so it gets a thread, and its searches take turns."""
        engine = _InTurns(self._translator.engine, self._batcher.thread)
        work = self._long_lines.submit(lambda: self._translate(self._translator.with_engine(engine), [text], how))
        found = asyncio.wrap_future(work)
        try:
            while not found.done():
                await asyncio.wait([found], timeout=_WATCHING_SECONDS)
                engine.is_abandoned = await is_abandoned()
            return found.result()[0]
        finally:
            engine.is_abandoned = True

    def _translate(self, translator: Translator, texts: list[str], how: _How) -> list[list[Result]]:
        handling = replace(self._handling, source=how.source, html=how.is_html)
        if how.nbest > 1:
            return translator.translate(texts, how.to, replace(self._options, nbest=how.nbest), handling)
        return [[result] for result in translator.results(texts, how.to, self._options, handling)]
