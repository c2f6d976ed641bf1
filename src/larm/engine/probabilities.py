"""From class scores to probabilities, with a temperature that depends on the evidence read."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Bools, Floats, frozen
from larm.native.compiler import helper
from larm.native.simd import add_unordered, exponential

# Beyond such log-odds, odds fall only as one over them. Falling exponentially, they would vanish
# beside 1 or beside the doubt, and sure texts would tie.
_TAIL, _TAIL_OF_MANY, _EXACT_TAIL = 14.0, 22.0, 80.0  # The tails of all classes sum to little.
_MANY = 20  # classes


class Temperature(NamedTuple):
    """Probabilities are softmax(scores * exp(level) * evidence ** slope), mixed with doubt."""

    level: float
    slope: float
    doubt: float  # the share spread evenly: some labels contradict any amount of evidence


class Bend(NamedTuple):
    """Log-odds rise more slowly above a knee: an SVM's scores crowd together at the low end."""

    knee: float = 0.0
    damping: float = 1.0

    def of(self, log_odds: Floats) -> Floats:
        return np.minimum(log_odds, self.knee + self.damping * (log_odds - self.knee))


class Link(NamedTuple):
    """From scores to probabilities."""

    temperature: Temperature
    is_exclusive: bool  # a softmax; else a sigmoid for each label, without doubt
    offsets: Floats  # (classes,): added inside each sigmoid
    priors: Floats  # (classes,): the probabilities without evidence
    shifts: Floats  # (classes,): added to the reader's scores, so they move the boundaries
    bend: Bend = Bend()  # of the sigmoids
    is_linear: bool = False  # in place of a softmax of two classes: a line, with the last offset


def new_link(priors: Floats, is_exclusive: bool = True) -> Link:
    """Takes the scores as they are."""
    zeros = frozen(np.zeros(len(priors), np.float32))
    return Link(Temperature(0.0, 0.0, 0.0), is_exclusive, zeros, frozen(priors), zeros)


@helper
def sharpness_of(link: Link, evidence: np.float32) -> float:
    return float(exponential(link.temperature.level + link.temperature.slope * np.log(evidence)))


@helper
def _odds(gap: np.float32, tail: np.float32) -> float:
    """Of a class that trails by a gap in log-odds."""
    return np.float64(
        exponential(-(gap if gap < tail else tail)) * (tail / (gap if gap > tail else tail))
    )


@helper
def to_probabilities(
    link: Link, scores: Floats, choice: int, evidence: np.float32, out: Floats
) -> None:
    sharpness, best, total = np.float32(sharpness_of(link, evidence)), scores[choice], 0.0
    if link.is_linear:
        out[1] = (np.float64(scores[1]) - scores[0]) * sharpness + link.offsets[1]
        out[0] = 1 - out[1]
        return
    if not link.is_exclusive:
        knee, damping = np.float32(link.bend.knee), np.float32(link.bend.damping)
        for label in range(len(scores)):
            straight = scores[label] * sharpness + link.offsets[label]
            bent = knee + damping * (straight - knee)
            out[label] = 1 / (1 + _odds(bent if straight > knee else straight, np.float32(_TAIL)))
        return
    # A model without doubt is fastText's, whose probabilities must stay exact.
    tail = (
        (_TAIL if len(scores) < _MANY else _TAIL_OF_MANY)
        if link.temperature.doubt > 0
        else _EXACT_TAIL
    )
    for label in range(len(scores)):
        out[label] = odds = _odds((best - scores[label]) * sharpness, np.float32(tail))
        total = add_unordered(total, odds)
    doubt = link.temperature.doubt
    for label in range(len(scores)):
        out[label] = out[label] * ((1 - doubt) / total) + doubt / len(out)


def fit_temperature(
    scores: Floats, evidence: Floats, truth: Floats, weights: Floats, slope: float | None = None
) -> Temperature:
    """Maximise the likelihood of the true classes, whose scores are `truth`."""
    from scipy.optimize import minimize

    usual = np.array([1.0, 0.0, -6.0])  # level, slope, log of doubt
    informed, classes = evidence > 0, scores.shape[1]
    if not informed.any():
        return Temperature(1.0, 0.0, 0.0)
    best = scores[informed].max(axis=1)
    scores, truth = scores[informed] - best[:, None], truth[informed] - best
    weights, log_evidence = weights[informed], np.log(evidence[informed], dtype=np.float64)
    centre = log_evidence.mean()
    log_evidence -= centre

    def cost(parameters: Floats) -> tuple[float, Floats]:
        level, slope, doubt = parameters[0], parameters[1], np.exp(parameters[2])
        sharpness = np.exp(level + slope * log_evidence)
        odds = np.exp(scores * sharpness[:, None].astype(np.float32))
        total = np.einsum("ij->i", odds).astype(np.float64)
        softmax = np.exp(sharpness * truth) / total
        likelihood = (1 - doubt) * softmax + doubt / classes
        expected = np.einsum("ij,ij->i", odds, scores) / total
        by_level = (1 - doubt) * softmax * sharpness * (truth - expected)
        slopes = np.array([by_level, by_level * log_evidence, doubt * (1 / classes - softmax)])
        # A weak pull to the usual values settles tiny sets, and sets without a single error.
        pull = (parameters - usual) * [2, 4, 0.5]
        loss = (pull**2).sum() - (weights * np.log(likelihood)).sum()
        gradient = 2 * pull * [2, 4, 0.5] - (slopes * (weights / likelihood)).sum(axis=1)
        return loss / len(truth), gradient / len(truth)

    bounds = [(-3, 5), (-1, 1) if slope is None else (slope, slope), (-12, -1)]
    level, found, log_doubt = minimize(cost, usual, jac=True, bounds=bounds).x
    return Temperature(*np.round([level - found * centre, found, np.exp(log_doubt)], 6).tolist())


def fit_sigmoids(link: Link, scores: Floats, is_true: Bools, weights: Floats) -> Link:
    """Platt's scaling with a bend. Each label's offset is drawn towards a shared one.

    With offsets that are free, a rare label loses to a common one even where it is right.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    weights = weights.astype(np.float32)
    # In these units, one start suits the scores of any reader.
    centre = float(scores[is_true].mean()) if is_true.any() else 1.0
    unit = max(centre - float(scores.mean()), 0.25)
    scores = (scores - centre) / unit
    usual = np.r_[2.0, 2.0, -1.0, -1.0, np.zeros(scores.shape[1])]  # as unpacked below
    pulls = np.r_[1.0, 0.1, 0.2, 1.0, np.full(scores.shape[1], 20.0)]
    # Scaled so that all parameters have about one curvature, which the optimiser needs.
    counts = weights @ is_true
    steps = 1 / np.sqrt(pulls + np.r_[counts.sum() * np.array([1, 0.2, 0.1, 1]), counts])

    def unpack(moves: Floats) -> tuple[float, Floats, Bend]:
        level, shared, knee, log_damping, *own = (usual + steps * moves).tolist()
        return level, shared + np.array(own, np.float32), Bend(knee, float(np.exp(log_damping)))

    def cost(moves: Floats) -> tuple[float, Floats]:
        level, offsets, (knee, damping) = unpack(moves)
        scaled = scores * np.float32(np.exp(level))
        over = np.maximum(scaled + (offsets - knee), 0)
        probabilities = expit(scaled + offsets - (1 - damping) * over)
        likelihoods = np.where(is_true, probabilities, 1 - probabilities)
        loss = -weights @ np.log(likelihoods + 1e-30).sum(axis=1, dtype=np.float64)
        errors = (probabilities - is_true) * weights[:, None]
        by_damping = damping * np.einsum("ij,ij->i", errors, over).sum(dtype=np.float64)
        by_knee = (1 - damping) * errors[over > 0].sum(dtype=np.float64)
        errors[over > 0] *= damping
        by_level = np.einsum("ij,ij->i", errors, scaled).sum(dtype=np.float64)
        by_offset = errors.sum(axis=0, dtype=np.float64)
        gradient, away = (
            np.r_[by_level, by_offset.sum(), by_knee, by_damping, by_offset],
            steps * moves,
        )
        return loss + pulls @ away**2, steps * (gradient + 2 * pulls * away)

    reach = np.r_[4, 50, 8, 1, np.full(len(counts), 50)] / steps
    bounds = np.c_[-np.maximum(reach, 2 / steps), reach]
    options = {"maxiter": 30, "ftol": 1e-5}
    found = minimize(cost, np.zeros(len(usual)), jac=True, bounds=bounds, options=options)
    level, offsets, (knee, damping) = unpack(found.x)
    return link._replace(
        temperature=Temperature(round(level - float(np.log(unit)), 6), 0.0, 0.0),
        is_exclusive=False,
        offsets=frozen(offsets - np.float32(centre / unit * np.exp(level))),
        bend=Bend(round(knee, 6), round(damping, 6)),
    )
