"""Translates documents for many callers at once, with one translator."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from fairseq_cmpt.formats.documents import Document
from fairseq_cmpt.server.batching import Batcher
from fairseq_cmpt.server.gate import FILES, TEXTS
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.text.spellings import conversion_into
from fairseq_cmpt.text.transliteration import in_own_script
from fairseq_cmpt.text.variants import in_simplified_characters
from fairseq_cmpt.translation.memory import Memory
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions
from fairseq_cmpt.translation.translator import Translator

_LONG = 2000  # a line of more characters is not batched with other requests
_PIECES_IN_A_TURN = 400  # of a long line's sources
_POLL_SECONDS = 0.2  # between checks that a long line's caller is still connected


class _QueuedEngine:
    """An engine that queues for the translator's thread before each small part of a batch."""

    def __init__(self, engine: Engine, thread: ThreadPoolExecutor) -> None:
        self._engine, self._thread, self.is_abandoned = engine, thread, False
        self.batch_hypotheses = engine.batch_hypotheses

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        found = []
        for batch in batches:
            size = max(_PIECES_IN_A_TURN // max(map(len, batch.sources)), 1)
            for start in range(0, len(batch.sources), size):
                if self.is_abandoned:
                    raise ConnectionAbortedError
                part = batch._replace(sources=batch.sources[start : start + size])
                found += self._thread.submit(self._engine.search, [part], options).result()
        return found

    def score(self, batch: Batch, targets: list[list[int]]) -> list[list[float]]:
        if self.is_abandoned:
            raise ConnectionAbortedError
        return self._thread.submit(self._engine.score, batch, targets).result()

    def seed(self, seed: int) -> None:
        self._engine.seed(seed)


class _RequestKind(NamedTuple):
    """Requests of one kind can share a batch."""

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
        self.memory = handling.memory if isinstance(handling.memory, Memory) else Memory(handling.memory)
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
        kinds = [_RequestKind(source, to, one.is_html, nbest) for one, source in zip(documents, sources, strict=True)]
        texts: dict[_RequestKind, list[str]] = defaultdict(list)
        for kind, document in zip(kinds, documents, strict=True):
            texts[kind] += [segment.text for segment in document.segments]
        found = {kind: iter(await self._answers(texts[kind], kind, is_abandoned)) for kind in texts}
        return [list(islice(found[kind], len(one.segments))) for kind, one in zip(kinds, documents, strict=True)]

    async def best(
        self, texts: list[str], source: str | None, to: str, is_html: bool, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[Result]:
        """Each text's best translation."""
        return [best for best, *_ in await self._answers(texts, _RequestKind(source, to, is_html, 1), is_abandoned)]

    def as_learnt(self, text: str, language: str) -> tuple[str, str]:
        """The model's own language for a text, and the text in its script. It may have been Wylie, or traditional."""
        own, is_romanised = self._translator.source_language(language)
        if is_romanised:
            text = in_own_script(text, str(own))
        elif conversion_into(language) and own != language:
            text = in_simplified_characters(text)
        return str(own), text

    async def _answers(
        self, texts: list[str], kind: _RequestKind, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[list[Result]]:
        short = iter(await self._batcher.answers([one for one in texts if len(one) <= _LONG], kind, is_abandoned))
        return [next(short) if len(one) <= _LONG else await self._long(one, kind, is_abandoned) for one in texts]

    async def _long(self, text: str, kind: _RequestKind, is_abandoned: Callable[[], Awaitable[bool]]) -> list[Result]:
        """A line cannot be cut without changing its translation, so it gets a thread, and its searches take turns."""
        engine = _QueuedEngine(self._translator.engine, self._batcher.thread)
        work = self._long_lines.submit(lambda: self._translate(self._translator.with_engine(engine), [text], kind))
        found = asyncio.wrap_future(work)
        try:
            while not found.done():
                await asyncio.wait([found], timeout=_POLL_SECONDS)
                engine.is_abandoned = await is_abandoned()
            return found.result()[0]
        finally:
            engine.is_abandoned = True

    def _translate(self, translator: Translator, texts: list[str], kind: _RequestKind) -> list[list[Result]]:
        handling = replace(self._handling, source=kind.source, html=kind.is_html)
        if kind.nbest > 1:
            return translator.translate(texts, kind.to, replace(self._options, nbest=kind.nbest), handling)
        return [[result] for result in translator.results(texts, kind.to, self._options, handling)]
