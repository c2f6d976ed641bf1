"""A drop-in for predicting with fastText's Python module: `import larm.fasttext as fasttext`."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from larm.arrays import Array, Floats, Ints, frozen
from larm.errors import InputError, InputTypeError
from larm.files import PathLike
from larm.labels import LABEL_PREFIX
from larm.model.model import Model, load
from larm.model.request import Request
from larm.native.compiler import helper, kernel, unchecked
from larm.readers.fasttext.dictionary import ABSENT
from larm.readers.fasttext.output import HIERARCHICAL, SOFTMAX
from larm.readers.fasttext.reader import FastTextReader
from larm.text.fasttext_words import WORD

__all__ = ["load_model"]

_FLOOR = 1e-5  # fastText adds this before each logarithm, and so reports that much more.
_OMITTED = -1.0
_AS_THEY_ARE = 0  # in place of a loss, for models that larm trained
_PROBABILITIES_AT_ONCE = 1 << 20
_NO_VECTORS = "larm has no word or sentence vectors: keep fastText for those"
_COUNTERPARTS = {
    "train_supervised": "use larm.Classifier().fit(texts, labels), or larm train",
    "train_unsupervised": _NO_VECTORS,
    "tokenize": "use larm.load(path).explain(text).words",
    "save_model": "use larm.load(path).save(new_path), or larm convert",
    "quantize": "use larm convert, or train with larm.Evidence(max_size=...)",
    "test_label": "use larm test, which gives precision and recall for each label",
    "get_meter": "use larm test --report",
    "get_line": "use larm.load(path).explain(text).words",
    "get_dimension": "use larm.load(path).info()",
    "is_quantized": "use larm.load(path).info()",
    "get_label_id": "use labels.index(label)",
}


class _Lacking(AttributeError, NotImplementedError):  # noqa: N818
    pass


def _refuse(name: str) -> NoReturn:
    if name.startswith("__"):
        raise AttributeError(name)
    if "vector" in name or "matri" in name or name in ("get_analogies", "get_nearest_neighbors"):
        remedy = _NO_VECTORS
    elif "word" in name:
        remedy = (
            "a larm model holds hashes of words; larm.load(path).explain(text) shows their part"
        )
    else:
        remedy = _COUNTERPARTS.get(name, "see larm.load(path), whose model has classify and info")
    raise _Lacking(f"larm.fasttext only predicts, and has no {name}: {remedy}")


def __getattr__(name: str) -> NoReturn:
    _refuse(name)


class _FastText:
    """From `load_model`. It has the name of fastText's class, since datatrove imports that."""

    def __init__(self, model_path: PathLike | Model) -> None:
        try:
            model = model_path if isinstance(model_path, Model) else load(model_path)
        except OSError as error:  # fastText raises ValueError, and its callers expect that.
            raise InputError(f"{model_path} cannot be opened: {error.strerror}") from error
        self._model, reader, classes = model, model.contents.reader, len(model.classes)
        self._request = Request.for_numbers(model.contents)
        self._loss, self._children = _AS_THEY_ARE, frozen(np.empty((0, 2), np.int64))
        self._order, self._counts, prefix = np.arange(classes), None, LABEL_PREFIX
        self._answers_without_evidence = True
        if isinstance(reader, FastTextReader):
            self._loss, self._children = reader.weights.output.loss, reader.weights.output.children
            self._order, self._counts = (reader.tensors[f"label_{n}"] for n in ("order", "counts"))
            self._answers_without_evidence = reader.weights.dictionary.end_row != ABSENT
            prefix *= reader.has_prefixes
        self._names = np.array([f"{prefix}{label}" for label in model.classes.tolist()], object)
        example = np.empty((0, classes)), self._loss, self._children, 0.0, np.empty((0, 0))
        self._report = unchecked(_as_reported, *example)

    @property
    def labels(self) -> list[str]:
        return list(self._names[self._order])

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        if not include_freq:
            return self.labels
        if self._counts is None:
            raise _Lacking("a model that larm trained keeps no counts: see larm.load(path).info()")
        return self.labels, self._counts.copy()

    def predict(
        self, text: Any, k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> tuple[Any, Any]:
        """The k best labels of at least that probability, and their probabilities. -1 is all."""
        if k < 1 and k != -1:
            raise InputError(f"k needs to be 1 or higher, or -1 for all labels, not {k!r}")
        if isinstance(text, str):
            reported = self._probabilities([text], threshold)[0]
            if k == 1:
                best = reported.argmax()
                if reported.item(best) != _OMITTED:
                    return (self._names[best],), reported[best : best + 1]
            ranked = (-reported).argsort(kind="stable")[: k if k > 0 else None]
            ranked = ranked[reported[ranked] != _OMITTED]
            return tuple(self._names[ranked]), reported[ranked]
        if not isinstance(text, list):
            raise InputTypeError(f"predict takes a string or a list, not {type(text).__name__}")
        labels: list[list[str]] = []
        probabilities: list[Floats] = []
        step = 1 + _PROBABILITIES_AT_ONCE // len(self._names)
        for start in range(0, len(text), step):
            reported = self._probabilities(text[start : start + step], threshold)
            if k == 1:
                ranked = reported.argmax(axis=1)[:, None]
            else:
                ranked = (-reported).argsort(axis=1, kind="stable")[:, : k if k > 0 else None]
            shares = np.take_along_axis(reported, ranked, axis=1).astype(np.float32)
            sizes = np.count_nonzero(shares != _OMITTED, axis=1).tolist()
            names = self._names[ranked].tolist()
            labels += [row[:size] for row, size in zip(names, sizes, strict=True)]
            probabilities += [row[:size] for row, size in zip(shares, sizes, strict=True)]
        return labels, probabilities

    def test(self, path: PathLike, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of lines with a known label, and precision and recall at k on those."""
        known, lines, hits, given, true = set(self._names), 0, 0, 0, 0
        with Path(path).open(encoding="utf-8", errors="replace", newline="\n") as file:
            while chunk := file.readlines(1 << 20):
                split = [WORD.findall(line) for line in chunk]
                truths = [[word for word in words if word in known] for words in split]
                if self._loss == _AS_THEY_ARE:  # Only fastText's own reader passes over labels.
                    chunk = [
                        " ".join(w for w in words if not w.startswith(LABEL_PREFIX))
                        for words in split
                    ]
                for truth, answer in zip(truths, self.predict(chunk, k, threshold)[0], strict=True):
                    if truth:
                        lines, given, true = lines + 1, given + len(answer), true + len(truth)
                        hits += sum(label in truth for label in answer)
        return lines, hits / given if given else np.nan, hits / true if true else np.nan

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _FastText, (self._model,)

    def _probabilities(self, texts: list[str], threshold: float) -> Floats:
        verdicts = self._request.classify(texts, 1)
        shares, masses = verdicts.probabilities, np.empty((2, 2 * len(self._names)))
        self._report(shares, self._loss, self._children, float(threshold), masses)
        if not self._answers_without_evidence:
            shares[verdicts.reasons == "no_evidence"] = _OMITTED
        return shares


def load_model(path: PathLike) -> _FastText:
    """Open a `.bin`, `.ftz` or `.larm` file. It reads whole texts."""
    return _FastText(path)


@kernel
def _as_reported(
    probabilities: Floats, loss: int, children: Ints, threshold: float, scratch: Floats
) -> None:
    """Replace exact probabilities with those that fastText reports, or omits."""
    for row in probabilities:
        if loss == HIERARCHICAL:
            _walk_tree(row, children, threshold, scratch[0], scratch[1])
            continue
        for label in range(len(row)):
            exact = row[label]
            share = exact if loss in (SOFTMAX, _AS_THEY_ARE) else _tabled_sigmoid(exact)
            # The last term breaks the table's ties.
            reported = share + _FLOOR + 1e-12 * exact if loss != _AS_THEY_ARE else share
            row[label] = reported if share >= threshold else _OMITTED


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
