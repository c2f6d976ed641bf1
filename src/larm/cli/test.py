from typing import Annotated, Any

from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar, show
from larm.errors import InputError
from larm.labels import Columns
from larm.tables.table import Source


@reads_data
def test(
    model: options.ModelPath,
    data: options.Data,
    text: options.TextColumns = None,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of the labels. Repeatable."),
    ] = None,
    score: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of true scores, for any model of numbers."),
    ] = None,
    multi_label: options.MultiLabel = None,
    tolerance: options.Tolerance = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
    report: options.ReportPath = None,
) -> None:
    """Measure a model on labelled texts, with and without stopping early."""
    from larm.evaluation.measures import new_test
    from larm.evaluation.report import evaluation_report
    from larm.model.criterion import are_numbers
    from larm.model.request import Request

    check_output(report, model, *data.paths)
    loaded = larm.load(model)
    Request(loaded.contents, tolerance, precision)  # A bad one is refused before the reading.
    as_scores = score is not None
    options.refuse_beside("score", score, label=label, **{"multi-label": multi_label})
    options.refuse_beside("score", score, tolerance=tolerance, precision=precision)
    if as_scores and not are_numbers(loaded.classes):
        raise InputError("this model's classes are not numbers: name their column with --label")
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        told = Columns(tuple(text or ()), score or label)
        texts, truth = read_for(loaded, data, told, multi_label, as_scores)
        progress("Testing", 0, 0)
        found = new_test(loaded, texts, truth, tolerance, threads, precision, as_scores)
        shown = evaluation_report(found, str(model), data.name)
    show(shown, found.results if as_json else None, report)


def read_for(
    model: "larm.Model", data: Source, told: Columns, separator: str | None, as_scores: bool = False
) -> tuple[list[str], list[Any]]:
    """Texts and labels, read as the model's training file was."""
    from larm.tables.reading import read_labelled

    return read_labelled(
        data,
        told,
        model.contents.notes.columns,
        multi_label=model.contents.decision.target == "labels",
        score=as_scores or model.contents.decision.target == "score",
        separator=separator,
        classes=model.classes.tolist(),
    )[:2]
