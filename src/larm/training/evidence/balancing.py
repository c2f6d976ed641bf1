"""Make class weights count.

Training texts are nearly separable, so weights on their costs hardly move the boundary. On held-out
texts they do: each class's bias is fitted again there.
"""

from collections.abc import Sequence

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.held_out import HeldOut, Truth
from larm.engine.protocol import Reader
from larm.engine.running import whole_text_scores
from larm.readers.evidence import EvidenceReader
from larm.tasks import thread_count
from larm.text.texts import Texts
from larm.training.data import Fit, TrainingSet

_MOST_SCORES = 4_000_000
_ALIKE = 1.01  # Classes whose weights differ by less than this factor are left as they are.


def balanced(fit: Fit, data: TrainingSet, texts: Texts, truth: Truth) -> Fit:
    """The fit's held-out rows are among `texts`. Label sets get their offsets from calibration."""
    if data.label_sets is not None or not isinstance(fit.reader, EvidenceReader):
        return fit
    classes = len(data.classes)
    counts = np.bincount(data.labels, minlength=classes)
    totals = np.bincount(data.labels, data.weights, classes)
    by_class = totals / counts.clip(1)
    if by_class.max() <= _ALIKE * by_class[counts > 0].min():
        return fit
    step = 1 + sum(len(rows) for _, rows in fit.held_out) * classes // _MOST_SCORES
    parts = [
        (reader, rows[truth.labels[rows, 0] < classes][::step]) for reader, rows in fit.held_out
    ]
    scores = np.concatenate(
        [whole_text_scores(own, texts[rows], classes, thread_count(None)) for own, rows in parts]
    )
    labels = truth.labels[np.concatenate([rows for _, rows in parts]), 0]
    # Each class weighs what it does in training, also where validation rows have other shares.
    weights = totals[labels] / np.bincount(labels)[labels]
    if not weights.any():
        return fit
    offsets = _offsets(scores, labels, weights / weights.mean())

    def shifted(reader: Reader) -> Reader:
        bias = (reader.tensors["bias"] + offsets).astype(np.float32)
        return EvidenceReader(reader.tensors | {"bias": bias}, classes)

    def all_shifted(held_out: Sequence[HeldOut]) -> list[HeldOut]:
        return [HeldOut(shifted(reader), rows) for reader, rows in held_out]

    return fit._replace(
        reader=shifted(fit.reader),
        held_out=all_shifted(fit.held_out),
        for_stopping=all_shifted(fit.for_stopping),
    )


def _offsets(scores: Floats, labels: Ints, weights: Floats) -> Floats:
    """Those under which a softmax fits the weighted rows best, in the scores' units."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    unit = float(scores.std(axis=1).mean()) or 1.0
    scores, rows = scores / unit, np.arange(len(labels))
    # A class with few held-out rows is drawn to 0, however much those weigh.
    counts = np.bincount(labels, minlength=scores.shape[1])
    pulls = np.r_[1, np.bincount(labels, weights, len(counts)) / counts.clip(1) / 4]

    def cost(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * scores
        logs = log_softmax(scaled + parameters[1:], axis=1)
        errors = np.exp(logs)
        errors[rows, labels] -= 1
        errors *= weights[:, None]
        gradient = np.r_[(errors * scaled).sum(), errors.sum(axis=0) * (counts > 0)]
        loss = pulls @ parameters**2 - weights @ logs[rows, labels]
        return loss, gradient + 2 * pulls * parameters

    bounds = [(-1, 5), *[(-20, 20)] * len(counts)]
    found = minimize(cost, np.zeros(len(pulls)), jac=True, bounds=bounds, options={"maxiter": 60}).x
    return np.asarray(found[1:] * unit / np.exp(found[0]))
