from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.terminal import progress_bar
from larm.columns import Columns

if TYPE_CHECKING:
    from larm.verdicts import Verdicts


@reads_data
def predict(
    model: options.ModelPath,
    data: options.Data = "-",  # type: ignore[assignment]
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .jsonl, .csv, .tsv or .parquet file to write."),
    ] = None,
    text: options.TextColumns = None,
    tolerance: options.Tolerance = None,
    threads: options.Threads = None,
) -> None:
    """Classify texts: one row out for each row in, as JSON Lines unless -o says otherwise."""
    from larm.tables.reading import Batch, stream_texts
    from larm.tables.writing import open_output, output_format

    options.check_output(output, model, data.path)
    output_format(output)
    loaded, done = larm.load(model), 0
    with (
        stream_texts(data, Columns(tuple(text or ())), loaded._parts.columns) as (table, batches),
        open_output(
            output,
            {_carried(name, table.columns): kind for name, kind in table.arrow_types.items()},
        ) as write,
        progress_bar() as progress,
    ):
        # An input without rows still gives a header.
        for texts, cells in chain([next(batches, Batch([], []))], batches):
            carried = zip_longest(table.columns, zip_longest(*cells), fillvalue=())
            write(
                _verdict_columns(loaded.classify(texts, tolerance, threads))
                | {
                    _carried(str(name), table.columns): v or [None] * len(texts)
                    for name, v in carried
                }
            )
            done += len(texts)
            progress("Classifying", done, 0)


_VERDICT_FIELDS = {
    "label": "labels",
    "confidence": "confidences",
    "words_read": "words_read",
    "chars_read": "chars_read",
    "reason": "reasons",
}


def _verdict_columns(verdicts: "Verdicts") -> dict[str, Sequence[Any]]:
    return {name: getattr(verdicts, array).tolist() for name, array in _VERDICT_FIELDS.items()}


def _carried(name: str, columns: list[str]) -> str:
    """The verdict's fields always have the same names, so an input column of such a name yields."""
    carried = name
    while carried.casefold() in _VERDICT_FIELDS or (carried != name and carried in columns):
        carried = f"input_{carried}"
    return carried
