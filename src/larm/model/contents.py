"""What a model is made of, and its form as settings and tensors."""

import io
import json
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np

from larm import labels
from larm.arrays import Array, Tensors, frozen, prefixed, under
from larm.engine.calibration import Calibration
from larm.engine.decisions import Decision
from larm.engine.protocol import Reader
from larm.engine.running import Runner
from larm.errors import ModelFileError
from larm.labels import Columns
from larm.model import store, stored_calibration
from larm.model.sketch import Sketch
from larm.readers import READERS
from larm.readers.fasttext.output import ONE_AGAINST_ALL


@dataclass(frozen=True)
class Notes:
    """How a model was trained. No verdict depends on them."""

    rows: int | None = None
    ignore_length: bool = False
    columns: Columns = Columns()  # noqa: RUF009
    choices: dict[str, Any] = field(default_factory=dict)  # what validation chose
    unlabelled: dict[str, Any] | None = None  # what was made of such texts

    @classmethod
    def from_stored(cls, settings: dict[str, Any]) -> Self:
        columns = settings["columns"]
        label, separator = columns["label"], columns.get("separator")
        label = tuple(map(str, label)) if isinstance(label, list) else label and str(label)
        return cls(
            None if settings["rows"] is None else int(settings["rows"]),
            bool(settings["ignore_length"]),
            Columns(tuple(map(str, columns["text"])), label, separator and str(separator)),
            dict(settings["choices"]),
            _unlabelled(settings["unlabelled"]) if settings.get("unlabelled") else None,
        )

    def to_stored(self) -> dict[str, Any]:
        text, label, separator = self.columns
        return {
            "rows": self.rows,
            "ignore_length": self.ignore_length,
            "columns": {"text": text, "label": label, "separator": separator},
            "choices": self.choices,
            "unlabelled": self.unlabelled,
        }


@dataclass(frozen=True, eq=False)
class Contents:
    classes: Array
    reader: Reader
    calibration: Calibration
    notes: Notes
    sketch: Sketch = Sketch()  # noqa: RUF009

    @property
    def decision(self) -> Decision:
        return self.calibration.decision

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.reader)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return b"".join(store.encode(store.MODEL, *self.to_stored()))

    @cached_property
    def fingerprint(self) -> str:
        """Stored streams name their reader by this, so it must never change for a stored model."""
        return _digest(self.classes, self.reader.tensors)

    @cached_property
    def format_1_fingerprint(self) -> str:
        """It covered the calibration too."""
        names = "priors", "temperature", "ladder.", "reader."
        tensors = self.to_stored()[1]
        return _digest(self.classes, {n: t for n, t in tensors.items() if n.startswith(names)})

    def to_stored(self) -> tuple[dict[str, Any], Tensors]:
        settings, tensors = stored_form(
            self.classes, self.reader.name, self.reader.tensors, self.calibration, self.notes
        )
        return settings, tensors | prefixed("sketch", self.sketch.to_stored())

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors) -> Self:
        if settings["reader"] not in READERS:
            raise ModelFileError(
                f"needs the reader {settings['reader']!r:.40}, which this version of larm lacks: "
                "upgrade larm"
            )
        if settings["format"] == 1:
            settings = _from_format_1(settings)
        if settings["format"] <= 2:
            settings = _from_format_2(settings, tensors)
        classes = labels.from_json(settings["classes"])
        return cls(
            frozen(classes),
            READERS[settings["reader"]](under("reader", tensors), len(classes)),
            stored_calibration.from_stored(settings, tensors, len(classes)),
            Notes.from_stored(settings),
            Sketch.from_stored(under("sketch", tensors)),
        )


def from_bytes(content: bytes) -> Contents:
    return store.decode(store.MODEL, io.BytesIO(content), "the pickle", Contents.from_stored)


def stored_form(
    classes: Array, reader: str, weights: dict[str, Any], calibration: Calibration, notes: Notes
) -> tuple[dict[str, Any], Tensors]:
    settings, tensors = stored_calibration.to_stored(calibration)
    settings |= {"classes": labels.to_json(classes), "reader": reader, **notes.to_stored()}
    return settings, tensors | prefixed("reader", weights)


def _unlabelled(stored: dict[str, Any]) -> dict[str, Any]:
    counts = "calls", "failures", "unknown_labels", "taught", "self_trained"
    teacher = None if stored["teacher"] is None else str(stored["teacher"])
    return {"teacher": teacher} | {name: int(stored[name]) for name in counts}


def _from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    alarms = settings["alarms"]
    decision = {"name": "alarms", **alarms} if alarms else {"name": "best_class"}
    added = {"decision": decision, "is_exclusive": True, "reference": "labels", "lengths": []}
    return settings | added


def _from_format_2(settings: dict[str, Any], tensors: Tensors) -> dict[str, Any]:
    decision = settings["decision"]
    if decision["name"] == "alarms":
        decision = {**decision, "stretch": (settings["lengths"] or [None, None])[1]}
    is_converted = settings["reader"] == "fasttext" and settings["reference"] == "nothing"
    if is_converted and tensors["reader.loss"].tolist() == [ONE_AGAINST_ALL]:
        decision = {"name": "label_set", "may_be_empty": False, "cutoff": 0.5}
    added = {"least_saving": 0, "recall": [], "measures": None, "is_linear": False}
    return settings | added | {"decision": decision}


def _digest(classes: Array, tensors: Tensors) -> str:
    digest = sha256(json.dumps(classes.tolist()).encode())
    for _, array in sorted(tensors.items()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
