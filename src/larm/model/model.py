"""A trained model: all that a deployed program needs."""

from collections.abc import Iterable
from typing import Any

from larm.arrays import Array, Floats
from larm.errors import InputTypeError
from larm.files import PathLike, atomic_write, local_file
from larm.model import store
from larm.model.contents import Contents, from_bytes
from larm.model.conversion import convert_fasttext, is_fasttext, read_fasttext
from larm.model.criterion import Criterion
from larm.model.description import describe
from larm.model.explanation import Explainer, Explanation
from larm.model.request import Request
from larm.model.stream import Stream, resume
from larm.model.verdicts import Verdicts

_MOST_REQUESTS = 64
_PLAIN = {int, float, type(None)}


class Model:
    """A trained classifier, from `larm.load` or `Classifier.model_`.

    It never changes, so threads can share it.
    """

    __slots__ = ("_refuses_labels", "_requests", "_usual", "contents")

    def __init__(self, contents: Contents) -> None:
        self.contents = contents  # for larm's other packages
        self._usual = Request(contents)
        self._refuses_labels = "labels" in contents.decision.refusals
        self._requests: dict[tuple[float | None, float | None], Request] = {}

    @property
    def classes(self) -> Array:
        """The labels, sorted. Probabilities come in this order."""
        return self.contents.classes

    @property
    def tolerance(self) -> float | None:
        """The tolerance that `classify` uses when it is given none. None if the model watches."""
        return self.contents.calibration.tolerance

    def classify(
        self,
        texts: Iterable[str],
        tolerance: float | None = None,
        threads: int | None = None,
        *,
        precision: float | None = None,
    ) -> Verdicts:
        """Classify texts, reading each only until the model is sure.

        Args:
            texts: Strings in a sequence, a pandas or polars Series, or an Arrow array.
            tolerance: The largest share of texts that stopping may answer wrongly when the whole
                text would have been answered rightly. 0 reads whole texts; None takes the model's,
                and the probabilities, if they are asked for, are then those of whole texts.
            threads: None uses all cores. The verdicts do not depend on it.
            precision: Answer only what can be got right this often. Other texts get the reason
                "unsure", and the label None.
        """
        if self._refuses_labels:
            self.contents.decision.require("labels")
        if tolerance is None and precision is None:
            return self._usual.classify(texts, threads)
        return self._request(tolerance, precision).classify(texts, threads)

    def scores(self, texts: Iterable[str], keep: Any = None) -> Floats:
        """A number for each text, from the whole of it.

        Args:
            texts: As for `classify`.
            keep: A label or several, whose probabilities are summed. Without it, a score model
                gives its score, and a model whose classes are all numbers their expected value.
        """
        return Criterion.of(self.contents, keep).scores(texts)

    def stream(self, tolerance: float | None = None) -> Stream:
        """Start on a text that is still arriving."""
        return Stream(self.contents, self._request(tolerance).rule)

    def resume(self, state: bytes) -> Stream:
        """The stream whose `to_bytes` gave this state. Raises `ModelFileError` for other bytes."""
        if not isinstance(state, bytes | bytearray | memoryview):
            raise InputTypeError(f"resume takes the bytes from to_bytes, not {state!r:.40}")
        return resume(self.contents, state)

    def explain(self, text: str, tolerance: float | None = None) -> Explanation:
        """The words that `classify` reads of a text, and what each does to the verdict."""
        if not isinstance(text, str):
            raise InputTypeError(f"explain takes one string, not {type(text).__name__}")
        return Explainer(self._request(tolerance), text).explanation()

    def calibrate(
        self,
        texts: Iterable[str],
        labels: Iterable[Any] | None = None,
        tolerance: float | None = None,
    ) -> "Model":
        """A new model that stops within a tolerance on texts like these.

        Args:
            texts: Texts that the model was not trained on.
            labels: With them, the probabilities are fitted again too. Without, the tolerance
                bounds how often stopping disagrees with reading the whole text.
            tolerance: The new model's own. None keeps this one's, or takes 0.01 if it has none.
        """
        from larm.model.recalibration import recalibrated

        return Model(recalibrated(self.contents, texts, labels, tolerance))

    def info(self) -> dict[str, Any]:
        """What the model is, and how it did on held-out texts at its tolerance."""
        return describe(self.contents)

    def save(self, path: PathLike) -> None:
        """Write the model as one file. A file already there is replaced only on success."""
        with atomic_write(path) as file:
            file.writelines(store.encode(store.MODEL, *self.contents.to_stored()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self.contents.to_bytes(),)

    def __repr__(self) -> str:
        gives = "a score" if self._refuses_labels else f"{len(self.classes)} classes"
        return f"<larm.Model: {self.contents.reader.name} reader, {gives}>"

    def _request(self, tolerance: float | None, precision: float | None = None) -> Request:
        """Checking a request takes longer than reading a short text."""
        is_plain = {type(tolerance), type(precision)} <= _PLAIN
        if not (request := is_plain and self._requests.get((tolerance, precision))):
            request = Request(self.contents, tolerance, precision)
            if is_plain and len(self._requests) < _MOST_REQUESTS:
                self._requests[tolerance, precision] = request
        return request.announced()


def load(path: PathLike) -> Model:
    """Open a model file: larm's, or a `.bin` or `.ftz` of fastText's.

    Raises `ModelFileError` if it is damaged, foreign or too new.
    """
    with local_file(path) as local, local.open("rb") as file:
        if is_fasttext(file):
            return Model(read_fasttext(file, str(path)))
        return Model(store.decode(store.MODEL, file, str(path), Contents.from_stored))


def convert(source: PathLike, target: PathLike) -> None:
    """Write any model that `load` opens as a `.larm` file, in little memory."""
    with local_file(source) as local, local.open("rb") as file:
        if is_fasttext(file):
            pieces = convert_fasttext(file, str(source))
        else:
            contents = store.decode(store.MODEL, file, str(source), Contents.from_stored)
            pieces = store.encode(store.MODEL, *contents.to_stored())
        with atomic_write(target) as out:
            out.writelines(pieces)


def _from_bytes(content: bytes) -> Model:
    """Stored pickles name this function."""
    return Model(from_bytes(content))
