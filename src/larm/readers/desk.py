"""Run a reader over one text at a time, whole or in pieces, with nothing to set up for each."""

from typing import Any, Self

import numpy as np

from larm.base.compiled import unchecked
from larm.base.tensors import Tensors, prefixed, take, under
from larm.readers.loop import NO_LIMIT, NO_TRACE, Rule, new_job, new_readings
from larm.readers.protocol import Reader
from larm.words.memory import locate_strings


class Desk:
    """One lane of the loop. It is for one thread at a time."""

    def __init__(self, reader: Reader, rule: Rule, state: Any = None) -> None:
        self._reader, self._state = reader, state or reader.new_state(1)
        self._spans = np.empty((1, 3), np.int64)
        self.readings = new_readings(1, len(rule.thresholds))
        self._job = new_job(self._spans, rule, self.readings, NO_TRACE, 1, reader.stride)
        self.follow(rule)
        self._locate = unchecked(locate_strings, 0, self._spans)
        self._loop = unchecked(reader.loop, reader.weights, self._state, self._job)

    def follow(self, rule: Rule) -> None:
        self.rule, self._job = rule, self._job._replace(rule=rule)
        self._open_job = self._job._replace(is_final=False)

    def read(self, text: str, is_final: bool) -> None:
        """Fill in `readings`. After a verdict, the next call starts another text."""
        holder = (text,)
        self._locate(id(holder), self._spans)
        self._loop(self._reader.weights, self._state, self._job if is_final else self._open_job)

    def copy(self) -> Self:
        copy = type(self)(self._reader, self.rule, _copied(self._state))
        copy._job.cursors[:] = self._job.cursors
        for target, source in zip(copy.readings, self.readings, strict=True):
            target[:] = source
        return copy

    def save(self) -> Tensors:
        cursor = self._job.cursors[0]
        return {
            "words_read": np.array([cursor["words_read"]]),
            "open_word": np.array([cursor["exists"], cursor["is_run"] & 1, cursor["hash"]]),
            **prefixed("reader", self._reader.save_lane(self._state, 0)),
        }

    def restore(self, tensors: Tensors) -> None:
        """For a desk that has read nothing."""
        cursor = self._job.cursors[0]
        cursor["words_read"] = take(tensors, "words_read", np.int64, (1,), (0, NO_LIMIT // 2))[0]
        exists, is_run, cursor["hash"] = take(tensors, "open_word", np.uint64, (3,))
        cursor["exists"], cursor["is_run"] = bool(exists), 2**64 - 1 if is_run else 0
        self._reader.restore_lane(self._state, 0, under("reader", tensors))


def _copied(state: Any) -> Any:
    return state.copy() if isinstance(state, np.ndarray) else state._make(map(_copied, state))
