"""Texts that were read to their ends, and how they would have fared under some thresholds."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.engine.long_texts import LengthGuard, margins_for
from larm.engine.loop import Trace
from larm.engine.thresholds import first_stops


class Figures(NamedTuple):
    accuracy: float
    share_lost: float
    share_read: float


class Replay(NamedTuple):
    trace: Trace
    sizes: Ints  # of the texts, in bytes
    reference: Ints  # (texts, width): the right answers
    errors: Ints  # of each entry's answer

    @property
    def ends(self) -> Ints:
        return self.trace.starts[1:] - 1

    def for_entries(self, values: Array) -> Array:
        return np.repeat(values, np.diff(self.trace.starts), axis=0)

    def guarded(self, guard: LengthGuard) -> "Replay":
        """As a batch reads them. The words that are left stand for the bytes."""
        if guard == LengthGuard():
            return self
        words = self.trace.words
        counted = words[self.ends] * np.minimum(guard.very_long / self.sizes.clip(1), 1)
        left = (1 - words / self.for_entries(counted.clip(1).astype(np.float32))).clip(0)
        margins = self.for_entries(margins_for(guard, self.sizes).astype(np.float32))
        scores = (self.trace.stop_scores / (1 + margins * left)).astype(np.float32)
        return self._replace(trace=self.trace._replace(stop_scores=scores))

    def figures(self, thresholds: Floats) -> Figures:
        stops, words = first_stops(self.trace, thresholds), self.trace.words
        errors, total = self.errors[stops], words[self.ends].sum()
        return Figures(
            float(np.mean(errors == 0)),
            float(np.mean(errors > self.errors[self.ends])),
            float(words[stops].sum() / total) if total else 1.0,
        )
