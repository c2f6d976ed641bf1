"""All that the rest of larm knows about a reader."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from larm.arrays import Floats, Ints
from larm.errors import InputError
from larm.progress import Progress
from larm.readers.loop import Job
from larm.tensors import Tensors
from larm.vectors.table import WordVectors
from larm.words.texts import Texts
from larm.words.tokenizer import Corpus


class Reader(Protocol):
    """Trained weights, which never change, and the compiled loop over them."""

    name: ClassVar[str]
    stride: ClassVar[int]  # words between two questions to the Agent
    tensors: Tensors

    def __init__(self, tensors: Tensors, classes: int) -> None:
        """Raises ValueError or KeyError for tensors that the loop could not read safely."""

    def new_state(self, lanes: int, most_words: int) -> Any:
        """Room to read so many texts at once, none longer than `most_words`."""

    def read(self, state: Any, job: Job) -> None: ...

    def describe(self) -> dict[str, int]: ...


class TrainingSet(NamedTuple):
    texts: Texts
    corpus: Corpus  # their words
    labels: Ints  # positions among the classes
    weights: Floats  # positive, with a mean of 1
    originals: Ints  # for each row, the first of its copies
    classes: int
    vectors: WordVectors | None


class HeldOut(NamedTuple):
    """Rows of the training set, and a reader that was not fitted to them."""

    reader: Reader
    rows: Ints


class Fit(NamedTuple):
    reader: Reader
    held_out: list[HeldOut]
    choices: dict[str, float]  # the settings that validation chose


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
