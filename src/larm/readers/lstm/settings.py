"""The LSTM reader's settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from larm.base.errors import InputError
from larm.base.extras import require
from larm.base.files import PathLike
from larm.base.progress import Progress
from larm.readers.protocol import Fit, ReaderSettings, TrainingSet


@dataclass(kw_only=True)
class LSTM(ReaderSettings):
    """LARM as published: an LSTM Reader, a linear Predictor and a two-layer Agent.

    Training needs the extra `lstm`; the trained model does not. The defaults suit a CPU.

    Args:
        hidden: The size of the Reader's state.
        dimensions: The size of a word vector. None takes that of the pretrained vectors, or 64.
        agent_hidden: The size of the Agent's inner layer. 0 is a plain LSTM, which never stops.
        time_penalty: τ, the loss for each word read. None is 0.2 over the mean length of a text.
        exploration: ρ, the share of words at which training forbids a stop.
        learning_rate: Adam's. Of several, each is tried, and validation chooses.
        weight_decay: Added to the network's gradients. Of several, each is tried, and validation
            chooses on texts whose length says nothing about their class.
        dropout: The share of the inputs set to zero in training.
        batch_size: Texts in a batch.
        epochs: The most passes over the training texts.
        patience: Training ends after so many passes without a better validation accuracy.
        max_words: Training reads no further into a text. Prediction has no limit.
        checkpoint: A file that training keeps up to date, and resumes from.
    """

    hidden: int = 64
    dimensions: int | None = None
    agent_hidden: int = 32
    time_penalty: float | None = None
    exploration: float = 0.9
    learning_rate: float | Sequence[float] = (0.003, 0.01)
    weight_decay: float | Sequence[float] = 0.0
    dropout: float = 0.3
    batch_size: int = 64
    epochs: int = 20
    patience: int = 2
    max_words: int = 500
    checkpoint: PathLike | None = None

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's sizes, for a GPU and 300-dimensional vectors."""
        sizes = {"hidden": 500, "dimensions": 300, "agent_hidden": 100, "time_penalty": 0.002}
        return cls(**{**sizes, "learning_rate": (0.0003, 0.001, 0.003), **changes})

    def _check(self) -> None:
        require("lstm", "training the LSTM reader")
        whole = [
            "hidden",
            "dimensions",
            "agent_hidden",
            "batch_size",
            "epochs",
            "patience",
            "max_words",
        ]
        for name in whole:
            least = 0 if name == "agent_hidden" else 1
            self._check_range(name, Integral, least, math.inf, f"a whole number, {least} or more")
        for name in ("exploration", "dropout"):
            self._check_range(name, Real, 0, 1, "a share, at least 0 and below 1")
        for name in ("time_penalty", "weight_decay"):
            self._check_range(name, Real, 0, math.inf, "a number, 0 or more")
        self._check_range("learning_rate", Real, math.ulp(0), math.inf, "a number above 0")

    def _check_range(self, name: str, kind: type, least: float, below: float, wanted: str) -> None:
        given = getattr(self, name)
        if given is None and name in ("dimensions", "time_penalty"):
            return
        values: list[Any] = options(given) if name in ("learning_rate", "weight_decay") else [given]
        if not values or not all(isinstance(v, kind) and least <= v < below for v in values):  # type: ignore[operator]
            raise InputError(f"the LSTM's {name} must be {wanted}, not {given!r}")

    def _fit(self, data: TrainingSet, rng: np.random.Generator, progress: Progress) -> Fit:
        from larm.readers.lstm.training import fit

        return fit(data, self, rng, progress)


def options(setting: float | Sequence[float]) -> list[float]:
    """The values to try for a setting that may hold one or several."""
    return list(np.ravel(setting).tolist())
