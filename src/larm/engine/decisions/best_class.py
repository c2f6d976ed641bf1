from dataclasses import dataclass
from typing import Any, Self

from larm.engine.decisions.base import Decision


@dataclass(frozen=True)
class BestClass(Decision):
    """The answer is the likeliest class."""

    name = "best_class"

    def to_stored(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_stored(cls, classes: int) -> Self:
        return cls()
