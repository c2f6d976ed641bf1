import os

import larm
from larm.cli.options import AsJson, ModelPath
from larm.cli.terminal import print_json, print_table
from larm.files import PathLike, open_file


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model, and how it did on held-out texts."""
    loaded = larm.load(model)
    if as_json:
        print_json(loaded.info())
    else:
        print_summary(loaded, model)


def print_summary(model: "larm.Model", path: PathLike) -> None:
    from larm.model.description import summary

    file = f"{path} ({model.contents.reader.name} reader, {megabytes(path)})"
    print_table([["model", file], *map(list, summary(model.contents))])


def megabytes(path: PathLike) -> str:
    with open_file(path) as file:
        return f"{file.seek(0, os.SEEK_END) / 1e6:,.2f} MB"
