"""From class scores to probabilities, with a temperature that depends on the evidence read."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Floats
from larm.compiled import kernel


class Temperature(NamedTuple):
    """Probabilities are softmax(scores * exp(level) * evidence ** slope)."""

    level: float
    slope: float


def to_probabilities(
    scores: Floats, evidence: Floats, temperature: Temperature, priors: Floats
) -> Floats:
    probabilities = np.empty(scores.shape, np.float64)
    _softmax(scores, evidence, temperature.level, temperature.slope, priors, probabilities)
    return probabilities


def fit_temperature(scores: Floats, evidence: Floats, truth: Floats, weights: Floats) -> Temperature:
    """Maximise the likelihood of the true classes, whose scores are `truth`."""
    from scipy.optimize import minimize

    informed = evidence > 0
    if not informed.any():
        return Temperature(1.0, 0.0)
    best = scores[informed].max(axis=1)
    scores, truth = scores[informed] - best[:, None], truth[informed] - best
    weights, log_evidence = weights[informed], np.log(evidence[informed], dtype=np.float64)
    centre = log_evidence.mean()
    design = np.column_stack([np.ones(len(scores)), log_evidence - centre])
    usual = np.array([1.0, 0.0])

    def cost(parameters: Floats) -> tuple[float, Floats]:
        sharpness = np.exp((design * parameters).sum(axis=1))
        odds = np.exp(scores * sharpness[:, None].astype(np.float32))
        total = odds.sum(axis=1, dtype=np.float64)
        loss = np.log(total) - sharpness * truth
        slope = weights * sharpness * ((odds * scores).sum(axis=1) / total - truth)
        # A weak pull to the usual values settles tiny sets, and sets without a single error.
        pull = parameters - usual
        gradient = (design * slope[:, None]).sum(axis=0) + 4 * pull
        return ((weights * loss).sum() + 2 * (pull**2).sum()) / len(loss), gradient / len(loss)

    level, slope = minimize(cost, usual, jac=True, bounds=[(-3, 5), (-1, 1)]).x
    return Temperature(round(float(level - slope * centre), 4), round(float(slope), 4))


@kernel
def _softmax(
    scores: Floats, evidence: Floats, level: float, slope: float, priors: Floats, out: Floats
) -> None:
    classes = len(priors)
    for row in range(len(scores)):
        if evidence[row] == 0:
            for label in range(classes):
                out[row, label] = priors[label]
            continue
        sharpness = np.exp(level + slope * np.log(evidence[row]))
        best, total = scores[row, 0], 0.0
        for label in range(1, classes):
            best = max(best, scores[row, label])
        for label in range(classes):
            out[row, label] = np.exp((scores[row, label] - best) * sharpness)
            total += out[row, label]
        for label in range(classes):
            out[row, label] /= total
