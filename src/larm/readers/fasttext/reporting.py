"""From exact probabilities to the labels and numbers that fastText reports, habits included."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.native.compiler import helper, kernel
from larm.readers.fasttext.output import HIERARCHICAL, SOFTMAX

AS_THEY_ARE = 0  # in place of a loss, for models that larm trained
_FLOOR = 1e-5  # fastText adds this before each logarithm, and so reports that much more.
_OMITTED = -1.0


class Habits(NamedTuple):
    loss: int
    children: Ints  # of the tree's nodes
    order: Ints  # the classes, as fastText lists them


@kernel
def report(
    habits: Habits, probabilities: Floats, threshold: float, best: Ints, scratch: Floats
) -> None:
    """Replace the probabilities with the reported ones, and find each text's k best classes.

    `best` is (texts, k + 1). A row gets the classes, best first, and last their number.
    """
    for text in range(len(best)):
        row = probabilities[text]
        if habits.loss == HIERARCHICAL:
            _walk_tree(row, habits.children, threshold, scratch[0], scratch[1])
        else:
            floor = _FLOOR * (habits.loss != AS_THEY_ARE)
            for label in range(len(row)):
                is_exact = habits.loss in (SOFTMAX, AS_THEY_ARE)
                share = row[label] if is_exact else _tabled_sigmoid(row[label])
                row[label] = share + floor if share >= threshold else _OMITTED
        best[text, -1] = _rank(row, habits.order, best[text])


@helper
def _tabled_sigmoid(probability: float) -> float:
    """512 steps between the logits -8 and 8."""
    logit = np.log(probability / (1 - probability))
    if abs(logit) > 8:
        return 1.0 if logit > 0 else 0.0
    return float(1 / (1 + np.exp(8 - np.floor((logit + 8) * 32) / 32)))


@helper
def _walk_tree(row: Floats, children: Ints, threshold: float, masses: Array, paths: Array) -> None:
    """fastText adds its floor at every branch, and leaves a branch that falls below it."""
    classes = len(row)
    for label in range(classes):
        masses[label] = row[label]
    for node in range(classes - 1):
        masses[classes + node] = masses[children[node, 0]] + masses[children[node, 1]]
    paths[2 * classes - 2] = 1
    for node in range(classes - 2, -1, -1):
        right = np.float32(masses[children[node, 1]] / (masses[classes + node] + 1e-300))
        for side in range(2):
            path = paths[classes + node] * ((right if side else 1.0 - right) + _FLOOR)
            paths[children[node, side]] = path if path >= threshold + _FLOOR else _OMITTED
    for label in range(classes):
        row[label] = paths[label]


@helper
def _rank(row: Floats, order: Ints, heap: Ints) -> int:
    """The table makes many ties, and fastText's heap breaks them. So this is that very heap."""
    k, size = len(heap) - 1, 0
    for label in order:
        if row[label] == _OMITTED or (size == k and row[label] < row[heap[0]]):
            continue
        _rise(row, heap, size, label)
        size += 1
        if size > k:
            size -= 1
            _pop(row, heap, size)
    for last in range(size - 1, 0, -1):
        _pop(row, heap, last)
    return size


@helper
def _rise(row: Floats, heap: Ints, hole: int, label: int) -> None:
    while hole and row[heap[(hole - 1) // 2]] > row[label]:
        heap[hole], hole = heap[(hole - 1) // 2], (hole - 1) // 2
    heap[hole] = label


@helper
def _pop(row: Floats, heap: Ints, last: int) -> None:
    """Move the least likely class to the last place, which leaves the heap."""
    label, heap[last], hole = heap[last], heap[0], 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and row[heap[child + 1]] <= row[heap[child]]:
            child += 1
        heap[hole], hole = heap[child], child
    _rise(row, heap, hole, label)
