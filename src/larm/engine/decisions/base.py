"""What a kind of answer must say of itself. Its compiled stop test lives in `rule.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints, frozen
from larm.engine.loop import Trace
from larm.engine.probabilities import Link, fit_temperature
from larm.engine.rule import BEST_CLASS, Rule
from larm.engine.thresholds import check_tolerance, choose_thresholds
from larm.errors import InputError

Feature: TypeAlias = Literal["tolerance", "precision", "calibration", "recall", "labels", "stream"]
Target: TypeAlias = Literal["label", "labels", "score"]

_TOLERANCES = np.r_[0, 1:10, 10:100:10, 100:2000:100, 2000:10_000:500, 10_000:50_001:2500] / 100_000
_MOST_GUARDED_CLASSES = 2000


class Scored(NamedTuple):
    """Some held-out texts where reading stopped, with their true answers."""

    scores: Floats
    evidence: Floats
    reference: Array  # (texts, width), padded with NO_LABEL
    weights: Floats


class Decision(ABC):
    """Its rule, its loss, its probabilities, and how it is shown. The defaults suit one label."""

    name: ClassVar[str]  # in the model file
    kind: ClassVar[int] = BEST_CLASS  # in compiled code
    target: ClassVar[Target] = "label"  # what a text's true answer is, and the field that gives it
    gives_sets: ClassVar[bool] = False  # whether `label_set` may differ from the best label
    tolerances: ClassVar[Floats] = _TOLERANCES
    # The probabilities are also fitted after so many words: streams are peeked at.
    openings: ClassVar[tuple[int, ...]] = (4,)
    guards_length: ClassVar[bool] = True
    refusals: ClassVar[Mapping[Feature, str]] = {}  # what it cannot do, and why
    fields: ClassVar[tuple[str, ...]] = "label", "confidence", "words_read", "chars_read", "reason"
    measures: ClassVar[Mapping[str, str]] = {"accuracy": "accuracy"}  # with titles; the main first

    @abstractmethod
    def to_stored(self) -> dict[str, Any]:
        """The arguments of `from_stored`."""

    @classmethod
    @abstractmethod
    def from_stored(cls, classes: int, *args: Any, **fields: Any) -> Self: ...

    def require(self, feature: Feature) -> None:
        if feature in self.refusals:
            raise InputError(f"this model takes no {feature}: {self.refusals[feature]}")

    def check_tolerance(self, tolerance: float) -> float:
        self.require("tolerance")
        return check_tolerance(tolerance)

    def own_tolerance(self, asked: float) -> float | None:
        """What a model stores, when it is made with a tolerance."""
        return None if "tolerance" in self.refusals else check_tolerance(asked)

    def rule(self, link: Link) -> Rule:
        """It reads whole texts until it is given thresholds."""
        return Rule(self.kind, link, marked((), link), int(link.priors.argmax()))

    def width(self, classes: int) -> int:
        """Of an answer in a trace."""
        return 1

    def errors(self, answers: Ints, reference: Ints) -> Ints:
        """A stop is a loss if it has more errors than the text's end."""
        return np.asarray(answers[:, 0] != reference[:, 0], np.int8)

    def thresholds(self, trace: Trace, is_loss: Array, reference: Ints, classes: int) -> Floats:
        """(tolerances, answers), or (tolerances, 1)."""
        if classes > _MOST_GUARDED_CLASSES:
            return choose_thresholds(trace, is_loss, self.tolerances)
        return choose_thresholds(trace, is_loss, self.tolerances, reference[:, 0].clip(0), classes)

    def fit_boundary(self, link: Link, whole: Callable[[], Scored]) -> Link:
        return link

    def fit_before_stopping(self, link: Link, whole: Callable[[], Scored]) -> tuple[Self, Link]:
        """Whatever the answers depend on."""
        return self, link

    def fit_after_stopping(
        self, link: Link, stopped: Callable[[], Scored], slope: float | None
    ) -> Link:
        scores, evidence, reference, weights = stopped()
        known = np.flatnonzero(reference[:, 0] < scores.shape[1])
        truth = scores[known, reference[known, 0]]
        temperature = fit_temperature(scores[known], evidence[known], truth, weights[known], slope)
        priors = link.priors / link.priors.sum() if not link.is_exclusive else link.priors
        return link._replace(temperature=temperature, is_exclusive=True, priors=frozen(priors))

    def shortfalls(self, link: Link, scores: Floats, labels: list[int]) -> Floats:
        """(texts, labels): how much higher each would have to score to be given."""
        rivals = [np.delete(scores, label, axis=1).max(axis=1) for label in labels]
        return np.asarray(np.transpose(rivals) - scores[:, labels])

    def label_set(self, classes: Array, choice: int, probabilities: Floats) -> tuple[Any, ...]:
        """A text's labels, best first."""
        return (classes.item(choice),)

    def measure(self, true: Any, given: Any, best: Any = None) -> dict[str, float | None]:
        """Its `measures`. The true answers, the given and the best of those are `LabelSets`."""
        return {"accuracy": float(np.mean(true.errors(given) == 0))}

    def describe(self, classes: Array) -> dict[str, Any]:
        """Its part of `Model.info`."""
        return {"watch": [], "false_alarms": None, "multi_label": False}

    def summary(self, classes: Array) -> list[tuple[str, str]]:
        """Its lines of `larm info`."""
        return []


def marked(positions: tuple[int, ...], link: Link) -> Bools:
    return frozen(np.isin(np.arange(len(link.priors)), positions))
