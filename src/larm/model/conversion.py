"""A fastText file as larm's own contents, in memory or streamed into a file."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from larm.arrays import Array, Floats, Tensors, aligned_zeros, frozen
from larm.engine.calibration import Calibration
from larm.engine.decisions import BestClass, LabelSet
from larm.engine.probabilities import new_link
from larm.engine.running import whole_text_scores
from larm.errors import ModelFileError
from larm.labels import LABEL_PREFIX
from larm.model import store
from larm.model.contents import Contents, Notes, stored_form
from larm.readers.fasttext.dictionary import LONGEST_NGRAM, check_sizes, index_words
from larm.readers.fasttext.file import MAGIC, FastTextFile, Matrix, parse
from larm.readers.fasttext.output import HIERARCHICAL, ONE_AGAINST_ALL, SOFTMAX
from larm.readers.fasttext.reader import FastTextReader
from larm.text.fasttext_words import END_KEY
from larm.text.texts import as_texts

_VALUES_AT_ONCE = 1 << 20
_MOST_EXPANSION, _ANY_SIZE = 100, 1 << 28  # of quantised matrices: as a factor; in bytes


def is_fasttext(file: io.BufferedReader) -> bool:
    return file.peek(len(MAGIC)).startswith(MAGIC)


def read_fasttext(file: BinaryIO, name: str) -> Contents:
    with store.reporting_damage(name):
        classes, tensors, rows, calibration = _translate(file)
        reader = FastTextReader(tensors | {"rows": _joined(rows)}, len(classes))
        return Contents(classes, reader, calibration, Notes())


def convert_fasttext(file: BinaryIO, name: str) -> Iterator[bytes | memoryview]:
    """The `.larm` file in pieces, without holding the matrix."""
    with store.reporting_damage(name):
        classes, tensors, rows, calibration = _translate(file)
        weights = {**tensors, "rows": rows}
        stored = stored_form(classes, FastTextReader.name, weights, calibration, Notes())
        yield from store.encode(store.MODEL, *stored)


def _translate(file: BinaryIO) -> tuple[Array, Tensors, store.Blocks, Calibration]:
    parsed = parse(file if file.seekable() else io.BytesIO(file.read()))
    if max(parsed.sizes[2], parsed.sizes[4]) > LONGEST_NGRAM:
        raise ModelFileError(f"has n-grams of over {LONGEST_NGRAM}, which is larm's limit")
    has_prefixes = all(label.startswith(LABEL_PREFIX) for label in parsed.labels)
    names = [label[len(LABEL_PREFIX) * has_prefixes :] for label in parsed.labels]
    classes, order = np.unique(np.array(names, object), return_inverse=True)
    if len(classes) < len(names):
        raise ValueError("two of its labels are the same")
    tensors: dict[str, Any] = {
        "sizes": np.array(parsed.sizes, np.int64),
        **index_words(parsed.keys),
        "loss": np.array([parsed.loss], np.int64),
        "label_order": order.astype(np.int64),
        "label_counts": np.array(parsed.label_counts, np.int64),
        "has_prefixes": np.array([has_prefixes], np.int64),
        **({} if parsed.kept is None else {"kept": parsed.kept}),
    }
    check_sizes(tensors)
    output = _joined(_blocks(parsed, parsed.output, None))
    if parsed.loss == HIERARCHICAL:  # Its rows are the tree's inner nodes.
        output = output[:-1]
    else:
        output = output[order.argsort()]
        output = output[1:] - output[0] if parsed.loss == SOFTMAX else output
    fold = output.T.copy() if len(output) <= output.shape[1] else None
    if fold is None:
        tensors["output"] = output
    rows, priors = _blocks(parsed, parsed.input, fold), _empty_text(parsed, tensors, fold)
    link = new_link(priors, is_exclusive=parsed.loss in (HIERARCHICAL, SOFTMAX))
    decision = LabelSet(may_be_empty=False) if parsed.loss == ONE_AGAINST_ALL else BestClass()
    return frozen(classes), tensors, rows, Calibration.none(link, decision)


def _blocks(parsed: FastTextFile, matrix: Matrix, fold: Floats | None) -> store.Blocks:
    width = matrix.columns if fold is None else fold.shape[1]
    if 4 * matrix.rows * width > max(_ANY_SIZE, _MOST_EXPANSION * parsed.size):
        raise ModelFileError(f"would unpack to over {_MOST_EXPANSION} times its size")
    step = 1 + _VALUES_AT_ONCE // matrix.columns

    def make() -> Iterator[Floats]:
        for start in range(0, matrix.rows, step):
            yield _read(matrix, start, min(start + step, matrix.rows), fold)

    return store.Blocks(np.dtype(np.float32), (matrix.rows, width), make)


def _read(matrix: Matrix, start: int, end: int, fold: Floats | None) -> Floats:
    with np.errstate(all="ignore"):
        block = matrix.read(start, end)
        block = block if fold is None else block @ fold
    if not -1e14 <= block.min() <= block.max() <= 1e14:
        raise ValueError("a weight in it is not a usable number")
    return block


def _joined(blocks: store.Blocks) -> Floats:
    whole, done = aligned_zeros(blocks.shape, blocks.dtype), 0
    for block in blocks.make():
        whole[done : done + len(block)], done = block, done + len(block)
    return whole


def _empty_text(parsed: FastTextFile, tensors: Tensors, fold: Floats | None) -> Floats:
    """Its probabilities, from a reader that knows the word `</s>` alone."""
    found = np.flatnonzero(parsed.keys[: parsed.sizes[0]] == END_KEY)
    row = np.zeros((1, parsed.input.columns if fold is None else fold.shape[1]), np.float32)
    if len(found):
        row = _read(parsed.input, int(found[0]), int(found[0]) + 1, fold)
    alone = {"sizes": np.array([1, 0, 1, 0, 0]), "rows": row, **index_words(np.array([END_KEY]))}
    classes = len(parsed.labels)
    reader = FastTextReader({n: t for n, t in tensors.items() if n != "kept"} | alone, classes)
    scores = whole_text_scores(reader, as_texts([""]), classes, threads=1)[0].astype(float)
    if parsed.loss in (HIERARCHICAL, SOFTMAX):
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())
    return np.asarray(np.exp(-np.logaddexp(0, -scores)))
