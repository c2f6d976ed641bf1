from pathlib import Path

import larm
from larm.cli.options import AsJson, ModelPath
from larm.cli.terminal import print_json, print_table


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model, and how it did on held-out texts."""
    loaded = larm.load(model)
    if as_json:
        print_json(loaded.info())
    else:
        print_summary(loaded, model)


def print_summary(model: "larm.Model", path: Path) -> None:
    from larm.model.description import summary

    file = f"{path} ({model.contents.reader.name} reader, {path.stat().st_size / 1e6:.2f} MB)"
    print_table([["model", file], *map(list, summary(model.contents))])
