"""Batches the segments of concurrent requests in rounds of bounded size, so a long request delays no short one."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Options = TypeVar("Options", bound=Hashable)
Answer = TypeVar("Answer")

_ROUND_CHARACTERS = 8000  # fills the batches, yet keeps a round short
_GATHERING_SHARE = 0.25  # how long a round waits for requests, as a share of the last round's time


@dataclass(eq=False)
class _Job(Generic[Options, Answer]):
    texts: Sequence[str]
    options: Options
    is_abandoned: Callable[[], Awaitable[bool]]
    done: asyncio.Future[list[Answer]]
    answers: list[Answer] = field(default_factory=list)

    def next_texts(self, characters: int) -> Sequence[str]:
        """The next untranslated texts, up to about `characters`, and at least one."""
        start = end = len(self.answers)
        while end < len(self.texts) and (end == start or characters > 0):
            characters, end = characters - len(self.texts[end]), end + 1
        return self.texts[start:end]


class Batcher(Generic[Options, Answer]):
    """Runs `work` in rounds, each on all that has arrived since the last began. An idle server starts at once."""

    def __init__(self, work: Callable[[list[str], Options], list[Answer]]) -> None:
        self._work, self.thread = work, ThreadPoolExecutor(1, "translator")
        self._jobs: list[_Job[Options, Answer]] = []
        self._rounds: asyncio.Task[None] | None = None

    async def answers(
        self, texts: Sequence[str], options: Options, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[Answer]:
        """Returns an answer for each text. Only texts with equal `options` share a round. Raises what `work` raises."""
        if not texts:
            return []
        job = _Job[Options, Answer](texts, options, is_abandoned, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())
        return await job.done

    async def _run_rounds(self) -> None:
        while self._jobs:
            options = self._jobs[0].options
            alike = [job for job in self._jobs if job.options == options]
            self._jobs = [job for job in self._jobs if job.options != options]
            start = time.monotonic()
            await self._round(alike)
            seconds, waiting = time.monotonic() - start, len(self._jobs)
            for job in alike:
                if not job.done.done() and await job.is_abandoned() and not job.done.done():
                    job.done.set_exception(ConnectionAbortedError())
            if (answered := sum(job.done.done() for job in alike)) > 1:
                await self._wait_for_jobs(waiting + answered, _GATHERING_SHARE * seconds)
            self._jobs += [job for job in alike if not job.done.done()]

    async def _wait_for_jobs(self, jobs: int, seconds: float) -> None:
        """Waits briefly for callers who were just answered to ask again, so that batches are full."""
        deadline = time.monotonic() + seconds
        while len(self._jobs) < jobs and time.monotonic() < deadline:
            await asyncio.sleep(0.001)

    async def _round(self, jobs: list[_Job[Options, Answer]]) -> None:
        shares = [job.next_texts(_ROUND_CHARACTERS // len(jobs)) for job in jobs]
        texts = [text for share in shares for text in share]
        try:
            answers = iter(await asyncio.wrap_future(self.thread.submit(self._work, texts, jobs[0].options)))
        except Exception as error:
            for job in jobs:
                if len(jobs) > 1:  # one caller's text must not fail the others
                    await self._round([job])
                elif not job.done.done():
                    job.done.set_exception(error)
            return
        for job, share in zip(jobs, shares, strict=True):
            job.answers += [next(answers) for _ in share]
            if len(job.answers) == len(job.texts) and not job.done.done():
                job.done.set_result(job.answers)
