"""Answering together the calls that wait together. A batch of one text costs about as much as one of thirty."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import accumulate

type _Waiting[Call, Result] = tuple[Call, int, asyncio.Future[Result]]  # a call, its size and its answer


class Batcher[Kind, Call, Result]:
    """Gives `work` the calls of one kind that have come since it last ran. No call waits for a batch to fill.

    The sizes of a batch's calls add up to at most `most`, unless it has only one. Up to `inline`, `work` runs in the
    event loop, as the way to the `executor` and back would take longer.
    """

    def __init__(
        self, work: Callable[[Kind, Sequence[Call]], Sequence[Result]], most: int, executor: Executor, inline: int = 0
    ) -> None:
        self._work, self._most, self._executor, self._inline = work, most, executor, inline
        self._waiting: dict[Kind, list[_Waiting[Call, Result]]] = {}
        self._task: asyncio.Task[None] | None = None

    def submit(self, kind: Kind, call: Call, size: int) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.setdefault(kind, []).append((call, size, future))
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                kind = next(iter(self._waiting))
                await self._answer(kind, self._take(kind))
        finally:
            self._task = None

    def _take(self, kind: Kind) -> list[_Waiting[Call, Result]]:
        """What does not fit goes behind the other kinds."""
        waiting = self._waiting.pop(kind)
        count = max(bisect_right(list(accumulate(size for _, size, _ in waiting)), self._most), 1)
        if rest := waiting[count:]:
            self._waiting[kind] = rest
        return waiting[:count]

    async def _answer(self, kind: Kind, batch: list[_Waiting[Call, Result]]) -> None:
        batch = [(call, size, future) for call, size, future in batch if not future.cancelled()]
        if not batch:
            return
        calls, sizes, futures = zip(*batch, strict=True)
        try:
            if sum(sizes) <= self._inline:
                results = self._work(kind, calls)
            else:
                results = await asyncio.get_running_loop().run_in_executor(self._executor, self._work, kind, calls)
        except Exception as error:
            if len(batch) > 1:  # Only the call that is at fault may fail.
                for one in batch:
                    await self._answer(kind, [one])
            elif not futures[0].done():
                futures[0].set_exception(error)
            return
        for future, result in zip(futures, results, strict=True):
            if not future.done():
                future.set_result(result)
