"""The score that a text is ranked by, and the cut that keeps it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints
from larm.engine.decisions import Between, Decision, Keep, LabelSet
from larm.errors import InputError
from larm.labels import LabelMatcher, is_list
from larm.model.contents import Contents
from larm.model.request import Request
from larm.model.verdicts import Verdicts, blocks

_NEARLY_ONE = 1 - 1e-9


class Judged(NamedTuple):
    """A row for each text."""

    scores: Floats  # NaN where the model knows no word of the text
    is_kept: Bools
    is_stopped: Bools  # before the text's end
    chars_read: Ints
    verdicts: Verdicts


@dataclass(frozen=True)
class Criterion:
    """The score is the summed probability of some labels. Without labels, it is the expected value
    of classes that are numbers. Without a cut, a text is kept if it is given one of the labels."""

    contents: Contents
    kept: tuple[int, ...]  # positions among the classes
    min_score: float | None = None
    max_score: float | None = None
    stops: bool = False  # whether the contents were calibrated for this very cut

    @classmethod
    def of(
        cls,
        contents: Contents,
        keep: Any = None,
        min_score: float | None = None,
        max_score: float | None = None,
    ) -> Self:
        """`keep` is a label, several, or None."""
        if keep is None:
            _values(contents.classes)
            return cls(contents, (), min_score, max_score)
        contents.decision.require("labels")
        is_several = is_list(keep) or (isinstance(keep, Iterable) and not isinstance(keep, str))
        if not (labels := list(keep) if is_several else [keep]):
            raise InputError("keep is empty: name a label, or leave it out")
        positions = set(map(LabelMatcher(contents.classes.tolist()).require, labels))
        return cls(contents, tuple(sorted(positions)), min_score, max_score)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # not the requests

    def scores(self, texts: Any, threads: int | None = None) -> Floats:
        """From whole texts. A text without a known word gets the score of the model's priors."""
        return self.scores_of(self._whole.classify(texts, threads))

    def scores_of(self, verdicts: Verdicts) -> Floats:
        if self.kept:
            parts = [block.probabilities[:, self.kept].sum(axis=1) for block in blocks(verdicts)]
            sums = np.concatenate([np.empty(0), *parts])
            is_exclusive = self.contents.calibration.link.is_exclusive
            return np.minimum(sums, 1) if is_exclusive else _squeezed(sums)
        values = _values(self.contents.classes)
        # Not a matrix product, whose rounding depends on a text's place in the batch.
        parts = [
            ((p := block.probabilities) * values).sum(axis=1) / p.sum(axis=1)
            for block in blocks(verdicts)
        ]
        return np.concatenate([np.empty(0), *parts])

    def judge(self, texts: Any, threads: int | None = None, whole: bool = False) -> Judged:
        """`whole` reads to the end even if this criterion stops."""
        request = self._stopping if self.stops and not whole else self._whole
        verdicts = request.classify(texts, threads)
        scores = np.where(is_unscored(verdicts), np.nan, self.scores_of(verdicts))
        is_kept = ~np.isnan(scores)
        if self.min_score is not None:
            is_kept &= scores >= self.min_score
        if self.max_score is not None:
            is_kept &= scores <= self.max_score
        if self.min_score is None and self.max_score is None and self.kept:
            is_kept &= self._is_given(verdicts)
        return Judged(scores, is_kept, verdicts.reasons == "sure", verdicts.chars_read, verdicts)

    def likeliest(self, verdicts: Verdicts) -> Array:
        """For each text, the likeliest of the kept labels, or of all."""
        self.contents.decision.require("labels")
        if not self.kept:
            return verdicts.labels
        best = [block.probabilities[:, self.kept].argmax(axis=1) for block in blocks(verdicts)]
        return self.contents.classes[list(self.kept)].take(
            np.concatenate([np.empty(0, int), *best])
        )

    def check_stopping(self) -> None:
        """Raise as `stopping` would, before there are texts."""
        if self.contents.decision.target != "score":  # A score cannot stop, but its cut can.
            self.contents.decision.require("tolerance")

    def stopping(self, texts: Any, tolerance: float) -> Self:
        """One that reads only until it is sure of the cut, on texts like these."""
        from larm.model.recalibration import keeping

        self.check_stopping()
        own, classes = self.contents.decision, self.contents.classes
        decision: Decision
        if self.kept and self.max_score is None:
            decision = Keep(self.kept, self.min_score, own if isinstance(own, LabelSet) else None)
        else:
            values = np.isin(np.arange(len(classes)), self.kept) if self.kept else _values(classes)
            decision = Between(tuple(map(float, values)), self.min_score, self.max_score)
        contents = keeping(self.contents, decision, texts, tolerance)
        return replace(self, contents=contents, stops=True)

    @cached_property
    def _whole(self) -> Request:
        return Request(self.contents, whole=True)

    @cached_property
    def _stopping(self) -> Request:
        return Request(self.contents, self.contents.calibration.tolerance)

    def _is_given(self, verdicts: Verdicts) -> Bools:
        kept = self.contents.classes[list(self.kept)]
        if self.contents.calibration.link.is_exclusive:
            return np.isin(verdicts.labels, kept)
        return ~np.fromiter(map(set(kept.tolist()).isdisjoint, verdicts.label_sets), bool)


def is_unscored(verdicts: Verdicts) -> Bools:
    """Such a text would score its label's prior, and might be kept for it."""
    return np.asarray((verdicts.reasons == "no_evidence") | (verdicts.words_read == 0))


def _squeezed(sums: Floats) -> Floats:
    """Labels that do not exclude each other may sum past 1. Cut off there, they would tie."""
    return np.asarray(
        np.where(
            sums > _NEARLY_ONE, 1 - (1 - _NEARLY_ONE) * _NEARLY_ONE / sums.clip(_NEARLY_ONE), sums
        )
    )


def are_numbers(classes: Array) -> bool:
    try:
        return bool(np.isfinite(classes.astype(np.float64)).all())
    except (ValueError, OverflowError):
        return False


def _values(classes: Array) -> Floats:
    if not are_numbers(classes):
        raise InputError(
            "this model's classes are not numbers, so name the labels to score by, with keep "
            f"(--keep): they are like {classes[:5].tolist()!r:.200}"
        )
    return classes.astype(np.float64)
