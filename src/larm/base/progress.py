"""How long work tells a front end where it is."""

from collections.abc import Callable
from typing import TypeAlias

# Called with the name of a stage, the steps done, and the steps in all.
Progress: TypeAlias = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""
