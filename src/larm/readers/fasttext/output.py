"""From a fastText model's hidden vector to its classes' scores.

With few classes the output layer is folded into the rows, and the hidden vector is its result.
"""

from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints, Tensors, frozen, take
from larm.native.compiler import helper
from larm.native.simd import BLOCK, add_product, exponential, in_blocks, larger, polynomial

LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}  # as fastText numbers and names them
HIERARCHICAL, SOFTMAX, ONE_AGAINST_ALL = 1, 3, 4
_UNBUILT = 10**15  # the count of a node that is not in the tree yet
_SERIES = tuple(np.float32(2 / odd) for odd in range(13, 0, -2))  # of 2 artanh(x) / x, in x²


class Output(NamedTuple):
    loss: int
    matrix: Floats  # in blocks; none if it is folded
    children: Ints  # (classes - 1, 2) under hierarchical softmax: classes, then inner nodes
    places: Ints  # of each of those among the children, flattened; the root's is after them


class Scratch(NamedTuple):
    hidden: Floats
    values: Floats
    costs: Floats  # of going left at each inner node
    paths: Floats  # the logarithms of the children's probabilities


def count_values(loss: int, classes: int) -> int:
    """Softmax needs only each class's lead over the first, and a tree has one node less."""
    return classes - 1 if loss in (HIERARCHICAL, SOFTMAX) else classes


def new_output(tensors: Tensors, classes: int, width: int) -> Output:
    loss = int(take(tensors, "loss", np.int64, (1,), within=(1, 4))[0])
    values, matrix = count_values(loss, classes), np.empty((0, width), np.float32)
    if "output" in tensors:
        matrix = take(tensors, "output", np.float32, (values, width), within=(-1e15, 1e15))
    elif width != values:
        raise ValueError("its rows do not fit its classes")
    order = take(tensors, "label_order", np.int64, (classes,))
    counts = take(tensors, "label_counts", np.int64, (classes,), (0, (_UNBUILT - 1) // classes))
    if not np.array_equal(np.sort(order), np.arange(classes)):
        raise ValueError("its labels' order is not valid")
    children = np.empty((0, 2), np.int64)
    if loss == HIERARCHICAL:
        children = np.r_[order, classes : 2 * classes][_huffman_tree(counts.tolist())]
    places = np.r_[children.argsort(axis=None), children.size].astype(np.uint32)
    return Output(loss, *map(frozen, (in_blocks(matrix), children, places)))


def new_scratch(classes: int, width: int) -> Scratch:
    sizes = width, *[max(width, classes) + BLOCK] * 2, 2 * classes
    return Scratch._make(np.zeros(size, np.float32) for size in sizes)


def _huffman_tree(label_counts: list[int]) -> Ints:
    """fastText stores no tree. It builds one from the counts, which descend, with these ties."""
    leaves, children = len(label_counts), []
    counts, leaf, node = label_counts + [_UNBUILT] * leaves, leaves - 1, leaves
    for parent in range(leaves, 2 * leaves - 1):
        for _ in range(2):
            if leaf >= 0 and counts[leaf] < counts[node]:
                children.append(leaf)
                leaf -= 1
            else:
                children.append(node)
                node += 1
        counts[parent] = counts[children[-2]] + counts[children[-1]]
    return np.array(children).reshape(-1, 2)


@helper
def to_scores(output: Output, scratch: Scratch, scores: Floats) -> None:
    """Logits, from `scratch.hidden`."""
    values, classes = scratch.values, len(scores)
    if len(output.matrix):
        for at in range(len(values)):
            values[at] = 0
        for block in range(len(output.matrix)):
            add_product(values[block * BLOCK :], output.matrix[block], scratch.hidden)
    else:
        for at in range(len(scratch.hidden)):
            values[at] = scratch.hidden[at]
    if output.loss == HIERARCHICAL:
        costs, paths = scratch.costs, scratch.paths
        _softplus(values, costs, (classes + BLOCK - 2) & -BLOCK)  # Whole vectors are quicker.
        paths[2 * classes - 2] = 0
        for step in range(classes - 1):
            node = np.uint64(classes - 2 - step)
            left = paths[output.places[np.uint64(classes) + node]] - costs[node]
            paths[node + node], paths[node + node + np.uint64(1)] = left, left + values[node]
        for label in range(classes):
            scores[label] = paths[output.places[label]]
    else:
        scores[0], rest = 0, scores[1:] if output.loss == SOFTMAX else scores
        for label in range(len(rest)):
            rest[label] = values[label]


@helper
def _softplus(values: Floats, out: Floats, count: int) -> None:
    """log(1 + exp(value)), by a series that vectorises. Short loops keep constants in registers."""
    for at in range(count):
        out[at] = exponential(-abs(values[at]))
    for at in range(count):
        out[at] /= np.float32(2) + out[at]
    for at in range(count):
        series = polynomial(out[at] * out[at], _SERIES)
        out[at] = larger(values[at], np.float32(0)) + out[at] * series
