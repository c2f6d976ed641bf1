"""What a model is made of, and its form as settings and tensors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from larm import labels
from larm.arrays import Array, Floats
from larm.columns import Columns
from larm.errors import ModelFileError
from larm.readers.protocol import Reader
from larm.readers.registry import READERS
from larm.stopping.ladder import Ladder, check_tolerance
from larm.stopping.probabilities import Temperature
from larm.tensors import Tensors, frozen, take


@dataclass(frozen=True, eq=False)
class Parts:
    classes: Array
    priors: Floats
    reader: Reader
    ladder: Ladder
    temperature: Temperature
    tolerance: float
    ignore_length: bool
    columns: Columns
    rows: int  # trained on
    held_out: int  # calibrated on
    choices: dict[str, float]  # the settings that validation chose

    def to_stored(self) -> tuple[dict[str, Any], Tensors]:
        settings = {
            "classes": labels.to_json(self.classes),
            "reader": self.reader.name,
            "tolerance": self.tolerance,
            "ignore_length": self.ignore_length,
            "columns": self.columns._asdict(),
            "rows": self.rows,
            "held_out": self.held_out,
            "choices": self.choices,
        }
        tensors = {"priors": self.priors, "temperature": np.array(self.temperature)}
        tensors |= {f"reader.{name}": array for name, array in self.reader.tensors.items()}
        tensors |= {f"ladder.{name}": array for name, array in vars(self.ladder).items()}
        return settings, tensors

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors) -> Self:
        if settings["reader"] not in READERS:
            raise ModelFileError(
                f"needs the reader {settings['reader']!r:.40}, which this version of larm lacks: "
                "upgrade larm"
            )
        classes = labels.from_json(settings["classes"])
        priors = take(tensors, "priors", np.float64, classes.shape, within=(0, 1))
        if abs(priors.sum() - 1) > 1e-9:
            raise ValueError("the priors do not sum to 1")
        temperature = Temperature(*take(tensors, "temperature", "f8", (3,), (-99, 99)).tolist())
        if abs(temperature.slope) > 1 or not 0 <= temperature.doubt < 1:
            raise ValueError("the temperature is out of range")
        return cls(
            classes=frozen(classes),
            priors=priors,
            reader=READERS[settings["reader"]].reader(_under("reader.", tensors), len(classes)),
            ladder=Ladder.from_tensors(_under("ladder.", tensors), len(classes)),
            temperature=temperature,
            tolerance=check_tolerance(settings["tolerance"]),
            ignore_length=bool(settings.get("ignore_length")),
            columns=_columns(**settings.get("columns", {"text": [], "label": None})),
            rows=int(settings["rows"]),
            held_out=int(settings["held_out"]),
            choices={name: float(value) for name, value in dict(settings["choices"]).items()},
        )


def _columns(text: Any, label: Any) -> Columns:
    return Columns(tuple(map(str, text)), None if label is None else str(label))


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
