"""Measure a model's scores against true ones, beside two answers that read no word."""

from functools import cached_property
from typing import Any

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.decisions import Score
from larm.labels import check_count
from larm.labels.strays import are_usual
from larm.model.contents import Contents
from larm.model.criterion import Criterion
from larm.model.request import Request
from larm.text.texts import Texts


class ScoreTest:
    measures = Score.measures

    def __init__(self, contents: Contents, texts: Texts, scores: Any, threads: int | None) -> None:
        check_count(len(true := np.asarray(scores, np.float64)), len(texts), "scores")
        criterion = Criterion.of(contents)
        rows = np.flatnonzero(are_usual(true, contents.classes.astype(float)))
        self.contents, self._texts, self.true = contents, texts[rows], true[rows]
        verdicts = Request(contents, whole=True).classify(self._texts, threads)
        self.given, self._words = criterion.scores_of(verdicts), verdicts.words_read

    @cached_property
    def results(self) -> dict[str, Any]:
        """The baselines are fitted to these very rows, which flatters them."""
        measure, true = Score().measure, self.true
        return {
            "rows": len(true),
            "training_rows": self.contents.sketch.count_among(self._texts),
            **measure(true, self.given),
            "mean": measure(true, np.full(len(true), true.mean())),
            "length": measure(true, _from_length(self._words, true)),
        }


def _from_length(words: Ints, true: Floats) -> Floats:
    """The best line in the logarithm of the length."""
    centred = np.log1p(words) - np.log1p(words).mean()
    slope = centred @ true / (centred @ centred) if np.ptp(words) else 0
    return np.asarray(true.mean() + slope * centred)
