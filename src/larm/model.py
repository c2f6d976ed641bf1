"""A trained model: all that a deployed program needs."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from larm import store
from larm.arrays import Array
from larm.errors import LarmWarning
from larm.files import PathLike, atomic_write
from larm.parts import Parts
from larm.readers.batch import read
from larm.readers.loop import NO_LIMIT, Rule
from larm.stopping.ladder import check_tolerance
from larm.stopping.probabilities import to_probabilities
from larm.threads import thread_count
from larm.verdicts import Verdicts
from larm.words.texts import Texts, as_texts


class Model:
    """A trained classifier, from `larm.load` or `Classifier.model_`.

    It never changes, so threads can share it.
    """

    __slots__ = ("_default_class", "_parts")

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._default_class = int(parts.priors.argmax())

    @property
    def classes(self) -> Array:
        """The labels, sorted. Probabilities come in this order."""
        return self._parts.classes

    @property
    def tolerance(self) -> float:
        """The tolerance that `classify` uses when it is given none."""
        return self._parts.tolerance

    def classify(
        self, texts: Iterable[str], tolerance: float | None = None, threads: int | None = None
    ) -> Verdicts:
        """Classify texts, reading each only until the model is sure.

        Args:
            texts: Strings in a sequence, a pandas or polars Series, or an Arrow array.
            tolerance: The largest share of texts that stopping may answer wrongly when the whole
                text would have been answered rightly. 0 reads whole texts; None takes the model's.
            threads: None uses all cores. The verdicts do not depend on it.
        """
        return self._classify(as_texts(texts), self._rule(tolerance), thread_count(threads))

    def info(self) -> dict[str, Any]:
        """What the model is, and how it did on held-out texts at its tolerance."""
        parts, ladder = self._parts, self._parts.ladder
        rung = ladder.rung(parts.tolerance)
        return {
            "reader": parts.reader.name,
            **parts.reader.describe(),
            "chosen": dict(parts.choices),
            "classes": parts.classes.tolist(),
            "rows": parts.rows,
            "tolerance": parts.tolerance,
            "ignore_length": parts.ignore_length,
            "columns": {"text": list(parts.columns.text), "label": parts.columns.label},
            "held_out": {
                "rows": parts.held_out,
                "accuracy": float(ladder.accuracies[rung]),
                "accuracy_whole": float(ladder.accuracies[0]),
                "share_read": float(ladder.shares_read[rung]),
            },
        }

    def save(self, path: PathLike) -> None:
        """Write the model as one file. A file already there is replaced only on success."""
        with atomic_write(path) as file:
            file.write(store.encode(self._parts))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (store.encode(self._parts),)

    def __repr__(self) -> str:
        reader, classes = self._parts.reader.name, len(self.classes)
        return f"<larm.Model: {reader} reader, {classes} classes, tolerance {self.tolerance:g}>"

    def _rule(self, tolerance: float | None) -> Rule:
        ladder = self._parts.ladder
        tolerance = self.tolerance if tolerance is None else check_tolerance(tolerance)
        # Training has already said so about the model's own tolerance.
        if tolerance != self.tolerance and (
            why := ladder.why_whole(tolerance, self._parts.held_out)
        ):
            warnings.warn(why, LarmWarning, stacklevel=3)
        return Rule(ladder.thresholds[ladder.rung(tolerance)], self._default_class, NO_LIMIT)

    def _classify(self, texts: Texts, rule: Rule, threads: int) -> Verdicts:
        parts = self._parts
        out = read(parts.reader, texts, rule, threads)
        probabilities = to_probabilities(out.scores, out.evidence, parts.temperature, parts.priors)
        return Verdicts(
            parts.classes, out.choices, probabilities, out.words_read, out.chars_read, out.reasons
        )


def load(path: PathLike) -> Model:
    """Open a model file. Raises `ModelFileError` if it is damaged, foreign or too new."""
    with Path(path).open("rb") as file:
        return Model(store.decode(file, str(path)))


def _from_bytes(content: bytes) -> Model:
    """Stored pickles name this function."""
    return Model(store.decode(io.BytesIO(content), "the pickled model"))
