"""One way to ask a model. Every way in makes a request, so they all agree."""

from functools import cached_property, partial
from typing import Any, Self

from larm.engine.calibration import check_precision
from larm.engine.loop import CONFIDENCE
from larm.engine.rule import NO_LIMIT
from larm.errors import warn
from larm.model.contents import Contents
from larm.model.verdicts import Deferred, OneVerdict, Verdicts
from larm.tasks import thread_count
from larm.text.texts import Texts, as_texts

# Beyond both, a batch's probabilities are computed when they are asked for.
_MOST_PROBABILITIES, _FEW_CLASSES = 4_000_000, 32


class Request:
    """How texts are to be read, checked before there is a text.

    Args:
        tolerance: None takes the model's for the label, and whole texts for the probabilities.
        whole: Read to the end, or to `most_words`. Unlike a tolerance of 0, this passes alarms.
    """

    def __init__(
        self,
        contents: Contents,
        tolerance: float | None = None,
        precision: float | None = None,
        *,
        whole: bool = False,
        most_words: int = NO_LIMIT,
    ) -> None:
        self.contents, calibration = contents, contents.calibration
        self._decision, is_named = calibration.decision, tolerance is not None
        if tolerance is not None:
            tolerance = self._decision.check_tolerance(tolerance)
        elif not whole:
            tolerance = calibration.default_tolerance
        if precision is not None:
            precision = check_precision(precision)
        rule = calibration.rule(tolerance, precision)
        self.rule = rule.never_stopping()._replace(most_words=most_words) if whole else rule
        self._finishes = self.rule.may_stop and not is_named
        self._about = contents.classes, self._decision, self._read_whole if self._finishes else None
        self._read_one = contents.runner.read_one
        # Why it cannot do as asked. Of the model's own tolerance, training has warned.
        self.caveat = calibration.why_whole(tolerance) if is_named else None
        if precision is not None:
            self.caveat = calibration.precision_caveat(tolerance, precision) or self.caveat

    @classmethod
    def for_numbers(
        cls, contents: Contents, tolerance: float | None = None, precision: float | None = None
    ) -> Self:
        """For labels that are shown beside scores: both come from one reading."""
        return cls(contents, tolerance, precision, whole=tolerance is None)

    def announced(self) -> Self:
        if self.caveat:
            warn(self.caveat)
        return self

    def classify(self, texts: Any, threads: int | None = None) -> Verdicts:
        is_one = type(texts) is list and len(texts) == 1 and (threads is None or threads == 1)
        if is_one and isinstance(text := texts[0], str):
            return OneVerdict(self._about, text, self._read_one(text, self.rule))
        texts, classes = as_texts(texts), len(self.contents.classes)
        is_small = classes <= _FEW_CLASSES or classes * len(texts) <= _MOST_PROBABILITIES
        return self._read(texts, thread_count(threads), holds_probabilities=is_small)

    @cached_property
    def _whole(self) -> "Request":
        return Request(self.contents, whole=True)

    def _read_whole(self, texts: Any, threads: int | None = None) -> Verdicts:
        return self._whole.classify(texts, threads)

    def _read(self, texts: Texts, threads: int, holds_probabilities: bool = True) -> Verdicts:
        out = self.contents.runner.read(
            texts, self.rule, threads, probabilities=holds_probabilities
        )
        again = Deferred(texts, partial(self._read, threads=threads))
        whole = None
        if self._finishes:
            whole = Deferred(texts, partial(self._read_whole, threads=threads))
        at_stop = out.probabilities if holds_probabilities else again
        confidences = out.measures[:, CONFIDENCE].copy()
        return Verdicts(
            self.contents.classes, self._decision, out.outcomes, at_stop, whole, confidences
        )
