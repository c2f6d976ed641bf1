"""The evidence reader's settings."""

from dataclasses import dataclass

import numpy as np

from larm.progress import Progress
from larm.readers.protocol import Fit, ReaderSettings, TrainingSet


@dataclass(kw_only=True)
class Evidence(ReaderSettings):
    """The default reader: a linear model over words and word pairs, trained in seconds.

    Args:
        max_size: The most that the model file may take, in bytes or as in `"2MB"`. By default
            the model keeps its 200,000 most useful features.
    """

    max_size: int | str | None = None

    def _fit(self, data: TrainingSet, rng: np.random.Generator, progress: Progress) -> Fit:
        from larm.readers.evidence.training import fit

        return fit(data, self.max_size, rng, progress)
