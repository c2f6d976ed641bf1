from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar
from larm.labels import Columns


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
    precision: options.Precision = None,
    top_k: Annotated[
        int | None,
        Option(min=1, metavar="K", help="Add the K likeliest labels and their probabilities."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add the probability of every class.")
    ] = False,
    prefix: Annotated[
        str, Option(metavar="TEXT", help="Put this before the name of each added field.")
    ] = "",
) -> None:
    """Classify texts: one row out for each row in, as JSON Lines unless -o says otherwise."""
    from larm.model.rows import RowMaker, as_lists
    from larm.tables.reading import BATCH_ROWS, Batch, stream_texts
    from larm.tables.writing import open_output, output_format

    def fields(texts: list[str]) -> dict[str, Any]:
        found = as_lists(maker.columns(texts, threads))
        if probabilities:
            rows = found["probabilities"]
            found["probabilities"] = [dict(zip(classes, row, strict=True)) for row in rows]
        return {prefix + name: values for name, values in found.items()}

    check_output(output, model, data.path)
    output_format(output)
    contents, done = larm.load(model).contents, 0
    maker = RowMaker(contents, tolerance, precision, top_k, probabilities)
    maker.request.announced()
    classes = [str(label) for label in contents.classes.tolist()]
    batch_rows = min(BATCH_ROWS, maker.most_rows)
    told = Columns(tuple(text or ()))
    with (
        stream_texts(data, told, contents.notes.columns, batch_rows) as (table, batches),
        open_output(output, table, fields([])) as write,
        progress_bar() as progress,
    ):
        # An input without rows still gives a header.
        for batch in chain([next(batches, Batch([], []))], batches):
            write(fields(batch.texts), batch.cells)
            done += len(batch.texts)
            progress("Classifying", done, 0)
