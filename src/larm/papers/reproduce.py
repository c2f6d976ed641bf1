"""Run the experiments, and write each one's tables as Markdown beside its plots."""

from collections.abc import Iterator
from importlib import import_module

from larm.base.errors import InputError
from larm.base.extras import require
from larm.base.files import atomic_write
from larm.papers.lab import Lab

# Each experiment is a function of that name in this module.
EXPERIMENTS = {
    "penalty": "adaptive.penalty",
    "noise": "adaptive.noise",
    "states": "adaptive.states",
    "wide": "adaptive.penalty",
    "synthetic": "length.synthetic",
    "amazon": "length.amazon",
}


def reproduce(lab: Lab, names: list[str] | None = None) -> Iterator[str]:
    if unknown := set(names or []) - set(EXPERIMENTS):
        raise InputError(
            f"there is no experiment {min(unknown)!r}: choose from {', '.join(EXPERIMENTS)}"
        )
    require("lstm", "reproducing the papers")
    lab.output.mkdir(parents=True, exist_ok=True)
    for name in names or EXPERIMENTS:
        tables = getattr(import_module(f"larm.papers.{EXPERIMENTS[name]}"), name)(lab)
        with atomic_write(lab.output / f"{name}.md") as file:
            file.write(tables.encode())
        yield tables
