"""The watching reader's settings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np

from larm.base.errors import InputError
from larm.base.labels import Label, LabelMatcher
from larm.base.progress import Progress
from larm.readers.protocol import Alarms, Fit, ReaderSettings, TrainingSet


@dataclass
class Watch(ReaderSettings):
    """A reader that stops only for a watched label, wherever in the text its evidence comes.

    If none fires, the verdict at the end is the best of the other classes.

    Args:
        labels: The label to watch for, or a list of them.
        false_alarms: The share of the other texts that may fire. It takes the tolerance's place.
    """

    labels: Label | Sequence[Label] = ()
    _: KW_ONLY
    false_alarms: float = 0.01

    def _check(self) -> None:
        if not self._listed():
            raise InputError(
                'name the label to watch for, as in larm.Watch("spam") or --watch spam'
            )
        if not isinstance(self.false_alarms, Real) or not 0 < self.false_alarms < 1:
            raise InputError(
                f"false_alarms must be a share above 0 and below 1, not {self.false_alarms!r}: "
                "0.01 lets one in a hundred other texts fire"
            )

    def _fit(self, data: TrainingSet, rng: np.random.Generator, progress: Progress) -> Fit:
        from larm.readers.watch.training import fit

        classes = data.classes.tolist()
        matcher, present, watched = LabelMatcher(classes), set(data.labels.tolist()), set()
        for label in self._listed():
            if (position := matcher.position(label)) is None or position not in present:
                listed = ", ".join(f"{classes[at]!r:.40}" for at in sorted(present)[:30])
                raise InputError(f"no text has the watched label {label!r}: choose from {listed}")
            watched.add(position)
        if watched == present:
            raise InputError("every label is watched: add texts that should raise no alarm")
        return fit(data, Alarms(tuple(sorted(watched)), float(self.false_alarms)), rng, progress)

    def _listed(self) -> list[Label]:
        return list(np.ravel(np.array(self.labels, object)).tolist())
