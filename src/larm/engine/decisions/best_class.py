from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from larm.arrays import frozen
from larm.engine.boundary import MOST_CLASSES, fit_shifts
from larm.engine.decisions.base import Decision, Scored
from larm.engine.probabilities import Link


@dataclass(frozen=True)
class BestClass(Decision):
    """The answer is the likeliest class."""

    name = "best_class"

    def fit_boundary(self, link: Link, whole: Callable[[], Scored]) -> Link:
        if len(link.priors) > MOST_CLASSES:
            return link
        scores, evidence, reference, weights = whole()
        rows = np.flatnonzero((reference[:, 0] < scores.shape[1]) & (evidence > 0))
        shifts = fit_shifts(scores[rows], reference[rows, 0], weights[rows], link.priors)
        return link._replace(shifts=frozen(shifts))

    def to_stored(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_stored(cls, classes: int) -> Self:
        return cls()
