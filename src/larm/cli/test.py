from typing import Any

import larm
from larm.cli.options import AsJson, Data, LabelColumn, ModelPath, TextColumns, Threads, Tolerance
from larm.cli.terminal import percent, print_json, print_table, progress_bar, warn


def test(
    model: ModelPath,
    data: Data,
    text: TextColumns = None,
    label: LabelColumn = None,
    tolerance: Tolerance = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on labelled texts, with and without stopping early."""
    from larm.evaluation import evaluate
    from larm.tables.table import read_labelled

    loaded = larm.load(model)
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        texts, names = read_labelled(data, text, label)
        by_name = {str(known): known for known in loaded.classes.tolist()}
        if unknown := sorted(set(names) - set(by_name)):
            warn(f"labels that the model never saw count as errors: {', '.join(unknown):.200}")
        progress("Testing", 0, 0)
        labels = [by_name.get(name, name) for name in names]
        results = evaluate(loaded, texts, labels, tolerance, threads)
    if as_json:
        print_json(results)
    else:
        _print_results(results)


def _print_results(results: dict[str, Any]) -> None:
    print_table(
        [
            [name, percent(results[accuracy]), percent(share)]
            for name, accuracy, share in [
                (
                    f"stopping early, tolerance {results['tolerance']:g}",
                    "accuracy",
                    results["share_read"],
                ),
                ("whole texts", "accuracy_whole", 1),
                (
                    f"cut at {results['cut_words']:,} words",
                    "accuracy_cut",
                    results["share_read_cut"],
                ),
            ]
        ],
        header=[f"{results['rows']:,} rows", "accuracy", "words read"],
    )
    print()
    figures = ["precision", "recall", "precision_whole", "recall_whole"]
    print_table(
        [
            [str(row["label"]), f"{row['rows']:,}", *(percent(row[name]) for name in figures)]
            for row in results["classes"]
        ],
        header=["class", "rows", *(name.replace("_", ", ") for name in figures)],
    )
