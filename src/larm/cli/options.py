"""The arguments and flags that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from larm.errors import InputError

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[str, Argument(metavar="DATA", help="A data file, or - for standard input.")]
TextColumns = Annotated[
    list[str] | None,
    Option("--text", metavar="COLUMN", help="The text's column. Repeat it to join several."),
]
LabelColumn = Annotated[str | None, Option("--label", metavar="COLUMN", help="The label's column.")]
TOLERANCE_HELP = "The share of texts that stopping early may cost. 0 reads whole texts."
Tolerance = Annotated[float | None, Option(help=TOLERANCE_HELP, show_default="the model's")]
Threads = Annotated[int | None, Option(min=1, help="Threads to use.", show_default="all cores")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Vectors = Annotated[
    str | None,
    Option(metavar="SOURCE", help="A GloVe or word2vec text file, or a Hugging Face model."),
]
Settings = Annotated[
    list[str] | None,
    Option("--setting", metavar="NAME=VALUE", help="A setting of the reader, such as hidden=128."),
]


def parse_settings(given: list[str] | None) -> dict[str, Any]:
    """Values are JSON where they can be: 3, 0.5, [0.01, 0.1], null. Anything else is a string."""
    settings = {}
    for item in given or []:
        name, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"--setting takes NAME=VALUE, not {item!r}")
        try:
            settings[name.replace("-", "_")] = json.loads(value)
        except (ValueError, RecursionError):
            settings[name.replace("-", "_")] = value
    return settings


def check_output(output: Path, *inputs: str | Path | None) -> None:
    """Refuse a bad output path before the work, not after it."""
    if output.is_dir():
        raise InputError(f"{output} is a folder: give the name of a file to write")
    if not output.absolute().parent.is_dir():
        raise InputError(f"the folder {output.parent} does not exist: make it first")
    for path in inputs:
        if path and output.exists() and Path(path).exists() and output.samefile(path):
            raise InputError(f"{output} is also an input: write to another file")
