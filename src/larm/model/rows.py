"""From texts to rows of typed fields: the one way for `larm predict`, the server and Spark."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from larm.model.contents import Contents
from larm.model.criterion import Criterion, is_unscored
from larm.model.request import Request
from larm.model.verdicts import REASONS, Verdict, Verdicts

_PROBABILITIES_A_BATCH = 1_000_000
# Each field that a decision may declare, and its values in a batch.
_COLUMNS: Mapping[str, Callable[[Verdicts], Any]] = {
    "label": attrgetter("labels"),
    "confidence": attrgetter("confidences"),
    "words_read": attrgetter("words_read"),
    "chars_read": attrgetter("chars_read"),
    "reason": attrgetter("reasons"),
    "labels": attrgetter("label_sets"),
}


class RowMaker:
    """The decision's fields, and the numbers that were asked for, all from one reading.

    A bad request is refused here, before there is a text.
    """

    def __init__(
        self,
        contents: Contents,
        tolerance: float | None = None,
        precision: float | None = None,
        top_k: int | None = None,
        probabilities: bool = False,
        keep: Any = None,  # labels, whose summed probability is added as the score
    ) -> None:
        self._classes, self._decision = contents.classes, contents.decision
        self._top_k, self._lists_all = min(top_k or 0, len(self._classes)), probabilities
        if top_k or probabilities:
            self._decision.require("labels")
        self._fields = self._decision.fields + ("score",) * (keep is not None)
        self._criterion = Criterion.of(contents, keep) if "score" in self._fields else None
        ask = Request.for_numbers if top_k or probabilities or self._criterion else Request
        self.request = ask(contents, tolerance, precision)

    @property
    def most_rows(self) -> int:
        """In a batch whose numbers are to fit in memory."""
        each = len(self._classes) if self._lists_all else self._top_k or 1
        return max(1, _PROBABILITIES_A_BATCH // each)

    @cached_property
    def schema(self) -> Any:
        """Arrow's. Integer labels beyond 64 bits are declared as strings."""
        import pyarrow

        classes, number = self._classes, pyarrow.float64()
        by_kind = {"b": pyarrow.bool_(), "i": pyarrow.int64(), "f": number}
        by_kind["u"] = by_kind["i"] if classes.dtype != np.uint64 else pyarrow.uint64()
        label = by_kind.get(classes.dtype.kind, pyarrow.string())
        types = {
            "label": label,
            "confidence": number,
            "words_read": pyarrow.int64(),
            "chars_read": pyarrow.int64(),
            "reason": pyarrow.string(),
            "labels": pyarrow.list_(label),
            "score": number,
        }
        fields = [(name, types[name]) for name in self._fields]
        if self._top_k:
            fields.append(("top_labels", pyarrow.list_(label, self._top_k)))
            fields.append(("top_probabilities", pyarrow.list_(number, self._top_k)))
        if self._lists_all:
            members = [(str(name), number) for name in classes.tolist()]
            fields.append(("probabilities", pyarrow.struct(members)))
        return pyarrow.schema(fields)

    def columns(self, texts: Any, threads: int | None = None) -> dict[str, Any]:
        """In the schema's order: an array with a row for each text, or a list of tuples."""
        return self.columns_of(self.request.classify(texts, threads))

    def columns_of(self, verdicts: Verdicts) -> dict[str, Any]:
        columns = {
            name: self._scores(verdicts) if name == "score" else _COLUMNS[name](verdicts)
            for name in self._fields
        }
        if self._top_k:
            columns["top_labels"], columns["top_probabilities"] = verdicts.top(self._top_k)
        if self._lists_all:
            columns["probabilities"] = verdicts.probabilities
        return columns

    def row_of(self, verdict: Verdict) -> dict[str, Any]:
        """For a stream's verdict or an explanation's, whose numbers are those of what was read."""
        choice, reason = self._positions[verdict.label], REASONS.index(verdict.reason)
        outcomes = np.array([[choice, verdict.words_read, verdict.chars_read, reason]])
        one = Verdicts(self._classes, self._decision, outcomes, np.array([verdict.probabilities]))
        return as_rows(self.columns_of(one))[0]

    def _scores(self, verdicts: Verdicts) -> Any:
        assert self._criterion
        scores = self._criterion.scores_of(verdicts)
        return np.ma.masked_array(scores, is_unscored(verdicts)) if self._criterion.kept else scores

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self._classes.tolist())}


def as_lists(columns: Mapping[str, Any]) -> dict[str, list[Any]]:
    """In Python's own types."""
    return {n: own.tolist() if isinstance(own, np.ndarray) else own for n, own in columns.items()}


def as_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*as_lists(columns).values(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
