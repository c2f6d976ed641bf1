"""A model's answers as JSON, in pieces whose size does not grow with the request."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from larm.model.explanation import Explainer, Word
from larm.model.model import Model
from larm.model.request import Request
from larm.model.rows import RowMaker, as_rows
from larm.model.verdicts import Verdicts
from larm.server.limits import MOST_EXPLAINED
from larm.server.messages import ClassifyRequest, ExplainRequest, HubParameters, HubRequest
from larm.server.metrics import Metrics

_SCORES_AT_ONCE, _TEXTS_AT_ONCE = 20_000, 1000
_MOST_MAKERS = 64


class Replies:
    """A bad request raises before the first piece."""

    def __init__(self, model: Model, metrics: Metrics) -> None:
        self._contents, self._metrics = model.contents, metrics
        self._has_labels = "labels" not in model.contents.decision.refusals
        self.row_maker = lru_cache(_MOST_MAKERS)(self._row_maker)

    def classify(self, request: ClassifyRequest) -> Iterator[bytes]:
        """A verdict for each text, in order. Without a tolerance, texts are read whole."""
        maker = self.row_maker(request.tolerance, request.precision, request.top_k)
        batches = self._batches(maker.request, request.texts)
        yield b'{"verdicts":'
        yield from _array(as_rows(maker.columns_of(verdicts)) for verdicts in batches)
        yield _further_fields(warning_of(maker.request))

    def classify_as_hugging_face(self, request: HubRequest) -> Iterator[bytes]:
        """As Hugging Face's text-classification endpoint: for each text, the labels, best first."""
        parameters = request.parameters or HubParameters()
        top_k = (parameters.top_k or len(self._contents.classes)) if self._has_labels else None
        maker = self.row_maker(parameters.tolerance, parameters.precision, top_k)
        batches = self._batches(maker.request, request.texts)
        yield from _array(_hub_scores(maker.columns_of(verdicts)) for verdicts in batches)

    def explain(self, request: ExplainRequest) -> Iterator[bytes]:
        """The words read of one text, and the probabilities after each.

        Without a tolerance, it is read to its end, or to an alarm.
        """
        ask = Request if "tolerance" in self._contents.decision.refusals else Request.for_numbers
        asked = ask(self._contents, request.tolerance, request.precision)
        explainer, effects = Explainer(asked, request.text, request.top_k), list[Word]()
        outline = explainer.outline

        def words() -> Iterator[list[object]]:
            for word in explainer.words(MOST_EXPLAINED):
                effects.append(replace(word, probabilities=()))  # The summary needs no more.
                yield [vars(word)]

        maker = self.row_maker(None, None, request.top_k and (len(outline.classes) or 1))
        [row] = as_rows(maker.columns_of(explainer.verdicts))
        first = {"verdict": row, "classes": outline.classes, "rival": outline.rival}
        yield to_json(first | explainer.score_fields)[:-1]
        yield b',"words":'
        yield from _array(words())
        last: dict[str, object] = {"summary": repr(replace(outline, words=tuple(effects)))}
        if outline.verdict.chars_read > MOST_EXPLAINED:
            last["chars_explained"] = effects[-1].end if effects else 0
        yield _further_fields(last | warning_of(asked))

    def _row_maker(
        self, tolerance: float | None, precision: float | None, top_k: int | None
    ) -> RowMaker:
        lists_all = top_k is None and self._has_labels
        return RowMaker(self._contents, tolerance, precision, top_k, lists_all)

    def _batches(self, request: Request, texts: list[str]) -> Iterator[Verdicts]:
        size = max(1, min(_TEXTS_AT_ONCE, _SCORES_AT_ONCE // len(self._contents.classes)))
        for start in range(0, len(texts), size):
            verdicts = request.classify(texts[start : start + size], threads=1)
            words = int(verdicts.words_read.sum())
            given = verdicts.label_sets if self._has_labels else ()
            self._metrics.count(verdicts.reasons, given, words)
            yield verdicts


def warning_of(request: Request) -> dict[str, str]:
    return {"warning": request.caveat} if request.caveat else {}


def _hub_scores(columns: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """A text that is unsure gets none."""
    if "score" in columns:
        return [[{"label": "score", "score": score}] for score in columns["score"].tolist()]
    rows = (columns[name].tolist() for name in ("reason", "top_labels", "top_probabilities"))
    return [
        [{"label": str(label), "score": score} for label, score in zip(*top, strict=True)]
        if reason != "unsure"
        else []
        for reason, *top in zip(*rows, strict=True)
    ]


def to_json(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # half a surrogate pair, or a label beyond 64 bits
        return json.dumps(value).encode()


def _array(groups: Iterable[list[Any]]) -> Iterator[bytes]:
    """One JSON array of the items of all groups, none of which is empty."""
    yield b"["
    for at, group in enumerate(groups):
        yield (b"," if at else b"") + to_json(group)[1:-1]
    yield b"]"


def _further_fields(fields: dict[str, Any]) -> bytes:
    """The end of a JSON object that has fields already."""
    return b"," + to_json(fields)[1:] if fields else b"}"
