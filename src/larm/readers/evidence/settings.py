"""The evidence reader's settings."""

import re
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from larm.base.errors import InputError
from larm.base.progress import Progress
from larm.readers.protocol import Fit, ReaderSettings, TrainingSet


@dataclass(kw_only=True)
class Evidence(ReaderSettings):
    """The default reader: a linear model over words and word pairs, trained in seconds.

    Args:
        max_size: The most that the model file may take, in bytes or as in `"2MB"`. By default
            the model keeps its 200,000 most useful features, or as many as fit in 50 MB.
    """

    max_size: int | str | None = None

    def _check(self) -> None:
        _in_bytes(self.max_size)

    def _fit(self, data: TrainingSet, rng: np.random.Generator, progress: Progress) -> Fit:
        from larm.readers.evidence.training import fit

        return fit(data, _in_bytes(self.max_size), rng, progress)


def _in_bytes(size: int | str | None) -> int | None:
    if size is None or isinstance(size, Integral):
        return size
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmg]?)b?\s*", str(size).lower())
    if not match:
        raise InputError(f'max_size must be a number of bytes or a size like "2MB", not {size!r}')
    return int(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]])
