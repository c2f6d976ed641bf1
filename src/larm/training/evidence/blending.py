"""Learn a score as a blend of simple ones, which held-out rows weigh.

Words, pairs and character n-grams each give these components: a ridge regression's weights; each
feature's mean score, at several smoothings; and its mass, its presence and its rarity, which stand
for how much a text says and in how unusual words. A reader is fitted with a class for each
component. All are sums over the same features, so any blend folds into one weight for each.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.engine.held_out import HeldOut
from larm.engine.protocol import Reader
from larm.engine.running import whole_text_scores
from larm.native.compiler import kernel
from larm.readers.evidence import LEVELS, EvidenceReader
from larm.text.texts import Texts, as_texts
from larm.training.data import Fit, TrainingSet, held_out_scores
from larm.training.evidence.features import KINDS
from larm.training.evidence.svm import Examples

_SMOOTHINGS = 1, 5, 40  # in rows
COMPONENTS = KINDS * (4 + len(_SMOOTHINGS))
_PULL, _FEW_ROWS = 1.0, 300  # towards the ridge regression alone, in rows; with few, far more
_STEADYING = 0.1  # the cost of a drift with length that the scores do not show, beside an error's
_JOINED = 500  # texts of a fold, to measure that drift
_NARROW = 0.05  # a variance of lengths, in doublings, below which the scores show little of it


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
    columns = [ridge, *(sums / (counts + rows) for rows in _SMOOTHINGS)]
    # These are made about as small as the others, since a feature's components share one scale.
    columns += [masses / 100, np.full(len(masses), 0.05), 0.5 / (counts + 3)]
    weights = np.zeros((len(masses), len(columns), KINDS), np.float32)
    weights[np.arange(len(masses)), :, kinds] = np.column_stack(columns)
    return weights.reshape(len(masses), COMPONENTS)


def blended(fit: Fit, data: TrainingSet) -> Fit:
    """The fit with readers of two classes, whose margin is the score in standard deviations."""
    found = _Components(data, fit.held_out)
    held_out = []
    for reader, rows in fit.held_out:  # A fold's blend comes from the others, if there are any.
        factors = found.best_factors(~np.isin(found.rows, rows) | (len(fit.held_out) == 1))
        held_out.append(HeldOut(_folded(reader, factors, found.mean_of(rows)), rows))
    factors = found.best_factors()
    final = _folded(fit.reader, factors, found.mean_of(found.rows))
    return fit._replace(reader=final, held_out=held_out)


def squared_errors(data: TrainingSet, held_out: Sequence[HeldOut]) -> Floats:
    """Of the held-out rows, under the best blend."""
    found = _Components(data, held_out)
    return np.asarray((found.centred @ found.best_factors() - found.scores) ** 2)


class _Components:
    """Of the held-out rows."""

    def __init__(self, data: TrainingSet, held_out: Sequence[HeldOut]) -> None:
        self._data, self._held_out = data, held_out
        self._values, self.rows = held_out_scores(held_out, data.texts, COMPONENTS)
        self.centred, self.scores = (
            self._values.astype(float),
            data.standardised(data.scores)[self.rows],
        )
        for _, rows in held_out:  # A fold's mean is high where its reader's rows' was low.
            is_own = np.isin(self.rows, rows)
            self.centred[is_own] -= self.mean_of(rows)
            self.scores[is_own] -= np.average(self.scores[is_own], weights=data.weights[rows])

    @cached_property
    def _drift(self) -> Floats:
        texts = self._data.texts
        drifts = [_drift_of(reader, texts[rows]) for reader, rows in self._held_out if len(rows)]
        return np.asarray(np.mean(drifts, axis=0))

    def mean_of(self, rows: Ints) -> Floats:
        is_own = np.isin(self.rows, rows)
        return np.average(self._values[is_own], 0, self._data.weights[self.rows[is_own]])

    def best_factors(self, chosen: Bools | slice = slice(None)) -> Floats:
        """By least squares."""
        found, scores, rows = self.centred[chosen], self.scores[chosen], self.rows[chosen]
        weights = self._data.weights[rows] / self._data.weights[rows].mean()
        square, product = found.T @ (weights[:, None] * found), found.T @ (weights * scores)
        pulls = _PULL * (1 + (_FEW_ROWS / len(rows)) ** 2) * (np.diag(square) / len(rows) + 1e-4)
        if self._data.ignores_length:  # A lean towards length costs a hundred times an error.
            ranks = np.sort(lengths := self._data.lengths[rows]).searchsorted(lengths)
            lean = found.T @ (ranks - ranks.mean()) / (ranks.std() + 1e-9)
            square += 100 * np.outer(lean, lean) / len(rows)
        else:  # Texts of one length would leave it to chance how a longer one is scored.
            doublings = np.log2(1 + self._data.lengths[rows])
            doublings -= doublings.mean()
            shown = doublings @ scores / (doublings @ doublings + _NARROW * len(rows))
            square += _STEADYING * len(rows) * np.outer(self._drift, self._drift)
            product += _STEADYING * len(rows) * shown * self._drift
        ridge = np.arange(COMPONENTS) < KINDS
        return np.linalg.solve(square + np.diag(pulls), product + pulls * ridge)


def _drift_of(reader: Reader, texts: Texts) -> Floats:
    """What twice the words do to each component, on average: each text is joined to another."""
    own = texts[:: 1 + len(texts) // _JOINED].strings()
    both = as_texts([*own, *map("{} {}".format, own, own[len(own) // 2 :] + own)])
    single, joined = np.split(whole_text_scores(reader, both, COMPONENTS, threads=1), 2)
    return np.asarray((joined - single).mean(axis=0))


def _folded(reader: Reader, factors: Floats, means: Floats) -> EvidenceReader:
    tensors = reader.tensors
    halves = tensors["levels"] @ factors * tensors["peaks"] / LEVELS / 2
    own = {
        "peaks": np.abs(halves).astype(np.float16),
        "levels": (LEVELS * np.outer(np.sign(halves), [-1, 1])).astype(np.int8),
        "bias": np.array([1, -1], np.float32) * np.float32(means @ factors / 2),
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
