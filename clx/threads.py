"""Threads for compiled kernels, which release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

from numba import config

from clx.errors import require


def thread_count(wanted: int | None, processes: int = 1) -> int:
    """Return `wanted`, or by default this process's share of the cores."""
    if wanted is None:
        return max(int(config.NUMBA_NUM_THREADS) // processes, 1)
    require(wanted >= 1, f"threads must be at least 1, not {wanted}.")
    return wanted


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Run `work` on each item, and return the results in order."""
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    return list(_pool(threads, os.getpid(), threading.get_ident()).map(work, items))


def streamed[T, R](work: Callable[[T], R], items: Iterable[T], threads: int, idle: Callable[[T], bool]) -> Iterator[R]:
    """Map `work` over a few items at a time. After an `idle` item, yield all results before taking another."""
    if threads == 1:
        yield from map(work, items)
        return
    pool, waiting = _pool(threads, os.getpid(), threading.get_ident()), deque[Future[R]]()
    for item in items:
        waiting.append(pool.submit(work, item))
        while waiting and (len(waiting) > threads or waiting[0].done() or idle(item)):
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def in_background[R](work: Callable[[], R]) -> Future[R]:
    pool = ThreadPoolExecutor(1, thread_name_prefix="clx")
    try:
        return pool.submit(work)
    finally:
        pool.shutdown(wait=False)


@lru_cache(maxsize=64)
def _pool(threads: int, process: int, caller: int) -> ThreadPoolExecutor:
    # A forked child inherits a pool but not its threads, and callers that run side by side must not queue for one.
    return ThreadPoolExecutor(threads, thread_name_prefix="clx")
