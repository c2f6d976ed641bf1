from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from larm.arrays import Array, Floats, Ints, frozen
from larm.engine.decisions.base import Decision, marked
from larm.engine.loop import Trace
from larm.engine.probabilities import Link
from larm.engine.rule import ALARMS, Rule
from larm.engine.thresholds import check_tolerance

_NO_TOLERANCE = "a watching model stops only for an alarm, and has false_alarms in its place"


@dataclass(frozen=True)
class Alarms(Decision):
    """Reading stops only when a watched class fires: when its stop score is above 0."""

    watched: tuple[int, ...]  # positions among the classes
    false_alarms: float  # for each stretch
    stretch: int | None = None  # a usual training text's words. Format 1 did not record it

    name = "alarms"
    kind = ALARMS
    tolerances = np.zeros(1)
    openings = ()
    guards_length = False
    refusals = {
        "tolerance": _NO_TOLERANCE,
        "precision": "a watching model has false_alarms in its place",
        "recall": "a watching model finds what its false_alarms allow. Raise those",
        "calibration": f"{_NO_TOLERANCE}. Train it again on texts like yours",
    }

    def rule(self, link: Link) -> Rule:
        is_watched = marked(self.watched, link)
        default_class = int(np.where(is_watched, -1, link.priors).argmax())
        if link.priors.max() > (usual := link.priors[default_class]):
            # A text without evidence raises no alarm, and its probabilities must say the same.
            priors = np.where(is_watched, np.minimum(link.priors, 0.99 * usual), link.priors)
            link = link._replace(priors=frozen(priors / priors.sum()))
        return super().rule(link)._replace(marked=is_watched, default_class=default_class)

    def thresholds(self, trace: Trace, is_loss: Array, reference: Ints, classes: int) -> Floats:
        return np.where(np.isin(np.arange(classes), self.watched), 0, np.inf).astype("f4")[None]

    def describe(self, classes: Array) -> dict[str, Any]:
        watched = classes[list(self.watched)].tolist()
        return super().describe(classes) | {"watch": watched, "false_alarms": self.false_alarms}

    def summary(self, classes: Array) -> list[tuple[str, str]]:
        watched = ", ".join(map(str, classes[list(self.watched)].tolist()))
        stretch = f"{self.stretch:,} words" if self.stretch else "a usual text"
        return [
            ("watches for", f"{watched}, with false alarms of {self.false_alarms:g} in {stretch}")
        ]

    def to_stored(self) -> dict[str, Any]:
        return {"watched": self.watched, "false_alarms": self.false_alarms, "stretch": self.stretch}

    @classmethod
    def from_stored(cls, classes: int, watched: Any, false_alarms: Any, stretch: Any) -> Self:
        if not set() < set(watched) < set(range(classes)):
            raise ValueError("the watched labels are not some of the classes")
        stretch = max(int(stretch), 1) if stretch else None
        return cls(tuple(map(int, watched)), check_tolerance(false_alarms), stretch)
