"""A calibration as settings and tensors. What comes from a file is checked."""

import math
from typing import Any, get_args

import numpy as np

from larm.arrays import Floats, Tensors, prefixed, take, under
from larm.engine.calibration import PRECISIONS, Abstention, Calibration, Reference, Stops
from larm.engine.decisions import DECISIONS
from larm.engine.long_texts import LengthGuard
from larm.engine.probabilities import Bend, Link, Temperature, new_link
from larm.engine.recall import RecallTarget
from larm.errors import ModelFileError

_LADDER = "tolerances", "thresholds", "accuracies", "shares_read"
_ABSTENTION = "tolerances", "cutoffs", "low_scores", "score_weights"


def to_stored(calibration: Calibration) -> tuple[dict[str, Any], Tensors]:
    link = calibration.link
    settings = {
        "decision": {"name": calibration.decision.name, **calibration.decision.to_stored()},
        "is_exclusive": link.is_exclusive,
        "tolerance": calibration.tolerance,
        "reference": calibration.reference,
        "held_out": calibration.rows,
        "accuracy_whole": calibration.accuracy_whole,
        "least_saving": calibration.least_saving,
        "recall": [[t.label, t.recall, t.lift, t.precision_without] for t in calibration.recall],
        "measures": calibration.measures,
        "is_linear": link.is_linear,
    }
    tensors = {"priors": link.priors, "temperature": np.array(link.temperature)}
    tensors |= prefixed("ladder", dict(zip(_LADDER, calibration.stops, strict=True)))
    if not link.is_exclusive or link.is_linear:
        tensors |= {"offsets": link.offsets, "bend": np.array(link.bend)}
    if link.shifts.any():
        tensors["shifts"] = link.shifts
    if calibration.guard != LengthGuard():
        tensors["guard"] = np.array(calibration.guard)
    if calibration.counts is not None:
        tensors["counts"] = calibration.counts
    if calibration.abstention:
        tensors |= prefixed(
            "abstention", dict(zip(_ABSTENTION, calibration.abstention, strict=True))
        )
    return settings, tensors


def from_stored(settings: dict[str, Any], tensors: Tensors, classes: int) -> Calibration:
    fields = dict(settings["decision"])
    if (name := fields.pop("name")) not in DECISIONS:
        raise ModelFileError(f"needs the decision {name!r:.40}: upgrade larm")
    decision = DECISIONS[name].from_stored(classes, **fields)
    if settings["reference"] not in get_args(Reference):
        raise ValueError("its notes on the held-out texts are not valid")
    abstention, measures = under("abstention", tensors), settings["measures"]
    return Calibration(
        decision,
        _link(tensors, classes, bool(settings["is_exclusive"]), bool(settings["is_linear"])),
        decision.own_tolerance(settings["tolerance"]),
        _stops(under("ladder", tensors), classes),
        settings["reference"],
        int(settings["held_out"]),
        float(settings["accuracy_whole"]),
        _abstention(abstention) if abstention else None,
        _guard(tensors),
        float(settings["least_saving"]),
        tuple(_target(classes, *stored) for stored in settings["recall"]),
        take(tensors, "counts", np.int32, (classes, 3), (0, 2**31))
        if "counts" in tensors
        else None,
        measures and {name: _number(measures[name]) for name in decision.measures},
    )


def _link(tensors: Tensors, classes: int, is_exclusive: bool, is_linear: bool) -> Link:
    priors = take(tensors, "priors", np.float64, (classes,), within=(0, 1))
    if is_exclusive and abs(priors.sum() - 1) > 1e-9:
        raise ValueError("the priors do not sum to 1")
    temperature = Temperature(*take(tensors, "temperature", "f8", (3,), (-99, 99)).tolist())
    if abs(temperature.slope) > 1 or not 0 <= temperature.doubt < 1:
        raise ValueError("the temperature is out of range")
    link = new_link(priors, is_exclusive)._replace(temperature=temperature, is_linear=is_linear)
    if is_linear and classes != 2:
        raise ValueError("a line takes two classes")
    if "shifts" in tensors:
        link = link._replace(shifts=take(tensors, "shifts", np.float32, (classes,), (-1e5, 1e5)))
    if is_exclusive and not is_linear:
        return link
    bend = Bend(*take(tensors, "bend", np.float64, (2,), (-99, 99)).tolist())
    if not 0.01 <= bend.damping <= 1:
        raise ValueError("the bend is out of range")
    offsets = take(tensors, "offsets", np.float32, (classes,), (-1e5, 1e5))
    return link._replace(offsets=offsets, bend=bend)


def _guard(tensors: Tensors) -> LengthGuard:
    if "guard" not in tensors:
        return LengthGuard()
    guard = LengthGuard(*take(tensors, "guard", np.float64, (4,), within=(0, 1e18)).tolist())
    if not 1 <= guard.usual < guard.long < guard.very_long:
        raise ValueError("the guard's lengths do not ascend")
    return guard


def _target(classes: int, label: Any, recall: Any, lift: Any, precision: Any) -> RecallTarget:
    if label not in range(classes) or not 0 < recall < 1:
        raise ValueError("a recall target is out of range")
    return RecallTarget(int(label), float(recall), float(lift), _number(precision))


def _number(stored: Any) -> float | None:
    return None if stored is None else float(stored)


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
