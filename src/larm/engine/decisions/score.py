from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from larm.arrays import Array, Floats, frozen
from larm.engine.decisions.base import Decision, Scored
from larm.engine.probabilities import Link, Temperature

_WHOLE = "a score comes from the whole text"
_TRUST, _MOST_STRETCH = 1.0, 1.15
_LEAST_SLOPE = 1e-6  # Where the texts say nothing, the reader's order is still kept.


@dataclass(frozen=True)
class Score(Decision):
    """The answer is a number. The two classes are the ends of its scale, and the reader's margin,
    through a line, says where a text lies between them or beyond."""

    name = "score"
    target = "score"
    tolerances = np.zeros(1)
    refusals = {
        "tolerance": f"{_WHOLE}. Only larm filter stops early, for its cut",
        "precision": "it gives a score, which is not right or wrong. larm test measures its error",
        "calibration": f"{_WHOLE}, so there is no stopping to calibrate",
        "recall": "it gives a score, and has no classes",
        "labels": "it gives a score, and has no classes. Ask for scores(texts), with no labels",
        "stream": f"{_WHOLE}. Ask for scores(texts) once the text has arrived",
    }
    fields = "score", "words_read", "chars_read", "reason"
    measures = {"spearman": "Spearman", "pearson": "Pearson", "mae": "MAE", "rmse": "RMSE"}

    def fit_before_stopping(self, link: Link, whole: Callable[[], Scored]) -> tuple[Self, Link]:
        """Least squares on held-out texts, and then a stretch.

        The reference is each text's place on the scale, from 0 to 1. Least squares alone crowds the
        scores round their mean, so that a high cut keeps too few texts. Half of the way to the
        true spread, by ratio, costs about a hundredth more error.
        """
        scores, evidence, reference, weights = whole()
        margins, places = (scores[:, 1] - scores[:, 0]).astype(float), reference[:, 0]
        weights = weights * (evidence > 0) + 1e-12
        centre, mean = (np.average(own, weights=weights) for own in (margins, places))
        spreads = np.cov([margins, places], aweights=weights, bias=True)
        # Margins come in standard deviations. With a few texts, that says more than they do.
        trust, deviation = _TRUST / weights.sum(), np.sqrt(spreads[1, 1]) or np.std(reference)
        slope = (spreads[0, 1] + trust * deviation) / (spreads[0, 0] + trust)
        slope = float(np.clip(slope, _LEAST_SLOPE, 1 / _LEAST_SLOPE))
        squeeze = slope * np.sqrt(spreads[0, 0]) / max(deviation, 1e-12)
        slope /= float(np.sqrt(np.clip(squeeze, _MOST_STRETCH**-2, 1)))
        return self, link._replace(
            temperature=Temperature(float(np.log(slope)), 0.0, 0.0),
            offsets=frozen(np.array([0, mean - slope * centre], np.float32)),
            is_linear=True,
        )

    def measure(self, true: Floats, given: Floats, best: Any = None) -> dict[str, float | None]:
        from scipy.stats import rankdata

        errors = given - true
        return {
            "spearman": _correlation(rankdata(true), rankdata(given)),
            "pearson": _correlation(true, given),
            "mae": float(np.abs(errors).mean()),
            "rmse": float(np.sqrt(np.mean(errors**2))),
        }

    def describe(self, classes: Array) -> dict[str, Any]:
        return super().describe(classes) | {"classes": [], "scale": classes.tolist()}

    def summary(self, classes: Array) -> list[tuple[str, str]]:
        return [("gives", f"a score, learnt from {classes[0]:g} to {classes[1]:g}")]

    def to_stored(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_stored(cls, classes: int) -> Self:
        if classes != 2:
            raise ValueError("a scale has two ends")
        return cls()


def _correlation(first: Floats, second: Floats) -> float | None:
    """None where one of them is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else None
