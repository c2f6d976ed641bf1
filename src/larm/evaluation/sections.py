"""The results of `larm test` as a report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from larm.evaluation.measures import confusion, headline, precision_curve, trade_off
from larm.labels import Label
from larm.model.model import Model
from larm.report.document import Listing, Plot, Report, Section, by_length, percent
from larm.report.plots import as_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CLASSES_PLOTTED, _MOST_CLASSES_LISTED = 25, 2000
_SET_MEASURES = {
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
    "precision_at_1": "precision at 1",
    "accuracy": "all right",
}


def evaluation_report(
    results: dict[str, Any], model: Model, texts: list[str], labels: Sequence[Any]
) -> Report:
    main = headline(results)
    are_sets = main != "accuracy"
    measures = _SET_MEASURES if are_sets else {main: main}

    def draw_trade_off(figure: "Figure") -> None:
        ax = figure.subplots()
        for name, points in trade_off(model, texts, labels).items():
            ax.plot(*(100 * np.transpose(points)), marker="o", label=name)
        here = 100 * results["share_read"], 100 * results[main]
        ax.plot(*here, "k*", markersize=13, label=f"tolerance {results['tolerance']:g}")
        ax.set(xlabel="words read, %", ylabel=f"{measures[main]}, %", xlim=(0, 102))
        ax.legend()

    def draw_confusion(figure: "Figure") -> None:
        _draw_confusion(figure, *confusion(model, texts, labels, results["tolerance"]))

    def draw_precision(figure: "Figure") -> None:
        ax, points = figure.subplots(), precision_curve(model, texts, labels, results["tolerance"])
        asked, answered, reached = 100 * np.reshape(points, (-1, 3)).T
        ax.plot(answered, reached, marker="o", label="reached")
        ax.plot(answered, asked, marker=".", linestyle="--", label="asked")
        if results.get("precision_reached") is not None:
            here = 100 * results["share_answered"], 100 * results["precision_reached"]
            ax.plot(*here, "k*", markersize=13, label=f"precision {results['precision']:g}")
        ax.set(xlabel="texts answered, %", ylabel="precision, %", xlim=(0, 102))
        ax.legend()

    alarms = results["alarms"]
    stop = "stopping at an alarm" if alarms else f"stopping, tolerance {results['tolerance']:g}"
    readings = [
        (stop, "", results["share_read"]),
        ("whole texts", "_whole", 1),
        (f"cut at {results['cut_words']:,} words", "_cut", results["share_read_cut"]),
    ]
    rows = [
        [name, *(percent(results[measure + suffix]) for measure in measures), percent(share)]
        for name, suffix, share in readings
    ]
    header = ["reading", *measures.values(), "words read"]
    overall = Listing(f"{results['rows']:,} rows", header, rows)
    confused = [] if are_sets else [Plot("Confusion matrix", draw_confusion)]
    plots = [] if alarms else [Plot("Accuracy against words read", draw_trade_off)]
    if model.contents.calibration.abstention:
        plots.append(Plot("Precision against texts answered", draw_precision))
    sections = [
        *([_precision_section(results)] if results["precision"] else []),
        *([_alarm_section(alarms)] if alarms else []),
        Section("Accuracy", (), [overall], plots),
        Section("Classes", (), [_class_listing(results["classes"])], confused),
    ]
    return Report("Test results", sections)


def _class_listing(classes: list[dict[str, Any]]) -> Listing:
    title = "Stopping early, and on whole texts"
    if len(classes) > _MOST_CLASSES_LISTED:
        classes = sorted(classes, key=lambda row: -row["rows"])[:_MOST_CLASSES_LISTED]
        title += f": the {len(classes):,} commonest. --json has all"
    figures = ["precision", "recall", "precision_whole", "recall_whole"]
    rows = [
        [str(row["label"]), f"{row['rows']:,}", *(percent(row[name]) for name in figures)]
        for row in classes
    ]
    return Listing(title, ["class", "rows", *(name.replace("_", ", ") for name in figures)], rows)


def _precision_section(results: dict[str, Any]) -> Section:
    figures = [
        ["precision asked", percent(results["precision"])],
        ["texts answered", percent(results["share_answered"])],
        ["precision reached", percent(results["precision_reached"])],
    ]
    return Section("Precision", (), [Listing("", ["", ""], figures)])


def _alarm_section(alarms: dict[str, Any]) -> Section:
    words = alarms["median_words_read"]
    figures = [
        ["recall: watched texts that fired", percent(alarms["recall"])],
        ["false alarms: other texts that fired", percent(alarms["false_alarms"])],
        ["words read before a true alarm, median", "-" if words is None else f"{words:,.0f}"],
        ["share of those texts read", percent(alarms["share_read"])],
    ]
    bands = by_length("False alarms by length", alarms["false_alarms_by_length"], "false_alarms")
    return Section("Alarms", (), [Listing("", ["", ""], figures), bands])


def _draw_confusion(figure: "Figure", classes: list[Label], counts: Any) -> None:
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES_PLOTTED])
    among = counts[shown][:, shown].toarray()
    shares = among / counts.sum(axis=1).clip(1)[shown, None]
    figure.set_figheight(3.5 + 0.25 * len(shown))
    ax, names = figure.subplots(), [as_label(classes[at]) for at in shown]
    ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(among):
        if count:
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(
                column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour, size=8
            )
    ax.set_xticks(np.arange(len(shown)) + 0.5, names, rotation=45, ha="right")
    ax.set_yticks(np.arange(len(shown)) + 0.5, names)
    title = f"The {len(shown)} classes with the most errors" if len(shown) < len(classes) else ""
    ax.set(xlabel="answer", ylabel="label", title=title, ylim=(len(shown), 0))
