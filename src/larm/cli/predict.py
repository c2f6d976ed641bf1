import sys
from typing import Annotated

from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar
from larm.labels import Columns


class _WithoutPandas:
    """Arrow would import it wherever it is installed: a fifth of the start-up, and 50 MB."""

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@reads_data
def predict(
    model: options.ModelPath,
    data: options.Data = "-",  # type: ignore[assignment]
    output: options.RowsOutput = None,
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
    import pyarrow

    from larm.model.rows import RowMaker
    from larm.tables.reading import stream_texts
    from larm.tables.writing import open_output, output_format

    check_output(output, model, data.path)
    output_format(output)
    contents, told, done = larm.load(model).contents, Columns(tuple(text or ())), 0
    maker = RowMaker(contents, tolerance, precision, top_k, probabilities)
    maker.request.announced()
    added = pyarrow.schema([field.with_name(prefix + field.name) for field in maker.schema])
    with (
        _WithoutPandas(),
        stream_texts(data, told, contents.notes.columns, maker.most_rows) as (table, batches),
        open_output(output, table, added) as write,
        progress_bar() as progress,
    ):
        for batch, texts in batches:
            write(batch, maker.columns(texts, threads))
            progress("Classifying", done := done + len(batch), 0)
