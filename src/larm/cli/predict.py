import json
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

import larm
from larm.cli.options import Data, ModelPath, TextColumns, Threads, Tolerance, check_output
from larm.cli.terminal import progress_bar
from larm.files import atomic_write

_BATCH = 4096


def predict(
    model: ModelPath,
    data: Data = "-",
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
    text: TextColumns = None,
    tolerance: Tolerance = None,
    threads: Threads = None,
) -> None:
    """Classify texts: one line of JSON for each row."""
    from larm.tables.table import open_table

    if output:
        check_output(output, model, data)
    loaded, done = larm.load(model), 0
    with (
        open_table(data) as table,
        atomic_write(output) if output else nullcontext(sys.stdout.buffer) as file,
        progress_bar() as progress,
    ):
        rows = table.texts(text)
        while texts := [text for text, _ in islice(rows, _BATCH)]:
            for verdict in loaded.classify(texts, tolerance, threads):
                fields = {name: v for name, v in vars(verdict).items() if name != "probabilities"}
                file.write(json.dumps(fields).encode() + b"\n")
            done += len(texts)
            progress("Classifying", done, 0)
