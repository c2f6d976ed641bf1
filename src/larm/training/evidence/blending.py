"""Learn a score as a blend of simple ones, which held-out rows weigh.

Words, pairs and character n-grams each give four components: a ridge regression's weights, each
feature's mean score at two smoothings, and its mass, which stands for how much a text says. A
reader is fitted with a class for each component. All are sums over the same features, so any blend
of them folds into a reader with one weight for each.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.held_out import HeldOut
from larm.engine.protocol import Reader
from larm.native.compiler import kernel
from larm.readers.evidence import LEVELS, EvidenceReader
from larm.training.data import Fit, TrainingSet, held_out_scores
from larm.training.evidence.features import KINDS
from larm.training.evidence.svm import Examples

_SMOOTHINGS = 2, 10  # in rows
_MASS_UNIT = 0.01  # A feature's components share one scale when they are stored as bytes.
COMPONENTS = KINDS * (2 + len(_SMOOTHINGS))
_PULL, _FEW_ROWS = 1.0, 100  # towards the ridge regression alone, in rows; with few, far more


def components(
    ridge: Floats, masses: Floats, kinds: Ints, parts: Iterable[Examples], cost: float
) -> Floats:
    """(features, COMPONENTS). A feature's weights are 0 but for its own kind."""
    totals = np.zeros(
        (len(masses) + 1, 2)
    )  # the weight, and the weighted scores; lastly of all rows
    for examples in parts:
        _add_up(examples, totals)
    counts, sums = totals[:-1].T / cost
    sums -= counts * totals[-1, 1] / max(totals[-1, 0], 1e-12)
    columns = [ridge, *(sums / (counts + rows) for rows in _SMOOTHINGS), _MASS_UNIT * masses]
    weights = np.zeros((len(masses), len(columns), KINDS), np.float32)
    weights[np.arange(len(masses)), :, kinds] = np.column_stack(columns)
    return weights.reshape(len(masses), COMPONENTS)


def blended(fit: Fit, data: TrainingSet) -> Fit:
    """The fit with readers of two classes, whose margin rises with the score."""
    assert data.scores is not None
    final, by_fold = _blends(data, fit.held_out)
    pairs = zip(fit.held_out, by_fold, strict=True)
    held_out = [HeldOut(_folded(reader, blend), rows) for (reader, rows), blend in pairs]
    return fit._replace(reader=_folded(fit.reader, final), held_out=held_out)


def squared_errors(data: TrainingSet, held_out: Sequence[HeldOut]) -> Floats:
    """Of the held-out rows, under the best blend."""
    found, rows = held_out_scores(held_out, data.texts, COMPONENTS)
    blend = _best_blend(data, found, rows)
    return np.asarray((found @ blend[:-1] + blend[-1] - data.standard_scores[rows]) ** 2)


def _blends(data: TrainingSet, held_out: Sequence[HeldOut]) -> tuple[Floats, list[Floats]]:
    """One from all held-out rows, and for each fold one from the other folds, if there are any."""
    found, rows = held_out_scores(held_out, data.texts, COMPONENTS)
    others = [~np.isin(rows, own) | (len(held_out) == 1) for _, own in held_out]
    return _best_blend(data, found, rows), [_best_blend(data, found[at], rows[at]) for at in others]


def _best_blend(data: TrainingSet, found: Floats, rows: Ints) -> Floats:
    """By least squares: a factor for each component, and lastly a constant."""
    weights = data.weights[rows] / data.weights[rows].mean()
    scores, ridge = data.standard_scores[rows], (np.arange(COMPONENTS) < KINDS).astype(float)
    means, mean = (np.average(own, 0, weights) for own in (found.astype(float), scores))
    found, scores = found - means, scores - mean
    square, product = found.T @ (weights[:, None] * found), found.T @ (weights * scores)
    variances = np.diag(square) / len(rows) + 1e-4
    pulls = _PULL * (1 + (_FEW_ROWS / len(rows)) ** 3) * variances
    if data.ignores_length:  # Any lean towards length costs a hundred times what an error does.
        ranks = np.sort(data.lengths[rows]).searchsorted(data.lengths[rows]).astype(float)
        lean = found.T @ (ranks - ranks.mean()) / (ranks.std() + 1e-9)
        square += 100 * np.outer(lean, lean) / len(rows)
    factors = np.linalg.solve(square + np.diag(pulls), product + pulls * ridge)
    return np.r_[factors, mean - means @ factors]


def _folded(reader: Reader, blend: Floats) -> EvidenceReader:
    tensors = reader.tensors
    halves = tensors["levels"] @ blend[:-1] * tensors["peaks"] / LEVELS / 2
    bias = (tensors["bias"] @ blend[:-1] + blend[-1]) / 2
    own = {
        "peaks": np.abs(halves).astype(np.float16),
        "levels": (LEVELS * np.outer(np.sign(halves), [-1, 1])).astype(np.int8),
        "bias": np.array([-bias, bias], np.float32),
    }
    return EvidenceReader(tensors | own, 2)


@kernel
def _add_up(examples: Examples, totals: Floats) -> None:
    for example in range(len(examples.starts)):
        weight = examples.costs[example]
        score = weight * examples.scores[example]
        for feature in examples.ids[examples.starts[example] : examples.ends[example]]:
            totals[feature, 0] += weight
            totals[feature, 1] += score
        totals[-1, 0] += weight
        totals[-1, 1] += score
