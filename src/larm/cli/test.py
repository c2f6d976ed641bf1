import larm
from larm.base.columns import Columns
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.terminal import progress_bar, show


@reads_data
def test(
    model: options.ModelPath,
    data: options.Data,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    tolerance: options.Tolerance = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
    report: options.ReportPath = None,
) -> None:
    """Measure a model on labelled texts, with and without stopping early."""
    from larm.base.labels import match_labels
    from larm.evaluation.measures import evaluate
    from larm.evaluation.report import evaluation_report
    from larm.tables.reading import read_labelled

    options.check_output(report, model, data.path)
    loaded = larm.load(model)
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        rows = read_labelled(data, Columns(tuple(text or ()), label), loaded._parts.columns)
        labels = match_labels(rows.labels, loaded.classes.tolist())
        progress("Testing", 0, 0)
        results = evaluate(loaded, rows.texts, labels, tolerance, threads)
    show(
        evaluation_report(results, loaded, rows.texts, labels), results if as_json else None, report
    )
