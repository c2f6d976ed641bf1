"""Long work: its progress, and its threads. No pool outlives a call, so forking stays safe."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from numbers import Integral
from typing import TypeAlias, TypeVar

from larm.errors import InputError

# Called with the name of a stage, the steps done, and the steps in all.
Progress: TypeAlias = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


Item = TypeVar("Item")
Result = TypeVar("Result")
_worker = threading.local()


def thread_count(threads: int | None) -> int:
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads must be 1 or more, or None for all cores, not {threads!r}")
    return int(threads)


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Results in the order of the items. An interrupt drops the work that has not started.

    Of a stream of items, only a few are in memory.
    """
    ahead = len(items) if isinstance(items, Sized) else 2 * threads
    if min(threads, ahead) <= 1:
        yield from map(work, items)
        return
    dropped = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "dropped", dropped))
    waiting = deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        dropped.set()
        pool.shutdown(cancel_futures=True)


def end_if_dropped() -> None:
    """For long work in `map_in_threads`, which an interrupt would else have to wait for."""
    if hasattr(_worker, "dropped") and _worker.dropped.is_set():
        raise CancelledError
