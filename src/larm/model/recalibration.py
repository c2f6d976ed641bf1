"""Calibrate a trained model again, on its user's own texts."""

from dataclasses import replace
from typing import Any

import numpy as np

from larm.arrays import Array, Ints, frozen
from larm.engine.calibration import USUAL_TOLERANCE, Abstention
from larm.engine.decisions import Decision, LabelSet
from larm.engine.held_out import HeldOut, Truth, calibrate
from larm.engine.thresholds import rows_needed
from larm.errors import InputError, notice
from larm.labels import NO_LABEL, check_count, matched, one_column
from larm.model.contents import Contents
from larm.model.sketch import Sketch
from larm.text.texts import Texts, as_texts
from larm.text.tokenizer import digests_of, tokenize


def recalibrated(
    contents: Contents, given_texts: Any, labels: Any, tolerance: float | None
) -> Contents:
    old, texts = contents.calibration, as_texts(given_texts)
    decision = old.decision
    decision.require("calibration")
    if tolerance is None:
        tolerance = USUAL_TOLERANCE if old.reference == "nothing" else old.tolerance or 0
    tolerance = decision.check_tolerance(tolerance)
    texts, truth = (texts, None) if labels is None else _truth(contents.classes, labels, texts)
    if truth and (truth.labels.shape[1] > 1 or NO_LABEL in truth.labels):
        if old.link.is_exclusive:
            raise InputError(
                "this model gives one label to each text, and some of these texts have several or "
                "none: calibrate without labels, or train a multi-label model"
            )
        decision = LabelSet(may_be_empty=NO_LABEL in truth.labels[:, 0])
    if old.recall and truth is None:
        raise InputError(
            "this model has a recall target, which only labelled texts can show to hold: give "
            "labels too (--label)"
        )
    held_out = [HeldOut(contents.reader, _new_rows(texts, contents.sketch, tolerance))]
    shifts = old.link.shifts.copy()
    for target in old.recall:
        shifts[target.label] -= target.lift
    new = calibrate(
        decision,
        old.link._replace(shifts=frozen(shifts)),
        tolerance,
        texts,
        held_out,
        truth,
        classes=contents.classes,
        recall={target.label: target.recall for target in old.recall},
        sets_boundary=False,  # It may stand for class weights.
    )
    if truth is None and old.abstention:  # Only what it says of whole texts still holds.
        new = replace(new, abstention=Abstention._make(part[:1] for part in old.abstention))
    return replace(contents, calibration=new)


def keeping(contents: Contents, decision: Decision, given_texts: Any, tolerance: float) -> Contents:
    """The texts are a sample of the rows to decide on, so each copy of one counts."""
    texts, link = as_texts(given_texts), contents.calibration.link
    held_out = [HeldOut(contents.reader, np.arange(len(texts)))]
    return replace(
        contents, calibration=calibrate(decision, link, tolerance, texts, held_out, None)
    )


def _new_rows(texts: Texts, sketch: Sketch, tolerance: float) -> Ints:
    """Copies of a text count once, and training texts not at all."""
    digests, rows = np.unique(digests_of(tokenize(texts)), return_index=True)
    overlap = sketch.overlap(digests)
    new, about = np.sort(rows[overlap.is_new]), "" if overlap.is_exact else "about "
    met = f"the model was trained on {about}{overlap.met:,} of these {len(rows):,} texts"
    if len(new) < (needed := rows_needed(tolerance) if tolerance else 1):
        advice = "give more texts, or raise the tolerance"
        raise InputError(
            f"a tolerance of {tolerance:g} takes {needed:,} distinct texts to calibrate, and there "
            f"are {len(new):,}"
            + (f", since {met}: give texts that it has not seen" if overlap.met else f": {advice}")
        )
    if overlap.met:
        notice(f"Calibrating on {len(new):,} texts, since {met}")
    return new


def _truth(classes: Array, given: Any, texts: Texts) -> tuple[Texts, Truth]:
    """Those with a label. One that the model lacks comes after its classes: always an error."""
    given = one_column(given, "labels")
    given = given if hasattr(given, "__len__") else list(given)
    check_count(len(given), len(texts))
    labels, rows = matched(given, classes)
    if len(texts) and not labels.counts[: len(classes)].any():
        example = "".join(f", such as {name!r:.40}" for name in labels.classes[len(classes) :][:1])
        raise InputError(
            f"the model has none of these labels{example}; its own are like "
            f"{classes.item(0)!r:.40}. Give labels in its spelling, or none at all."
        )
    return texts[rows], Truth(labels.codes, np.ones(len(rows)))
