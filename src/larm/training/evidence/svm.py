"""A linear SVM, one class against the rest, by dual coordinate descent (Hsieh et al. 2008).

This is LIBLINEAR's method for the squared hinge loss. Here one pass serves a block of classes, and
the openings of a text share its list of features, so no matrix is built. Given scores in place of
labels, the same steps without the hinge are ridge regression.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import NamedTuple, Protocol

import numpy as np

from larm.arrays import Floats, Ints, aligned_zeros
from larm.native.compiler import kernel
from larm.native.simd import add_rows, add_to_rows, prefetch_item
from larm.tasks import end_if_dropped

_MOST_PASSES = 100
_BIAS_MASS = 0.1  # Every example moves the bias; at a feature's full mass it never settles.
_CLOSE_ENOUGH = 0.08  # the root mean square of the last pass's corrections to the margins
_WIDTHS = (1, 4, 8, 16)  # that fill a vector register
BLOCK = _WIDTHS[-1]


class Examples(NamedTuple):
    """Example i has the features ids[starts[i] : ends[i]]. One may be listed several times."""

    ids: Ints
    starts: Ints
    ends: Ints
    labels: Ints  # (examples, width), padded with NO_LABEL
    scores: Floats  # (examples,), or none at all
    costs: Floats  # the SVM's C, for each example
    dense: Floats  # (examples, dimensions): further features, as they are; there may be none
    norms: Floats  # (examples, 2): 1 / sqrt(mass), and the squared length after that scaling


class Solution(NamedTuple):
    """The scores of an example are sum(weights[its features]) / sqrt(its mass) + bias,

    plus its dense features times `dense_weights`.
    """

    weights: Floats  # (features, classes)
    bias: Floats  # (classes,)
    dense_weights: Floats  # (dimensions, classes)


class Parts(Protocol):
    """The examples, in parts that fit the memory."""

    def __iter__(self) -> Iterator[Examples]: ...

    def passes(self, width: int) -> Iterator[Iterable[tuple[Examples, Floats]]]:
        """Pass after pass, each part with its duals (examples, width), which start as zeros."""


class InMemory:
    def __init__(self, examples: Examples) -> None:
        self._examples = examples

    def __iter__(self) -> Iterator[Examples]:
        yield self._examples

    def passes(self, width: int) -> Iterator[Iterable[tuple[Examples, Floats]]]:
        duals = aligned_zeros((len(self._examples.starts), width), np.float32)
        return repeat([(self._examples, duals)])


def norms_of(ids: Ints, starts: Ints, ends: Ints, masses: Floats) -> Floats:
    norms = np.zeros((len(starts), 2), np.float32)
    _norms(ids, starts, ends, masses, np.zeros(len(masses), np.float32), norms)
    return norms


def solve(
    parts: Parts,
    masses: Floats,
    classes: range,
    shares: Floats,
    dimensions: int,
    rng: np.random.Generator,
) -> Solution:
    """Fit a block of classes, given each one's share of the examples.

    The features' values are sqrt(masses), scaled to unit length in each example.
    """
    width = next(width for width in _WIDTHS if width >= len(classes))
    solution = Solution(
        aligned_zeros((len(masses), width), np.float32),
        np.full(width, -1, np.float32),
        np.zeros((dimensions, width), np.float32),
    )
    solution.bias[: len(classes)] += 2 * shares  # The best bias for a model without weights.
    scratch = np.zeros((4, width), np.float32)
    # Dense features tie all examples together, so each correction disturbs the others more.
    goal = _CLOSE_ENOUGH / 4 if dimensions else _CLOSE_ENOUGH
    for one_pass in islice(parts.passes(width), _MOST_PASSES):
        end_if_dropped()
        squared_error = active = 0.0
        for examples, duals in one_pass:
            order, span = rng.permutation(len(duals)), (classes.start, len(classes))
            _descend(examples, duals, masses, order, span, solution, scratch)
            squared_error, active = squared_error + scratch[2].sum(), active + scratch[3].sum()
        if squared_error < goal**2 * (1 + active):
            break
    return Solution._make(array[..., : len(classes)] for array in solution)


@kernel
def _norms(
    ids: Ints, starts: Ints, ends: Ints, masses: Floats, counts: Floats, norms: Floats
) -> None:
    for example in range(len(starts)):
        features, mass, square = ids[starts[example] : ends[example]], 0.0, 0.0
        for feature in features:
            mass += masses[feature]
            square += masses[feature] * (2 * counts[feature] + 1)
            counts[feature] += 1
        for feature in features:
            counts[feature] = 0
        if mass:
            norms[example, 0], norms[example, 1] = 1 / np.sqrt(mass), square / mass


@kernel
def _descend(
    examples: Examples,
    duals: Floats,
    masses: Floats,
    order: Ints,
    span: tuple[int, int],
    solution: Solution,
    scratch: Floats,
) -> None:
    """Visit every example once. Leaves each class's squared corrections, and their number."""
    (weights, bias, dense_weights), (first, classes) = solution, span
    sums, signs, squares, active = scratch[0], scratch[1], scratch[2], scratch[3]
    zero, one = np.float32(0), np.float32(1)
    for label in range(len(bias)):
        squares[label] = active[label] = 0
    for at in range(len(order)):
        later, next_up = order[min(at + 4, len(order) - 1)], order[min(at + 2, len(order) - 1)]
        prefetch_item(examples.starts, later)
        prefetch_item(examples.ends, later)
        prefetch_item(examples.labels, later)
        prefetch_item(examples.costs, later)
        prefetch_item(examples.norms, later)
        prefetch_item(duals, later)
        for line in range(0, 64, 16):
            prefetch_item(examples.ids, examples.starts[next_up] + line)
        example = order[at]
        scale, curvature = examples.norms[example, 0], examples.norms[example, 1]
        if scale == 0:
            continue
        features = examples.ids[examples.starts[example] : examples.ends[example]]
        for label in range(len(bias)):
            sums[label], signs[label] = 0, -1
        for true in examples.labels[example]:
            if 0 <= true - first < classes:
                signs[true - first] = 1
        add_rows(sums, weights, features, len(features))
        dense, softness = examples.dense[example], np.float32(0.5 / examples.costs[example])
        curvature += np.float32(_BIAS_MASS) + softness
        for dimension in range(len(dense)):
            curvature += dense[dimension] ** 2
            for label in range(len(bias)):
                sums[label] += dense[dimension] / scale * dense_weights[dimension, label]
        own, moves, step = duals[example], 0, one / curvature
        goal, least = one, zero
        if len(examples.scores):
            signs[0], goal, least = one, examples.scores[example], np.float32(-np.inf)
        for label in range(len(bias)):
            gradient = (
                signs[label] * (sums[label] * scale + bias[label]) - goal + softness * own[label]
            )
            wanted = -gradient * step
            change = wanted if wanted > least - own[label] else least - own[label]
            own[label] += change
            bias[label] += signs[label] * change * np.float32(_BIAS_MASS)
            sums[label] = signs[label] * change * scale
            squares[label] += (change * curvature) * (change * curvature)
            active[label] += one if change != zero else zero
            moves |= change != zero
        if moves:
            add_to_rows(weights, features, masses, sums)
            for dimension in range(len(dense)):
                for label in range(len(bias)):
                    dense_weights[dimension, label] += sums[label] / scale * dense[dimension]
