from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.engine.decisions.base import Decision, Scored
from larm.engine.loop import LARGEST_ANSWER, Trace
from larm.engine.probabilities import Link, fit_sigmoids
from larm.engine.rule import LABEL_SET, Cut, Rule
from larm.engine.thresholds import choose_thresholds
from larm.labels import NO_LABEL


@dataclass(frozen=True)
class LabelSet(Decision):
    """The answer is every label whose own probability reaches a cutoff."""

    may_be_empty: bool  # Else the best label stands in any case.
    cutoff: float = 0.5

    name = "label_set"
    kind = LABEL_SET
    target = "labels"
    gives_sets = True
    refusals = {"precision": "it gives several labels to a text. Cut its probabilities instead"}
    fields = *Decision.fields, "labels"
    measures = {
        "micro_f1": "micro-F1",
        "macro_f1": "macro-F1",
        "precision_at_1": "precision at 1",
        "accuracy": "all labels right",
    }

    def rule(self, link: Link) -> Rule:
        return super().rule(link)._replace(cut=Cut(self.cutoff, bool(self.may_be_empty)))

    def width(self, classes: int) -> int:
        return min(classes, LARGEST_ANSWER)

    def errors(self, answers: Ints, reference: Ints) -> Ints:
        """Labels that are missing, and labels too many."""
        is_given = answers != NO_LABEL
        errors = is_given.sum(axis=1) + (reference != NO_LABEL).sum(axis=1)
        for column in np.flatnonzero(is_given.any(axis=0)):
            errors -= 2 * (is_given[:, column] & (reference == answers[:, [column]]).any(axis=1))
        return np.asarray(errors)

    def thresholds(self, trace: Trace, is_loss: Array, reference: Ints, classes: int) -> Floats:
        """A whole text's set may be too large for the trace. Then any stop counts as a loss."""
        is_full = trace.answers[trace.starts[1:] - 1, -1] != NO_LABEL
        is_unknown = np.repeat(is_full & (classes > LARGEST_ANSWER), np.diff(trace.starts))
        is_unknown[trace.starts[1:] - 1] = False
        return choose_thresholds(trace, is_loss | is_unknown, self.tolerances)

    def fit_before_stopping(self, link: Link, whole: Callable[[], Scored]) -> tuple[Self, Link]:
        """The cutoff is the one with the best micro-F1."""
        from scipy.special import expit

        scores, _, reference, weights = whole()
        is_true = np.zeros(scores.shape, bool)
        rows, places = np.nonzero((reference != NO_LABEL) & (reference < scores.shape[1]))
        is_true[rows, reference[rows, places]] = True
        link = fit_sigmoids(link, scores, is_true, weights)
        sharpness = np.float32(np.exp(link.temperature.level))
        probabilities = expit(link.bend.of(scores * sharpness + link.offsets))
        if not self.may_be_empty:
            probabilities[np.arange(len(scores)), probabilities.argmax(axis=1)] = 1
        cutoffs = np.arange(5, 96) / 100
        likely = probabilities >= cutoffs[0]
        is_given = probabilities[likely] >= cutoffs[:, None]
        f1 = (is_given & is_true[likely]).sum(axis=1) / (is_given.sum(axis=1) + is_true.sum() + 1)
        best = cutoffs[f1 >= f1.max() - 1e-4]
        return replace(self, cutoff=float(best[len(best) // 2])), link

    def fit_after_stopping(
        self, link: Link, stopped: Callable[[], Scored], slope: float | None
    ) -> Link:
        return link

    def shortfalls(self, link: Link, scores: Floats, labels: list[int]) -> Floats:
        knee, damping = link.bend
        cutoff = np.log(self.cutoff / (1 - self.cutoff))
        sharpness = np.exp(link.temperature.level)
        leads = scores + (link.offsets - max(cutoff, knee + (cutoff - knee) / damping)) / sharpness
        if self.may_be_empty:
            return np.asarray(-leads[:, labels])
        return np.asarray(np.minimum(-leads[:, labels], super().shortfalls(link, leads, labels)))

    def label_set(self, classes: Array, choice: int, probabilities: Floats) -> tuple[Any, ...]:
        given = (probabilities >= self.cutoff).nonzero()[0]
        if len(given) > 1:
            return tuple(classes[given[np.argsort(-probabilities[given], kind="stable")]].tolist())
        return (classes.item(choice),) if len(given) or not self.may_be_empty else ()

    def measure(self, true: Any, given: Any, best: Any = None) -> dict[str, float | None]:
        """Macro-F1 is over the labels that occur or were given; precision at 1, labelled texts."""
        hits, totals = (true.table() * given.table()).sum(axis=0), true.counts + given.counts
        labelled, counted = np.count_nonzero(true.sizes), np.count_nonzero(totals)
        return super().measure(true, given) | {
            "micro_f1": float(2 * hits.sum() / max(totals.sum(), 1)),
            "macro_f1": float((2 * hits / totals.clip(1)).sum() / max(counted, 1)),
            "precision_at_1": float((true.table() * best.table()).sum() / max(labelled, 1)),
        }

    def describe(self, classes: Array) -> dict[str, Any]:
        return super().describe(classes) | {"multi_label": True, "cutoff": self.cutoff}

    def summary(self, classes: Array) -> list[tuple[str, str]]:
        return [("gives", f"each label from a probability of {self.cutoff:g}")]

    def to_stored(self) -> dict[str, Any]:
        return {"may_be_empty": self.may_be_empty, "cutoff": self.cutoff}

    @classmethod
    def from_stored(cls, classes: int, may_be_empty: Any, cutoff: Any) -> Self:
        if not 0 < cutoff < 1:
            raise ValueError("the cutoff is out of range")
        return cls(bool(may_be_empty), float(cutoff))
