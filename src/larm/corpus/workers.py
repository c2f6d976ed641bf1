"""Shards side by side. No worker outlives its parent.

Parsing holds the GIL for about a quarter of the time, so more than two shards take processes.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# It takes an item, a number of threads, and a function to call with the bytes done so far.
Work: TypeAlias = Callable[[Item, int, Callable[[int], None]], Result]

_MOST_SHARDS_IN_THREADS = 2
_MOST_AT_ONCE = 61 if sys.platform == "win32" else sys.maxsize  # the limit of its process pools
_SECONDS_BETWEEN_REPORTS = 0.1
_worker: dict[str, Any] = {}  # what a worker process was started with


class _StoppedError(Exception):
    """The run is over."""


def run_all(
    work: Work[Item, Result],
    items: Sequence[Item],
    cores: int,
    may_copy: bool,
    report: Callable[[int], None],
) -> list[Result]:
    """`may_copy` says whether `work` is small enough for each process to have its own."""
    if not items:
        return []
    at_once = min(cores, len(items), _MOST_AT_ONCE)
    pool: futures.Executor
    # The bytes done of each item, and last, whether to stop.
    if may_copy and at_once > _MOST_SHARDS_IN_THREADS:
        context = multiprocessing.get_context("spawn")
        state: Any = context.RawArray("q", len(items) + 1)
        # Pickled apart, so that starting a worker does not wait for its imports.
        arguments = pickle.dumps(work), state
        pool, given = futures.ProcessPoolExecutor(at_once, context, _start, arguments), None
    else:
        state = [0] * (len(items) + 1)
        pool, given = futures.ThreadPoolExecutor(at_once), {"work": work, "state": state}
    try:
        # The last items to start take over the cores that the others will leave.
        threads = [-(-cores // at_once)] * len(items)
        if len(items) > at_once > 1:
            threads[1 - at_once :] = [2] * (at_once - 1)
        tasks = [pool.submit(_run, given, at, item, threads[at]) for at, item in enumerate(items)]
        results: list[Result] = []
        while len(results) < len(tasks):
            futures.wait([tasks[len(results)]], _SECONDS_BETWEEN_REPORTS)
            while len(results) < len(tasks) and tasks[len(results)].done():
                results.append(tasks[len(results)].result())
            report(sum(state[:-1]))
        return results
    except futures.BrokenExecutor:
        raise ChildProcessError(
            "a worker was killed: is there memory for a model in each? The same command resumes, "
            "and --threads sets their number"
        ) from None
    finally:
        state[-1] = 1
        pool.shutdown(cancel_futures=True)


def _run(given: dict[str, Any] | None, at: int, item: Any, threads: int) -> Any:
    work, state = (given or _worker)["work"], (given or _worker)["state"]

    def advance(done: int) -> None:
        if state[-1]:
            raise _StoppedError
        state[at] = done

    return work(item, threads, advance)


def _start(work: bytes, state: Any) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent says when to stop.
    threading.Thread(target=end_with_parent, daemon=True).start()
    _worker.update(work=pickle.loads(work), state=state)
