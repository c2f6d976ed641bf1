"""Classify one text while it arrives."""

import codecs
import copy
import io
import math
import threading
from functools import partial
from typing import Any, Self

import numpy as np

from larm.arrays import Tensors, take
from larm.engine.long_texts import LengthGuard
from larm.engine.loop import CHARS_READ, CHOICE, REASON
from larm.engine.rule import ALARM, NO_LIMIT, PENDING, Rule
from larm.engine.running import Lane
from larm.errors import InputError, InputTypeError, ModelFileError
from larm.model import store
from larm.model.contents import Contents
from larm.model.verdicts import Verdict, new_verdict


class PartialCharacter:
    """Holds back the start of a character: some bytes of UTF-8, or half a surrogate pair."""

    def __init__(self, held_bytes: bytes = b"", held_text: str = "") -> None:
        self.held_bytes, self.held_text = held_bytes, held_text

    def piece(self, chunk: str | bytes | None) -> str:
        if isinstance(chunk, str):
            text = self.rest() + chunk if chunk and self.held_bytes else chunk
        elif isinstance(chunk, bytes | bytearray | memoryview):
            content = self.held_bytes + chunk
            text, used = codecs.utf_8_decode(content, "replace", False)
            self.held_bytes = content[used:]
        elif chunk is None:
            return ""
        else:
            raise InputTypeError(
                f"a chunk must be a string, UTF-8 bytes or None, not {type(chunk).__name__}"
            )
        if self.held_text:
            text, self.held_text = self.held_text + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self.held_text = text[:-1], text[-1]
        return text

    def rest(self) -> str:
        """What is held back, as it reads if nothing completes it."""
        text = self.held_text + self.held_bytes.decode(errors="replace")
        self.held_bytes, self.held_text = b"", ""
        return text


class Stream:
    """One text, read while it arrives. From `Model.stream` or `Model.resume`.

    However the text is cut into chunks, the verdict is the same. Memory is bounded,
    and a chunk's cost does not depend on what came before.
    """

    def __init__(self, contents: Contents, rule: Rule) -> None:
        contents.decision.require("stream")
        self._contents, reader = contents, contents.reader
        rule = rule._replace(guard=LengthGuard())  # It cannot know what remains.
        self._lane, self._partial = (
            Lane(reader, rule, reader.new_state(1, is_reused=False)),
            PartialCharacter(),
        )
        self._lock = threading.Lock()  # The loop runs without the GIL.
        self._chars_fed = self._chars_read = 0
        self._verdict: Verdict | None = None
        self._is_closed = False
        self._read("", is_final=False)

    def feed(self, chunk: str | bytes | None) -> Verdict | None:
        """Read on. Returns the verdict once there is one; further chunks are then ignored."""
        with self._lock:
            if self._is_closed and chunk:
                raise InputError("the stream is closed: start another with model.stream()")
            if self._verdict is None:
                self._read(self._partial.piece(chunk), is_final=False)
            return self._verdict

    def peek(self) -> Verdict:
        """The verdict so far. Its `words_read` and `chars_read` tell how much has been scored.

        The last word counts only once another character has shown that it is complete.
        """
        with self._lock:
            return self._verdict or self._so_far()

    def close(self) -> Verdict:
        """End the text, and return the final verdict."""
        with self._lock:
            if self._verdict is None:
                self._read(self._partial.rest(), is_final=True)
            self._is_closed = True
            assert self._verdict is not None
            return self._verdict

    def copy(self) -> Self:
        """An independent stream at the same point, for instance to try provisional text."""
        with self._lock:
            other = object.__new__(type(self))
            vars(other).update(vars(self))
            other._lane, other._partial = self._lane.copy(), copy.copy(self._partial)
            other._lock = threading.Lock()
            return other

    def to_bytes(self) -> bytes:
        """The state, for `Model.resume` in any process. It holds hashes of the words read."""
        with self._lock:
            settings = {
                "model": self._contents.fingerprint,
                "is_closed": self._is_closed,
                "held_bytes": self._partial.held_bytes.hex(),
                "held_text": self._partial.held_text,
            }
            tensors = {
                "chars": np.array([self._chars_fed, self._chars_read]),
                "thresholds": self._lane.rule.thresholds,
                "outcome": self._lane.readings.outcomes[0],
                "probabilities": self._lane.readings.probabilities[0],
            }
            return b"".join(store.encode(store.STREAM, settings, tensors | self._lane.save()))

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return resume, (self._contents, self.to_bytes())

    def __repr__(self) -> str:
        verdict = self.peek()
        return f"<larm.Stream: {verdict.label!r}, {verdict.reason}, {verdict.words_read:,} words>"

    def _read(self, piece: str, is_final: bool) -> None:
        self._lane.read(piece, is_final)
        outcomes = self._lane.readings.outcomes
        if (last_word_end := outcomes.item(CHARS_READ)) >= 0:
            self._chars_read = self._chars_fed + last_word_end
        self._chars_fed += len(piece)
        if outcomes.item(REASON) != PENDING:
            self._verdict = self._so_far()

    def _so_far(self) -> Verdict:
        readings = self._lane.readings
        outcome = readings.outcomes[0].tolist()
        outcome[CHARS_READ] = self._chars_read
        return new_verdict(
            self._contents.classes, self._contents.decision, outcome, readings.probabilities[0]
        )


def resume(contents: Contents, state: bytes) -> Stream:
    build = partial(_restore, contents)
    return store.decode(store.STREAM, io.BytesIO(state), "the stream's state", build)


def _restore(contents: Contents, settings: dict[str, Any], tensors: Tensors) -> Stream:
    is_format_1 = settings["format"] == 1
    calibration, classes = contents.calibration, contents.classes.shape
    fingerprint = contents.format_1_fingerprint if is_format_1 else contents.fingerprint
    if settings["model"] != fingerprint:
        raise ModelFileError("is from another model: resume it with the model that made it")
    if is_format_1:
        tensors["thresholds"] = calibration.rule(settings["tolerance"]).thresholds
        tensors["reader.open_word"] = tensors["open_word"]
    thresholds = take(tensors, "thresholds", np.float32, (None,), within=(0, math.inf))
    stream = Stream(contents, calibration.rule(0).stopping_at(thresholds))
    outcome = take(tensors, "outcome", np.int64, (4,), within=(-1, NO_LIMIT))
    if not (0 <= outcome[CHOICE] < classes[0] and 0 <= outcome[REASON] <= ALARM):
        raise ValueError("its verdict is out of range")
    readings = stream._lane.readings
    readings.outcomes[0] = outcome
    readings.probabilities[0] = take(tensors, "probabilities", np.float64, classes, (0, 1))
    stream._lane.restore(tensors)
    chars = take(tensors, "chars", np.int64, (2,), within=(0, NO_LIMIT))
    stream._chars_fed, stream._chars_read = chars.tolist()
    stream._partial = PartialCharacter(
        bytes.fromhex(settings["held_bytes"]), str(settings["held_text"])
    )
    stream._verdict = None if outcome[REASON] == PENDING else stream._so_far()
    stream._is_closed = bool(settings["is_closed"] and stream._verdict)
    return stream
