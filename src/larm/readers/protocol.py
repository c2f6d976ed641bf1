"""All that the rest of larm knows about a reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from larm.base.arrays import Array, Floats, Ints
from larm.base.errors import InputError
from larm.base.progress import Progress
from larm.base.tensors import Tensors
from larm.vectors.table import WordVectors
from larm.words.texts import Texts
from larm.words.tokenizer import Corpus, tokenize


class Reader(Protocol):
    """Trained weights, which never change, and the compiled loop over them."""

    name: ClassVar[str]
    stride: int  # words between two questions to the Agent: a power of two
    tensors: Tensors  # what the model file holds
    weights: Any  # the same, laid out for the loop

    @property
    def loop(self) -> Callable[..., None]:
        """A kernel of (weights, state, job) that calls `read_texts`."""

    def __init__(self, tensors: Tensors, classes: int) -> None:
        """Raises ValueError or KeyError for tensors that the loop could not read safely."""

    def new_state(self, lanes: int) -> Any:
        """Room to read so many texts at once: arrays, in named tuples."""

    def save_lane(self, state: Any, lane: int) -> Tensors:
        """A text in progress, in a form that does not depend on the layout in memory."""

    def restore_lane(self, state: Any, lane: int, saved: Tensors) -> None:
        """Into a new state. Raises as the constructor does."""

    def describe(self) -> dict[str, int]: ...


class TrainingSet(NamedTuple):
    texts: Texts
    corpus: Corpus  # their words
    labels: Ints  # positions among the classes
    weights: Floats  # positive, with a mean of 1
    originals: Ints  # for each row, the first of its copies
    classes: Array
    vectors: WordVectors | None

    def take(self, rows: Ints) -> "TrainingSet":
        """Some rows, each counted as an original."""
        texts = self.texts[rows]
        columns = tokenize(texts), self.labels[rows], self.weights[rows], np.arange(len(rows))
        return TrainingSet(texts, *columns, self.classes, self.vectors)


class HeldOut(NamedTuple):
    """Rows of the training set, and a reader that was not fitted to them."""

    reader: Reader
    rows: Ints


class Alarms(NamedTuple):
    """What a reader that watches has in place of a tolerance. Its stop score is above 0 to fire."""

    watched: tuple[int, ...]  # positions among the classes
    false_alarms: float


class Fit(NamedTuple):
    reader: Reader
    held_out: list[HeldOut]
    choices: dict[str, float]  # the settings that validation chose
    alarms: Alarms | None = None


@dataclass
class ReaderSettings(ABC):
    """How to train a reader. Its fields are nested parameters to scikit-learn."""

    @abstractmethod
    def _check(self) -> None:
        """Refuse bad settings before any slow work."""

    @abstractmethod
    def _fit(self, data: TrainingSet, rng: np.random.Generator, progress: Progress) -> Fit: ...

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
