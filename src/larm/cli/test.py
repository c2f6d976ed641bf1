from typing import Any

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar, show
from larm.labels import Columns
from larm.tables.table import Source


@reads_data
def test(
    model: options.ModelPath,
    data: options.Data,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    multi_label: options.MultiLabel = None,
    tolerance: options.Tolerance = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
    report: options.ReportPath = None,
) -> None:
    """Measure a model on labelled texts, with and without stopping early."""
    from larm.evaluation.measures import evaluate
    from larm.evaluation.sections import evaluation_report
    from larm.labels import match_labels
    from larm.model.request import Request

    check_output(report, model, data.path)
    loaded = larm.load(model)
    Request(loaded.contents, tolerance, precision).announced()
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        texts, labels = read_for(loaded, data, Columns(tuple(text or ()), label), multi_label)
        labels = match_labels(labels, loaded.classes.tolist())
        progress("Testing", 0, 0)
        results = evaluate(loaded, texts, labels, tolerance, threads, precision)
    show(evaluation_report(results, loaded, texts, labels), results if as_json else None, report)


def read_for(
    model: "larm.Model", data: Source, told: Columns, separator: str | None
) -> tuple[list[str], list[Any]]:
    """Texts and labels, read as the model's training file was."""
    from larm.tables.reading import read_labelled

    return read_labelled(
        data,
        told,
        model.contents.notes.columns,
        multi_label=model.contents.decision.target == "labels" or None,
        separator=separator,
        classes=model.classes.tolist(),
    )[:2]
