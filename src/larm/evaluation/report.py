"""The results of `larm test` as a report."""

from functools import partial
from typing import Any

from larm.evaluation import plots
from larm.evaluation.findings import f1_of, label_findings, opening, score_findings
from larm.evaluation.labels import LabelTest
from larm.evaluation.scores import ScoreTest
from larm.report.document import Listing, Plot, Report, Section, by_length, percent

_CLASSES_UNFOLDED, _MOST_CLASSES_LISTED = 10, 2000
_TERMS = {
    "accuracy": "The share of texts whose answer is exactly right.",
    "micro-F1": "The harmonic mean of precision and recall, over all labels of all texts.",
    "macro-F1": "The mean of the classes' F1, so that a rare class counts like a common one.",
    "precision at 1": "The share of labelled texts whose best label is a true one.",
    "precision": "Of the texts that were given a label, the share that have it.",
    "recall": "Of the texts that have a label, the share that were given it.",
    "F1": "The harmonic mean of a class's precision and recall.",
    "tolerance": "The largest share of texts that stopping early may lose.",
    "lost": "A text that stopping answered wrongly, though the whole text is answered rightly.",
    "cut": "Reading the same number of words of every text: the simple rival of stopping.",
    "false alarm": "An alarm on a text without a watched label, counted for each stretch of words.",
    "Spearman": "How well the scores rank the texts: 1 is the true order, and 0 is chance.",
    "Pearson": "How closely the scores follow a line through the true ones, from -1 to 1.",
    "MAE": "The mean distance from the true score.",
    "RMSE": "The root of the mean squared distance, which weighs large errors more.",
    "length alone": "The best line from the logarithm of a text's words, fitted to these rows.",
}


def evaluation_report(test: LabelTest | ScoreTest, model: str, data: str) -> Report:
    sections, terms = _of_scores(test) if isinstance(test, ScoreTest) else _of_labels(test)
    about = [("model", model), ("data", f"{data}, {test.results['rows']:,} rows")]
    return Report(
        "Test results", sections, about, [own for own in _TERMS.items() if own[0] in terms]
    )


def _of_scores(test: ScoreTest) -> tuple[list[Section], list[str]]:
    results, measures = test.results, test.measures
    answers = {
        "the model": results,
        "always the mean": results["mean"],
        "length alone": results["length"],
    }
    rows = [
        [title, *("-" if own[name] is None else f"{own[name]:,.3f}" for name in measures)]
        for title, own in answers.items()
    ]
    table = Listing("", ["answer", *measures.values()], rows)
    plot = Plot("Predicted against true", partial(plots.draw_scores, test))
    sections = opening(score_findings(results), "Better than the mean and than length")
    return [*sections, Section("Scores", (), [table], [plot])], [*measures.values(), "length alone"]


def _of_labels(test: LabelTest) -> tuple[list[Section], list[str]]:
    results, measures, alarms = test.results, test.measures, test.results["alarms"]
    stop = "stopping at an alarm" if alarms else f"stopping, tolerance {results['tolerance']:g}"
    readings = [
        (stop, "", results["share_read"]),
        ("whole texts", "_whole", 1),
        (f"cut at {results['cut_words']:,} words", "_cut", results["share_read_cut"]),
    ]
    has_stopped = results["share_read"] < 1
    rows = [
        [name, *(percent(results[measure + suffix]) for measure in measures), percent(share)]
        for name, suffix, share in (readings if has_stopped else readings[1:2])
    ]
    overall = Listing("", ["reading", *measures.values(), "words read"], rows)
    curves, confused = [], []
    if not alarms:
        curves.append(Plot("Accuracy against words read", partial(plots.draw_trade_off, test)))
    if test.contents.calibration.abstention:
        curves.append(Plot("Precision against texts answered", partial(plots.draw_precision, test)))
    if len(measures) == 1:
        confused.append(Plot("Confusion matrix", partial(plots.draw_confusion, test)))
    sections = [
        *opening(label_findings(test), "The model keeps its promises"),
        *([_alarm_section(alarms)] if alarms else []),
        Section("Accuracy", (), [overall], curves),
        Section("Classes", (), [_class_listing(results["classes"], has_stopped)], confused),
    ]
    reading = ["false alarm"] if alarms else ["tolerance", "lost"]
    return sections, [*measures.values(), "precision", "recall", "F1", "cut", *reading]


def _class_listing(classes: list[dict[str, Any]], has_stopped: bool) -> Listing:
    title = "The weakest first"
    if len(classes) > _MOST_CLASSES_LISTED:
        classes = sorted(classes, key=lambda row: -row["rows"])[:_MOST_CLASSES_LISTED]
        title += f", of the {len(classes):,} commonest. --json has all"
    figures = ["precision", "recall", *["precision_whole", "recall_whole"] * has_stopped]
    rows = [
        [str(row["label"]), f"{row['rows']:,}", percent(f1_of(row) if row["rows"] else None)]
        + [percent(row[name]) for name in figures]
        for row in sorted(classes, key=lambda row: (not row["rows"], f1_of(row), -row["rows"]))
    ]
    header = ["class", "rows", "F1", *(name.replace("_", ", ") for name in figures)]
    return Listing(title, header, rows, _CLASSES_UNFOLDED)


def _alarm_section(alarms: dict[str, Any]) -> Section:
    words = alarms["median_words_read"]
    figures = [
        ["recall: watched texts that fired", percent(alarms["recall"])],
        [f"false alarms, for each {alarms['stretch']:,} words", percent(alarms["false_alarms"])],
        ["words read before a true alarm, median", "-" if words is None else f"{words:,.0f}"],
        ["share of those texts read", percent(alarms["share_read"])],
    ]
    bands = by_length("False alarms by length", alarms["false_alarms_by_length"], "false_alarms")
    return Section("Alarms", (), [Listing("", ["", ""], figures), bands])
