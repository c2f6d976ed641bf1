"""A drop-in for predicting with fastText's Python module: `import larm.fasttext as fasttext`."""

import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from larm.arrays import Floats, Ints, as_row, frozen
from larm.engine.loop import REASON
from larm.engine.rule import NO_EVIDENCE
from larm.errors import InputError, InputTypeError
from larm.files import PathLike
from larm.labels import LABEL_PREFIX
from larm.model.model import Model, load
from larm.model.request import Request
from larm.native.compiler import unchecked
from larm.readers.fasttext.dictionary import ABSENT
from larm.readers.fasttext.reader import FastTextReader
from larm.readers.fasttext.reporting import AS_THEY_ARE, Habits, report
from larm.text.fasttext_words import WORD

__all__ = ["load_model"]

# Programs reach fastText's names through its inner module too, mostly to silence `eprint`.
FastText = sys.modules[f"{__name__}.FastText"] = sys.modules[__name__]


def eprint(*values: object, **options: Any) -> None:
    print(*values, file=sys.stderr, **options)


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
        model.contents.decision.require("labels")
        self._request = Request(model.contents, whole=True)
        no_tree = frozen(np.empty((0, 2), np.int64))
        self._habits = Habits(AS_THEY_ARE, no_tree, frozen(np.arange(classes)))
        self._counts, self._answers_without_evidence, prefix = None, True, LABEL_PREFIX
        self._type: Any = np.float64  # In fastText's single precision, sure texts would tie.
        if isinstance(reader, FastTextReader):
            output, order = reader.weights.output, frozen(reader.tensors["label_order"])
            self._habits, self._type = Habits(output.loss, output.children, order), np.float32
            self._counts = reader.tensors["label_counts"]
            self._answers_without_evidence = reader.weights.dictionary.end_row != ABSENT
            prefix *= reader.has_prefixes
        self._names = np.array([f"{prefix}{label}" for label in model.classes.tolist()], object)
        empty = np.empty((0, 0))
        self._report = unchecked(report, self._habits, empty, 0.0, empty.astype(np.int64), empty)

    @cached_property
    def f(self) -> "_Inner":
        return _Inner(self)

    @property
    def labels(self) -> list[str]:
        return list(self._names[self._habits.order])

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
        _check_k(k)
        if isinstance(text, str):
            return self._predict_one(self._request, text, k, threshold)
        if not isinstance(text, list):
            raise InputTypeError(f"predict takes a string or a list, not {type(text).__name__}")
        labels: list[list[str]] = []
        probabilities: list[Floats] = []
        step = 1 + _PROBABILITIES_AT_ONCE // len(self._names)
        for start in range(0, len(text), step):
            verdicts = self._request.classify(text[start : start + step], threads=1)
            best = self._best(reported := verdicts.probabilities, k, threshold)
            if not self._answers_without_evidence:
                best[verdicts.reasons == "no_evidence", -1] = 0
            shares = np.take_along_axis(reported, best[:, :-1], axis=1).astype(self._type)
            names, sizes = self._names[best[:, :-1]].tolist(), best[:, -1].tolist()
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
                if (
                    self._habits.loss == AS_THEY_ARE
                ):  # Only fastText's own reader passes over labels.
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

    def _predict_one(
        self, request: Request, text: str, k: int, threshold: float
    ) -> tuple[tuple[str, ...], Floats]:
        outcome, probabilities = request.contents.runner.read_one(text, request.rule)
        best = self._best(reported := as_row(probabilities), k, threshold)
        size = best.item(-1)
        if outcome[REASON] == NO_EVIDENCE:
            size *= self._answers_without_evidence and request is self._request
        if size == 1:  # Slices are quicker than lists of positions.
            first = best.item(0)
            return (self._names[first],), reported[0, first : first + 1]
        return tuple(self._names[best[0, :size]]), reported[0].take(best[0, :size])

    def _best(self, probabilities: Floats, k: int, threshold: float) -> Ints:
        texts, classes = probabilities.shape
        best = np.zeros((texts, 1 + (k if 0 < k < classes else classes)), np.int64)
        self._report(
            self._habits, probabilities, float(threshold), best, np.empty((2, 2 * classes))
        )
        return best


class _Inner:
    """fastText's `model.f`, which programs call to get round its trouble with NumPy 2."""

    def __init__(self, outer: _FastText) -> None:
        self._outer, self._unended, contents = outer, outer._request, outer._model.contents
        if isinstance(contents.reader, FastTextReader):
            unended = replace(contents, reader=contents.reader.without_line_end())
            self._unended = Request(unended, whole=True)

    def predict(
        self, text: str, k: int, threshold: float, on_unicode_error: str
    ) -> list[tuple[float, str]]:
        """As fastText's, it reads one line, and counts the line's end only if the text has one."""
        _check_k(k)
        line, end, _ = text.partition("\n")
        request = self._outer._request if end else self._unended
        labels, probabilities = self._outer._predict_one(request, line, k, threshold)
        return [*zip(probabilities.tolist(), labels, strict=True)]

    def multilinePredict(  # noqa: N802
        self, lines: list[str], k: int, threshold: float, on_unicode_error: str
    ) -> tuple[list[list[str]], list[Floats]]:
        found = [self.predict(line, k, threshold, on_unicode_error) for line in lines]
        shares = [np.array([share for share, _ in own], self._outer._type) for own in found]
        return [[label for _, label in own] for own in found], shares

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(name)


def _check_k(k: int) -> None:
    if k < 1 and k != -1:
        raise InputError(f"k needs to be 1 or higher, or -1 for all labels, not {k!r}")


def load_model(path: PathLike) -> _FastText:
    """Open a `.bin`, `.ftz` or `.larm` file. It reads whole texts."""
    return _FastText(path)
