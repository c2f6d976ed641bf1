"""A calibration: a decision with its probabilities, and where it stops at each tolerance."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from larm.arrays import Array, Floats, Tensors, prefixed, take, under
from larm.engine.decisions import DECISIONS, BestClass, Decision
from larm.engine.probabilities import Bend, Link, Temperature, new_link
from larm.engine.rule import Rule
from larm.engine.thresholds import rows_needed
from larm.errors import InputError, ModelFileError

USUAL_TOLERANCE = 0.01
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
    lengths: tuple[int, ...] = ()  # the texts' 5th, 50th and 95th percentile, in words
    abstention: Abstention | None = None

    @classmethod
    def none(cls, link: Link) -> Self:
        """For a model that no text has been held out for. It reads whole texts."""
        stops = Stops(np.zeros(1), np.full((1, 1), np.inf, np.float32), np.ones(1), np.ones(1))
        return cls(BestClass(), link, 0.0, stops, "nothing", 0, 1.0)

    def with_tolerance(self, tolerance: float) -> Self:
        return replace(self, tolerance=self.decision.own_tolerance(tolerance))

    @property
    def default_tolerance(self) -> float | None:
        return self.tolerance

    def summary(self, classes: Array) -> list[tuple[str, str]]:
        """Lines for `larm info`."""
        own = [] if self.tolerance is None else [("tolerance", f"{self.tolerance:g}")]
        return [*self.decision.summary(classes), *own]

    def level(self, tolerance: float | None) -> int:
        """The row of `stops` for a tolerance."""
        return loosest_within(self.stops.tolerances, tolerance or 0)

    def rule(self, tolerance: float | None, precision: float | None = None) -> Rule:
        rule = self.decision.rule(self.link)
        if precision is not None:
            tolerances, cutoffs, low_scores, score_weights = self._abstention()
            at = loosest_within(tolerances, tolerance or 0)
            cutoff = cutoffs[at, PRECISIONS.searchsorted(precision - 1e-9)]
            rule = rule._replace(
                least_sureness=float(cutoff),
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
        shown = PRECISIONS[np.isfinite(cutoffs[loosest_within(tolerances, tolerance or 0)])]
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

    def describe(self) -> dict[str, Any] | None:
        """How the held-out texts fared. Without true labels there is agreement, not accuracy."""
        if self.reference == "nothing":
            return None
        level, has_labels = self.level(self.tolerance), self.reference == "labels"
        share_right = float(self.stops.accuracies[level])
        return {
            "rows": self.rows,
            "accuracy": share_right if has_labels else None,
            "accuracy_whole": self.accuracy_whole if has_labels else None,
            "share_read": float(self.stops.shares_read[level]),
            **({} if has_labels else {"agreement": share_right, "agreement_with": self.reference}),
        }

    def to_stored(self) -> tuple[dict[str, Any], Tensors]:
        settings = {
            "decision": {"name": self.decision.name, **self.decision.to_stored()},
            "is_exclusive": self.link.is_exclusive,
            "tolerance": self.tolerance,
            "reference": self.reference,
            "held_out": self.rows,
            "accuracy_whole": self.accuracy_whole,
            "lengths": self.lengths,
        }
        tensors = {"priors": self.link.priors, "temperature": np.array(self.link.temperature)}
        tensors |= prefixed("ladder", self.stops._asdict())
        if not self.link.is_exclusive:
            tensors |= {"offsets": self.link.offsets, "bend": np.array(self.link.bend)}
        if self.abstention:
            tensors |= prefixed("abstention", self.abstention._asdict())
        return settings, tensors

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors, classes: int) -> Self:
        fields = dict(settings["decision"])
        if (name := fields.pop("name")) not in DECISIONS:
            raise ModelFileError(f"needs the decision {name!r:.40}: upgrade larm")
        decision = DECISIONS[name].from_stored(classes, **fields)
        if settings["reference"] not in get_args(Reference) or len(settings["lengths"]) % 3:
            raise ValueError("its notes on the held-out texts are not valid")
        abstention = under("abstention", tensors)
        return cls(
            decision,
            _link(tensors, classes, bool(settings["is_exclusive"])),
            decision.own_tolerance(settings["tolerance"]),
            _stops(under("ladder", tensors), classes),
            settings["reference"],
            int(settings["held_out"]),
            float(settings["accuracy_whole"]),
            tuple(map(int, settings["lengths"][:3])),
            _abstention(abstention) if abstention else None,
        )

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


def _link(tensors: Tensors, classes: int, is_exclusive: bool) -> Link:
    priors = take(tensors, "priors", np.float64, (classes,), within=(0, 1))
    if is_exclusive and abs(priors.sum() - 1) > 1e-9:
        raise ValueError("the priors do not sum to 1")
    temperature = Temperature(*take(tensors, "temperature", "f8", (3,), (-99, 99)).tolist())
    if abs(temperature.slope) > 1 or not 0 <= temperature.doubt < 1:
        raise ValueError("the temperature is out of range")
    link = new_link(priors, is_exclusive)._replace(temperature=temperature)
    if is_exclusive:
        return link
    bend = Bend(*take(tensors, "bend", np.float64, (2,), (-99, 99)).tolist())
    if not 0.01 <= bend.damping <= 1:
        raise ValueError("the bend is out of range")
    offsets = take(tensors, "offsets", np.float32, (classes,), (-1e5, 1e5))
    return link._replace(offsets=offsets, bend=bend)


def _tolerances(tensors: Tensors) -> Floats:
    tolerances = take(tensors, "tolerances", np.float64, (None,), within=(0, 1))
    if tolerances[0] != 0 or np.any(np.diff(tolerances) <= 0):
        raise ValueError("the tolerances do not ascend from 0")
    return tolerances


def _stops(tensors: Tensors, classes: int) -> Stops:
    tolerances = _tolerances(tensors)
    thresholds = take(tensors, "thresholds", np.float32, (len(tolerances), None), (0, math.inf))
    if thresholds.shape[1] not in (1, 2, classes):
        raise ValueError("thresholds has the wrong shape")
    return Stops(
        tolerances,
        thresholds,
        take(tensors, "accuracies", np.float64, tolerances.shape, within=(0, 1)),
        take(tensors, "shares_read", np.float64, tolerances.shape, within=(0, 1)),
    )


def _abstention(tensors: Tensors) -> Abstention:
    tolerances = _tolerances(tensors)
    shape = len(tolerances), len(PRECISIONS)
    return Abstention(
        tolerances,
        take(tensors, "cutoffs", np.float32, shape, within=(-1e5, math.inf)),
        take(tensors, "low_scores", np.float32, tolerances.shape, within=(-1e30, 1e30)),
        take(tensors, "score_weights", np.float32, tolerances.shape, within=(0, 1e5)),
    )
