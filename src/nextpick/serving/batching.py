"""Doing concurrent requests' work in one call.

A pass through a network, a ranking and a commit all cost about as much for one request as for twenty.
Whatever arrives while one batch is under way makes up the next. A request that comes alone never waits.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from nextpick.serving.database import PATIENCE, DatabaseDownError

Job = TypeVar("Job")
Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

JOBS_AT_ONCE = 256
MOMENT = 0.001  # seconds
MOST_MOMENTS = 3


class Batcher(Generic[Job, Result]):
    """`work` gives a result for each job. Work that waits for the database runs in a thread.

    The rest runs in the event loop, since a thread would fight with it for the interpreter at every tensor operation.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Result]], *, waits: bool = False, gathers: bool = False
    ) -> None:
        self._work, self._waits, self._gathers = work, waits, gathers
        self._crowded = False
        self._queue: list[tuple[Job, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    def __call__(self, job: Job) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        self._queue.append((job, future := loop.create_future()))
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._queue:
            if self._gathers and (self._crowded or len(self._queue) > 1):
                await self._gather()
            self._crowded = len(self._queue) > 1
            batch, self._queue = self._queue[:JOBS_AT_ONCE], self._queue[JOBS_AT_ONCE:]
            jobs = [job for job, _ in batch]
            try:
                results = await in_thread(self._work, jobs) if self._waits else self._work(jobs)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
        self._draining = None

    async def _gather(self) -> None:
        """Under load, let those that are close behind catch up. Or else costly batches would stay small."""
        for _ in range(MOST_MOMENTS):
            waiting = len(self._queue)
            await asyncio.sleep(MOMENT)
            if len(self._queue) == waiting:
                return


async def in_thread(work: Callable[..., Result], *arguments: object) -> Result:
    """Wait for the database without holding up the event loop, and not for ever."""
    try:
        async with asyncio.timeout(PATIENCE):
            return await asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    except TimeoutError:
        raise DatabaseDownError(f"The database did not answer within {PATIENCE} seconds.") from None


def by_group(
    jobs: Sequence[Job], keys: Iterable[Key], work: Callable[[Key, list[Job]], Sequence[Result]]
) -> list[Result]:
    """Call `work` once for the jobs that share a key, and give the results in the jobs' order."""
    groups: dict[Key, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        groups[key].append(place)
    results: dict[int, Result] = {}
    for key, places in groups.items():
        results.update(zip(places, work(key, [jobs[place] for place in places]), strict=True))
    return [results[place] for place in range(len(jobs))]
