"""Set the boundaries between classes on held-out texts.

Training texts are nearly separable, so they say little about where a boundary belongs: a rare class
is then hardly ever answered, and class weights hardly move it.
"""

import numpy as np

from larm.arrays import Floats, Ints

_EVEN = 1.5  # Classes whose weights differ by less than this factor are left as they are.
MOST_CLASSES = 200  # With more, each has too few held-out texts to place it by.
_POWERS, _CLEAR_GAIN = np.array([0, 0.05, 0.1, 0.14, 0.2, 0.3, 0.4, 0.6, 0.8]), 0.01
_IS_LARGE = _POWERS >= 0.2  # Such a lift must be all but free, and clearly beat the small ones.
_ACCURACY_SPENT = np.where(_IS_LARGE, 0.0003, 0.0015)
_FEWEST_FOR_A_LIFT = 500  # held-out texts. With fewer, its cost in accuracy cannot be seen.


def is_uneven(sizes: Floats | Ints) -> bool:
    return bool(sizes.any() and sizes.max() > _EVEN * sizes[sizes > 0].min())


def fit_shifts(scores: Floats, labels: Ints, weights: Floats, shares: Floats) -> Floats:
    """What to add to each class's score, so that a softmax fits the texts best.

    Each class weighs its share, also where the held-out texts have other shares.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    classes = len(shares)
    counts = np.bincount(labels, minlength=classes)
    weights = weights * (shares / np.bincount(labels, weights, classes).clip(1e-300))[labels]
    if not weights.any():
        return np.zeros(classes, np.float32)
    weights, unit = weights / weights.mean(), float(scores.std(axis=1).mean()) or 1.0
    scores, rows = scores / unit, np.arange(len(labels))
    # A class with few held-out rows is drawn to 0, however much those weigh.
    pulls = np.r_[1, np.bincount(labels, weights, classes) / counts.clip(1) / 4]

    def cost(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * scores
        logs = log_softmax(scaled + parameters[1:], axis=1)
        errors = np.exp(logs)
        errors[rows, labels] -= 1
        errors *= weights[:, None]
        gradient = np.r_[(errors * scaled).sum(), errors.sum(axis=0) * (counts > 0)]
        loss = pulls @ parameters**2 - weights @ logs[rows, labels]
        return loss, gradient + 2 * pulls * parameters

    bounds = [(-1, 5), *[(-20, 20)] * classes]
    found = minimize(cost, np.zeros(len(pulls)), jac=True, bounds=bounds, options={"maxiter": 60}).x
    sharpness, offsets = np.exp(found[0]), found[1:]
    if len(labels) >= _FEWEST_FOR_A_LIFT:
        offsets += _lifts(sharpness * scores, offsets, labels, weights, shares)
    return np.asarray(offsets * unit / sharpness, np.float32)


def _lifts(
    scores: Floats, offsets: Floats, labels: Ints, weights: Floats, shares: Floats
) -> Floats:
    """Accuracy is flat around its best boundary, and a rare class's F1 is not.

    So rare classes are lifted by a power of their rarity, where that clearly raises the mean F1,
    costs next to no accuracy, and leaves more of it than the reader had without offsets.
    """
    rarities = np.log(shares.max() / np.where(shares > 0, shares, shares.max()))

    def measured(added: Floats) -> tuple[float, float]:
        answers = (scores + added).argmax(axis=1)
        right = np.bincount(labels, weights * (answers == labels), len(shares))
        both = np.bincount(np.r_[labels, answers], np.r_[weights, weights], len(shares))
        return right.sum() / weights.sum(), float(np.mean(2 * right[both > 0] / both[both > 0]))

    accuracies, f1 = np.transpose([measured(offsets + power * rarities) for power in _POWERS])
    least = np.maximum(accuracies[0] - _ACCURACY_SPENT, measured(0 * offsets)[0])
    to_beat = np.where(_IS_LARGE, f1[~_IS_LARGE].max(), f1[0])
    gains = np.where((accuracies >= least) & (f1 >= to_beat + _CLEAR_GAIN), f1, 0)
    return np.asarray(_POWERS[gains.argmax()] * rarities)
