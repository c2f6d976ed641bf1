"""What the server has done, for Prometheus."""

import collections
import os
import time
from collections.abc import Collection, Iterable
from typing import get_args

from fastapi import Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.exposition import choose_encoder
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from larm.labels import Label
from larm.model.verdicts import Reason

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # where workers keep their counts
_MOST_LABELS = 2000  # Each is a time series.
_OTHER = "(other)"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.requests = Counter("larm_requests", "Requests.", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "larm_request_seconds",
            "Until the last byte.",
            ["route"],
            buckets=_SECONDS,
            registry=own,
        )
        self.streams = Gauge("larm_streams", "Open.", registry=own, multiprocess_mode="livesum")
        self._verdicts = Counter("larm_verdicts", "Texts classified.", ["reason"], registry=own)
        self._labels = Counter("larm_labels", "Labels given.", ["label"], registry=own)
        self._words = Counter("larm_words_read", "Words read for the verdicts.", registry=own)
        self._named: set[Label] = set()
        for reason in set(get_args(Reason)) - {"pending", "asked"}:
            self._verdicts.labels(reason)  # A share of none should be 0, not absent.

    def count(
        self, reasons: Iterable[str], label_sets: Iterable[Iterable[Label]], words: int
    ) -> None:
        self._words.inc(words)
        for reason, count in collections.Counter(reasons).items():
            self._verdicts.labels(reason).inc(count)
        given = collections.Counter(label for labels in label_sets for label in labels)
        for label, count in given.items():
            if len(self._named) < _MOST_LABELS:
                self._named.add(label)
            name = str(label).encode(errors="replace").decode() if label in self._named else _OTHER
            self._labels.labels(name).inc(count)

    def response(self, accept: str) -> Response:
        registry = self._registry
        if FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        encode, content_type = choose_encoder(accept)
        return Response(encode(registry), headers={"Content-Type": content_type})


class Measured:
    """Middleware that counts and times requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: Collection[str]) -> None:
        self._app, self._metrics, self._paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        route = scope["path"] if scope["path"] in self._paths else _OTHER
        start, status = time.perf_counter(), 500 if scope["type"] == "http" else 101

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_and_note)
        finally:
            self._metrics.requests.labels(route, status).inc()
            if scope["type"] == "http":
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
