from typing import Annotated

from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.info import print_summary
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar
from larm.cli.test import read_for
from larm.labels import Columns


@reads_data
def calibrate(
    model: options.ModelPath,
    data: options.Data,
    output: options.ModelOutput,
    text: options.TextColumns = None,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The label's column, to fit the probabilities again too."),
    ] = None,
    multi_label: options.MultiLabel = None,
    tolerance: options.Tolerance = None,
) -> None:
    """Calibrate a model's stopping on texts like yours, which it was not trained on."""
    from larm.tables.reading import read_texts

    check_output(output, model, *data.paths)
    loaded, told = larm.load(model), Columns(tuple(text or ()), label)
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        if label is None and multi_label is None:
            texts, labels = read_texts(data, told, loaded.contents.notes.columns), None
        else:
            texts, labels = read_for(loaded, data, told, multi_label)
        progress("Calibrating", 0, 0)
        calibrated = loaded.calibrate(texts, labels, tolerance)
    calibrated.save(output)
    print_summary(calibrated, output)
