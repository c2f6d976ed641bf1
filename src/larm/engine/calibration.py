"""A calibration: a decision with its probabilities, and where it stops at each tolerance."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.decisions import Decision
from larm.engine.long_texts import LengthGuard
from larm.engine.probabilities import Link
from larm.engine.recall import RecallTarget
from larm.engine.rule import Rule
from larm.engine.thresholds import rows_needed
from larm.errors import InputError

USUAL_TOLERANCE = 0.01
LEAST_SAVING = 0.2  # of the words. For less, stopping is not worth its losses, and may be slower.
PRECISIONS = np.r_[500:900:5, 900:1000] / 1000
# What the held-out texts' answers were compared with.
Reference: TypeAlias = Literal["labels", "whole texts", "teacher", "nothing"]


class Stops(NamedTuple):
    tolerances: Floats  # ascending from 0
    thresholds: Floats  # (tolerances, answers): infinite where whole texts are read
    accuracies: Floats  # (tolerances,): on the held-out texts, against the reference
    shares_read: Floats  # (tolerances,): likewise


class Abstention(NamedTuple):
    """How sure an answer must be for each of `PRECISIONS`, when stopping at a few tolerances."""

    tolerances: Floats
    cutoffs: Floats  # (tolerances, precisions): infinite where nothing can be answered
    low_scores: Floats  # (tolerances,): see `Rule`
    score_weights: Floats  # (tolerances,)


@dataclass(frozen=True, eq=False)
class Calibration:
    decision: Decision
    link: Link
    tolerance: float | None  # the one in use unless the caller gives another
    stops: Stops
    reference: Reference
    rows: int
    accuracy_whole: float
    abstention: Abstention | None = None
    guard: LengthGuard = LengthGuard()  # noqa: RUF009
    least_saving: float = 0.0  # If stopping saves less, it must be asked for.
    recall: tuple[RecallTarget, ...] = ()
    counts: Ints | None = None  # (classes, 3): whole texts that have a class, were given it, both
    measures: dict[str, float | None] | None = None  # the decision's, where there is no accuracy

    @classmethod
    def none(cls, link: Link, decision: Decision) -> Self:
        """For a model that no text has been held out for. It reads whole texts."""
        stops = Stops(np.zeros(1), np.full((1, 1), np.inf, np.float32), np.ones(1), np.ones(1))
        return cls(decision, link, decision.own_tolerance(0), stops, "nothing", 0, 1.0)

    def with_tolerance(self, tolerance: float) -> Self:
        return replace(self, tolerance=self.decision.own_tolerance(tolerance))

    @property
    def default_tolerance(self) -> float | None:
        """The one for a caller who names none."""
        saving = 1 - self.stops.shares_read[self.level(self.tolerance)]
        return self.tolerance and (self.tolerance if saving >= self.least_saving else 0.0)

    def level(self, tolerance: float | None) -> int:
        """The row of `stops` for a tolerance."""
        return loosest_within(self.stops.tolerances, tolerance or 0)

    def rule(self, tolerance: float | None, precision: float | None = None) -> Rule:
        rule = self.decision.rule(self.link)._replace(guard=self.guard)
        if precision is not None:
            tolerances, cutoffs, low_scores, score_weights = self._abstention()
            by_tolerance = cutoffs[:, PRECISIONS.searchsorted(precision - 1e-9)]
            at = loosest_within(tolerances, tolerance or 0)
            at *= bool(np.isfinite(by_tolerance[at]))  # Whole texts may yet show it.
            rule = rule._replace(
                least_sureness=float(by_tolerance[at]),
                low_score=float(low_scores[at]),
                score_weight=float(score_weights[at]),
            )
            tolerance = tolerances[at]
        return rule.stopping_at(self.stops.thresholds[self.level(tolerance)])

    def why_whole(self, tolerance: float | None) -> str | None:
        """Why a positive tolerance nevertheless reads whole texts, if it does."""
        if not tolerance:
            return None
        if self.reference == "nothing":
            return (
                "reading whole texts: this model has not been calibrated for stopping. Run larm "
                "calibrate, or model.calibrate, on some of your texts; they need no labels."
            )
        level = self.level(tolerance)
        needed = rows_needed(self.stops.tolerances[level] or tolerance)
        if self.rows >= needed or np.isfinite(self.stops.thresholds[level]).any():
            return None
        return (
            f"reading whole texts: a tolerance of {tolerance:g} takes {needed:,} distinct "
            f"held-out texts to check, and this model had {self.rows:,}. "
            "Train on more rows, run larm calibrate on more texts, or raise the tolerance."
        )

    def precision_caveat(self, tolerance: float | None, precision: float) -> str | None:
        """Why a precision leaves every text unsure, or reads whole texts, if it does."""
        tolerances, cutoffs, *_ = self._abstention()
        usable = cutoffs[[0, loosest_within(tolerances, tolerance or 0)]]
        shown = PRECISIONS[np.isfinite(usable).any(axis=0)]
        if precision > shown.max(initial=0) + 1e-9:
            lower = f"Ask for {shown[-1]:g} or less" if len(shown) else "Do without a precision"
            return (
                f"every text is unsure: a precision of {precision:g} could not be shown on this "
                f"model's held-out texts. That takes {rows_needed(1 - precision):,} sure answers "
                f"without an error, and more for each error. {lower}, or give more labelled texts "
                "to larm train, or to larm calibrate with --label."
            )
        if tolerance and len(tolerances) == 1:
            return (
                "reading whole texts: this model was last calibrated without labels, so it cannot "
                "keep a precision while stopping early. Run larm calibrate with --label."
            )
        return None

    def _abstention(self) -> Abstention:
        self.decision.require("precision")
        if self.abstention is None:
            raise InputError(
                "this model has not been calibrated for a precision: run larm calibrate with "
                "--label, or model.calibrate, on labelled texts that it was not trained on"
            )
        return self.abstention


def check_precision(precision: object) -> float:
    is_number = isinstance(precision, Real) and not isinstance(precision, bool)
    if not (is_number and 0 < float(precision) <= PRECISIONS[-1]):  # type: ignore[arg-type]
        raise InputError(
            f"precision must be a share above 0 and at most {PRECISIONS[-1]:g}, not "
            f"{precision!r}: 0.97 answers only what it can get 97% right"
        )
    return float(precision)  # type: ignore[arg-type]


def loosest_within(tolerances: Floats, tolerance: float) -> int:
    return int(tolerances.searchsorted(tolerance + 1e-9, side="right")) - 1
