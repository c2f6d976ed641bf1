"""Each reader's settings for training, and the checks that come before any slow work."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from larm.errors import InputError, require
from larm.files import PathLike
from larm.labels import Label


@dataclass
class ReaderSettings:
    """How to train a reader. Its fields are nested parameters to scikit-learn."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        known = self.get_params()
        for name, value in settings.items():
            if name not in known:
                raise InputError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(known)}"
                )
            setattr(self, name, value)
        return self


@dataclass(kw_only=True)
class Evidence(ReaderSettings):
    """The default reader: a linear model over words, pairs and characters, trained in seconds.

    Args:
        max_size: The most that the model file may take, in bytes or as in `"2MB"`. By default
            the model keeps its 200,000 most useful features, or as many as fit in 50 MB.
        characters: Whether to learn from character n-grams too, which helps with short texts,
            typos and languages. "auto" does so unless the texts are long, or held-out rows show
            that it hurts.
    """

    max_size: int | str | None = None
    characters: bool | Literal["auto"] = "auto"


@dataclass
class Watch(ReaderSettings):
    """A reader that stops only for a watched label, wherever in the text its evidence comes.

    If none fires, the verdict at the end is the best of the other classes.

    Args:
        labels: The label to watch for, or a list of them.
        false_alarms: The chance that other text fires, in a stretch as long as a usual training
            text. It takes the tolerance's place.
    """

    labels: Label | Sequence[Label] = ()
    _: KW_ONLY
    false_alarms: float = 0.01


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


SETTINGS: dict[str, type[ReaderSettings]] = {"evidence": Evidence, "lstm": LSTM, "watch": Watch}


def settings_for(reader: str | ReaderSettings) -> ReaderSettings:
    if isinstance(reader, ReaderSettings):
        return reader
    if not isinstance(reader, str) or reader not in SETTINGS:
        raise InputError(
            f"reader must be {' or '.join(map(repr, SETTINGS))}, or settings such as "
            f"larm.Evidence(), not {reader!r}"
        )
    return SETTINGS[reader]()


def check_settings(settings: ReaderSettings) -> None:
    match settings:
        case Evidence():
            in_bytes(settings.max_size)
            if settings.characters not in ("auto", True, False):
                raise InputError(
                    f'characters must be "auto", True or False, not {settings.characters!r}'
                )
        case Watch():
            _check_watch(settings)
        case LSTM():
            _check_lstm(settings)


def options(setting: Any) -> list[Any]:
    """The values of a setting that may hold one or several."""
    return [
        value.item() if isinstance(value, np.generic) else value
        for value in np.ravel(np.array(setting, object))
    ]


def in_bytes(size: int | str | None) -> int | None:
    if size is None or isinstance(size, Integral):
        return size
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmg]?)b?\s*", str(size).lower())
    if not match:
        raise InputError(f'max_size must be a number of bytes or a size like "2MB", not {size!r}')
    return int(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]])


def _check_watch(settings: Watch) -> None:
    if not options(settings.labels):
        raise InputError('name the label to watch for, as in larm.Watch("spam") or --watch spam')
    if not isinstance(settings.false_alarms, Real) or not 0 < settings.false_alarms < 1:
        raise InputError(
            f"false_alarms must be a share above 0 and below 1, not {settings.false_alarms!r}: "
            "0.01 lets one in a hundred other texts fire"
        )


def _check_lstm(settings: LSTM) -> None:
    def check(name: str, kind: type, least: float, below: float, wanted: str) -> None:
        given = getattr(settings, name)
        if given is None and name in ("dimensions", "time_penalty"):
            return
        values: list[Any] = options(given) if name in ("learning_rate", "weight_decay") else [given]
        if not values or not all(isinstance(v, kind) and least <= v < below for v in values):  # type: ignore[operator]
            raise InputError(f"the LSTM's {name} must be {wanted}, not {given!r}")

    require("lstm", "training the LSTM reader")
    for name in ("hidden", "dimensions", "batch_size", "epochs", "patience", "max_words"):
        check(name, Integral, 1, math.inf, "a whole number, 1 or more")
    check("agent_hidden", Integral, 0, math.inf, "a whole number, 0 or more")
    for name in ("exploration", "dropout"):
        check(name, Real, 0, 1, "a share, at least 0 and below 1")
    for name in ("time_penalty", "weight_decay"):
        check(name, Real, 0, math.inf, "a number, 0 or more")
    check("learning_rate", Real, math.ulp(0), math.inf, "a number above 0")
