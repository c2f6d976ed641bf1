"""The one way in which larm calls a user's function: for teachers, audits and the cascade."""

import asyncio
import inspect
import math
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from larm.errors import InputError, in_one_line
from larm.outside.failures import attempts_for, is_busy, retry_after

PATIENCE = 65.0  # seconds of waiting without an answer: rate limits are mostly by the minute
ASYNC_CONCURRENCY = 8
_LONGEST_RETRY_AFTER = 600
_BUSY_WAIT = wait_random_exponential(multiplier=0.1, min=0.05, max=10)
_LARGEST_LIST, _LARGEST_PAID_LIST, _TRIAL_LIST = 64, 32, 4
_LOCAL_SECONDS = 0.001  # No service answers faster.


class Failure(NamedTuple):
    """In an output's place: the function threw on this item."""

    error: str


class OutageError(InputError):
    """The function keeps failing, whatever it is given."""


# Takes some items' positions and their outputs. It is never called twice at once.
Receiver: TypeAlias = Callable[[list[int], list[Any]], None]


class Caller:
    """Sends items to a function that takes a list, and gives an output for each.

    A call is one item sent, unless a busy service turns it away.

    Args:
        contract: What the function should do, for the error if it does not.
        concurrency: The most calls at once, of one item each. None sends lists, one at a time,
            unless the function is async.
        is_paid: Retry every kind of error, and send no list whose failure would waste answers.
    """

    def __init__(
        self,
        function: Callable[[list[Any]], Any],
        contract: str,
        max_calls: int | None = None,
        concurrency: int | None = None,
        is_paid: bool = False,
    ) -> None:
        if concurrency is None and is_async(function):
            concurrency = ASYNC_CONCURRENCY
        self._function, self._contract, self._is_paid = function, contract, is_paid
        self._workers, self._sizes = concurrency or 1, _ListSizes(is_paid, not concurrency)
        self.max_calls = max_calls
        self.calls = self.retries = 0  # The retries are among the calls.
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._resume_at = self._waited = 0.0
        self._given_up = 0  # items since the last answer
        self._expects_failures = False

    def call(self, items: Sequence[Any], receive: Receiver, have_failed: bool = False) -> None:
        """Items beyond `max_calls` are left out. Calls under way are received even on an error.

        Items that `have_failed` before may well fail in a row, which is then no sign of an outage.
        """
        waiting, self._waited, self._expects_failures = deque(range(len(items))), 0, have_failed
        self._stop.clear()
        if (workers := min(self._workers, len(items))) <= 1:
            return self._work(items, waiting, receive)
        with ThreadPoolExecutor(workers) as pool:
            try:
                jobs = [pool.submit(self._work, items, waiting, receive) for _ in range(workers)]
                for job in jobs:
                    job.result()
            finally:
                self._stop.set()
        return None

    def _work(self, items: Sequence[Any], waiting: deque[int], receive: Receiver) -> None:
        try:
            while rows := self._take(waiting):
                batch = [items[row] for row in rows]
                outputs = self._send_list(batch) if len(rows) > 1 else self._send_one(batch)
                with self._lock:
                    waiting.extendleft(reversed(rows[len(outputs) :]))
                    if outputs:
                        receive(rows[: len(outputs)], outputs)
        except CancelledError:  # Another worker has the error.
            pass
        except BaseException:
            self._stop.set()
            raise

    def _take(self, waiting: deque[int]) -> list[int]:
        self._sleep(0)
        with self._lock:
            size = min(self._sizes.next(), len(waiting), self._calls_left())
            self.calls += size
            return [waiting.popleft() for _ in range(size)]

    def _calls_left(self) -> Any:
        return math.inf if self.max_calls is None else max(self.max_calls - self.calls, 0)

    def _send_list(self, batch: list[Any]) -> list[Any]:
        """One item may spoil a list, so what it leaves unanswered goes again in smaller ones."""
        try:
            return self._send(batch)
        except _ThrownError as thrown:
            error, outputs = thrown.args
        if is_busy(error):
            self.calls -= len(batch) - len(outputs)
            self._sleep(self._pause_for(error))
        else:
            self.retries += len(batch) - len(outputs)
        return list(outputs)

    def _send_one(self, batch: list[Any]) -> list[Any]:
        attempts = 0  # that counted as calls

        def gives_up(state: RetryCallState) -> bool:
            nonlocal attempts
            if is_busy(error := _error_in(state)):
                return False
            with self._lock:
                attempts += 1
                if not self._is_paid or attempts >= attempts_for(error) or not self._calls_left():
                    self._given_up += 1
                    return True
                self.calls, self.retries = self.calls + 1, self.retries + 1
            return False

        retrying = Retrying(
            retry=retry_if_exception_type(_ThrownError),
            stop=gives_up,
            wait=self._back_off,
            sleep=self._sleep,
            retry_error_callback=lambda state: [Failure(in_one_line(_error_in(state)))],
        )
        return retrying(self._send, batch)

    def _back_off(self, state: RetryCallState) -> float:
        if is_busy(error := _error_in(state)):
            seconds = max(self._pause_for(error), _BUSY_WAIT(state))
        elif self._expects_failures or not self._is_paid:
            return 0
        else:  # Short for one bad item, and longer if others have failed since the last answer.
            others = self._given_up if self._sizes.answered else 0
            seconds = min(0.005 * 2.0 ** min(state.attempt_number + others, 10), 1)
        if self._waited > PATIENCE:
            raise OutageError(f"it has kept failing for a minute ({in_one_line(error)})") from error
        self._waited += seconds / self._workers
        return seconds

    def _pause_for(self, error: Exception) -> float:
        """Retry-After holds for every worker."""
        if (seconds := retry_after(error) or 0) > _LONGEST_RETRY_AFTER:
            raise OutageError(
                f"it asks for a pause of {seconds / 60:,.0f} minutes ({in_one_line(error)})"
            ) from error
        with self._lock:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)
        return seconds

    def _sleep(self, seconds: float) -> None:
        self._stop.wait(seconds)
        while (left := self._resume_at - time.monotonic()) > 0 and not self._stop.wait(left):
            pass
        if self._stop.is_set():
            raise CancelledError

    def _send(self, batch: list[Any]) -> list[Any]:
        outputs, start = list[Any](), time.perf_counter()
        try:
            given = self._function(list(batch))
            if inspect.isawaitable(given):
                given = asyncio.run_coroutine_threadsafe(_awaited(given), _event_loop()).result()
            if hasattr(given, "columns") and hasattr(given, "to_dict"):  # pandas
                given = given.to_dict("records")
            if is_list := np.iterable(given) and not isinstance(given, str | bytes | Mapping):
                outputs.extend(given)  # A generator that throws leaves what it gave.
        except Exception as error:  # The function is someone else's code.
            self._sizes.note_failure()
            raise _ThrownError(error, outputs[: len(batch) - 1]) from error
        if not is_list or len(outputs) != len(batch):
            gave = outputs if is_list else given
            raise InputError(f"{self._contract}. For {len(batch)} it gave {gave!r:.80}")
        self._sizes.note_answers(len(batch), time.perf_counter() - start)
        self._waited = self._given_up = 0
        return outputs


class _ListSizes:
    """Lists start again from one item after a failure, and stay short while failures are common.

    A paid function that only loops over its list would lose the earlier answers when one throws.
    It gains nothing from lists, which a short one shows, and then gets none.
    """

    def __init__(self, is_paid: bool, takes_lists: bool) -> None:
        self._largest = (_LARGEST_PAID_LIST if is_paid else _LARGEST_LIST) if takes_lists else 1
        self._is_on_trial, self._quickest = is_paid, math.inf
        self._in_a_row = 0 if is_paid else self._largest
        self.answered = self._failures = 0

    def next(self) -> int:
        if self._is_on_trial:
            return min(_TRIAL_LIST, self._largest) if self._in_a_row >= _TRIAL_LIST else 1
        affordable = (self.answered + 2 * _LARGEST_LIST) // (2 * self._failures + 1)
        return max(min(self._largest, self._in_a_row, affordable), 1)

    def note_failure(self) -> None:
        self._in_a_row, self._failures = 0, self._failures + 1
        if self._is_on_trial and _LOCAL_SECONDS < self._quickest < math.inf:
            self._largest = 1  # The trial is not worth the answers that it could lose.

    def note_answers(self, count: int, seconds: float) -> None:
        self.answered, self._in_a_row = self.answered + count, self._in_a_row + count
        if count == 1:
            self._quickest = min(self._quickest, seconds)
        elif self._is_on_trial and count == _TRIAL_LIST:
            is_loop = self._quickest > _LOCAL_SECONDS and seconds > count * self._quickest / 2
            self._is_on_trial, self._largest = False, 1 if is_loop else self._largest


class _ThrownError(Exception):
    """Its arguments are the function's own exception, and the outputs that came before it."""


def _error_in(state: RetryCallState) -> Exception:
    return state.outcome.exception().args[0]  # type: ignore[union-attr, no-any-return]


def is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _event_loop() -> asyncio.AbstractEventLoop:
    with _STARTING:
        return _loop_of(os.getpid())


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """In a thread, since the caller may be inside a loop of its own, as in a notebook. It is never
    closed, since a client's open connections belong to it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="larm-async", daemon=True).start()
    return loop


_STARTING = threading.Lock()
