"""Run the loop: over a batch on several threads, or over one text at a time."""

from array import array
from typing import Any, Self

import numpy as np

from larm.arrays import Floats, Tensors, as_row, prefixed, take, under
from larm.engine.decisions import BestClass
from larm.engine.loop import Readings, Trace, new_job, new_readings
from larm.engine.probabilities import new_link
from larm.engine.protocol import Reader
from larm.engine.rule import NO_LIMIT, Rule
from larm.native.compiler import unchecked
from larm.native.memory import locate_strings
from larm.native.packed import pack
from larm.tasks import map_in_threads
from larm.text.texts import Texts

# In units of text. A piece is worth a thread's start, yet short enough to interrupt.
_SMALLEST_PIECE, _LARGEST_PIECE = 1 << 17, 1 << 20
_MOST_RULES = 64  # that a lane stays prepared for


class Runner:
    """Reads batches for any number of threads, and keeps its states, with their caches."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._weights = reader, pack(reader.weights)
        self._idle_states: list[Any] = []
        self._idle_lanes: list[Lane] = []

    def read_one(self, text: str, rule: Rule) -> tuple[list[int], "array[float]"]:
        """Its outcome and its probabilities. A batch's set-up outlasts ten texts."""
        try:
            lane = self._idle_lanes.pop()
        except IndexError:
            lane = Lane(self._reader, rule, self._reader.new_state(1, is_reused=True))
        if lane.rule is not rule:
            lane.follow(rule)
        lane.read(text, True)
        found = lane.outcome.tolist(), lane.probabilities[:]
        self._idle_lanes.append(lane)
        return found

    def read(
        self,
        texts: Texts,
        rule: Rule,
        threads: int,
        trace: Trace | None = None,
        probabilities: bool = False,
        scores: bool = False,
    ) -> Readings:
        reader, lanes = self._reader, self._reader.pace.lanes
        readings = new_readings(len(texts), len(rule.marked), probabilities, scores)

        def read_piece(piece: slice) -> None:
            out, spans = Readings._make(column[piece] for column in readings), texts.spans[piece]
            piece_trace = trace and trace._replace(starts=trace.starts[piece.start :])
            job = new_job(spans, reader.pace, rule, out, piece_trace, min(lanes, len(spans)))
            try:
                state = self._idle_states.pop()
            except IndexError:
                state = pack(reader.new_state(lanes, is_reused=True))
            reader.loop(self._weights, state, pack(job))
            self._idle_states.append(state)

        for _ in map_in_threads(read_piece, _pieces(texts, threads), threads):
            pass
        return readings


def whole_text_scores(reader: Reader, texts: Texts, classes: int, threads: int) -> Floats:
    rule = BestClass().rule(new_link(np.full(classes, 1 / classes)))
    return Runner(reader).read(texts, rule, threads, scores=True).scores


def _pieces(texts: Texts, threads: int) -> list[slice]:
    units = int(texts.lengths.sum())
    rounds = 1 + units // (threads * _LARGEST_PIECE)
    count = min(1 + units // _SMALLEST_PIECE, threads * rounds)
    size = max(1, -(-len(texts) // count))
    return [slice(start, start + size) for start in range(0, len(texts), size)]


class Lane:
    """Reads one text at a time, whole or in pieces, with nothing to set up. For one thread."""

    def __init__(self, reader: Reader, rule: Rule, state: Any) -> None:
        self._reader, self._state = reader, state
        self._spans = np.empty((1, 3), np.int64)
        # Python's own arrays are copied in a fifth of the time of NumPy's.
        self.outcome, self.probabilities = array("q", [0] * 4), array("d", [0] * len(rule.marked))
        self.readings = new_readings(1, len(rule.marked), False, scores=True)._replace(
            outcomes=as_row(self.outcome), probabilities=as_row(self.probabilities)
        )
        self._job = new_job(self._spans, reader.pace, rule, self.readings, None, 1)
        self._weights, self._packed_state = pack(reader.weights), pack(state)
        self._jobs: dict[int, tuple[Any, ...]] = {}
        self.follow(rule)
        self._locate = unchecked(locate_strings, 0, self._spans)

    def follow(self, rule: Rule) -> None:
        if id(rule) not in self._jobs:  # Each entry keeps its rule, and with it that id.
            if len(self._jobs) == _MOST_RULES:
                self._jobs.clear()
            job = self._job._replace(rule=rule)
            final, unfinished = pack(job), pack(job._replace(is_final=False))
            loop = unchecked(self._reader.loop, self._weights, self._packed_state, final)
            self._jobs[id(rule)] = rule, loop, final, unfinished
        self.rule, self._loop, self._final_job, self._open_job = self._jobs[id(rule)]

    def read(self, text: str, is_final: bool) -> None:
        """Fill in `readings`. After a verdict, the next call starts another text."""
        holder = (text,)
        self._locate(id(holder), self._spans)
        self._loop(
            self._weights, self._packed_state, self._final_job if is_final else self._open_job
        )

    def copy(self) -> Self:
        copy = type(self)(self._reader, self.rule, _copied(self._state))
        copy._job.cursors[:] = self._job.cursors
        for target, source in zip(copy.readings, self.readings, strict=True):
            target[:] = source
        return copy

    def save(self) -> Tensors:
        return {
            "words_read": self._job.cursors["words_read"],
            **prefixed("reader", self._reader.save_lane(self._state, 0)),
        }

    def restore(self, tensors: Tensors) -> None:
        """For a lane that has read nothing."""
        cursor = self._job.cursors[0]
        cursor["words_read"] = take(tensors, "words_read", np.int64, (1,), (0, NO_LIMIT // 4))[0]
        cursor["is_begun"] = 1
        self._reader.restore_lane(self._state, 0, under("reader", tensors))


def _copied(state: Any) -> Any:
    if isinstance(state, np.ndarray):
        return state.copy() if state.flags.writeable else state
    return state._make(map(_copied, state))
