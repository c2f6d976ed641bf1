"""The plots of the test report."""

from typing import TYPE_CHECKING

import numpy as np

from larm.evaluation.labels import LabelTest
from larm.evaluation.scores import ScoreTest
from larm.report.plots import as_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CLASSES, _MOST_POINTS = 15, 3000


def draw_trade_off(test: LabelTest, figure: "Figure") -> None:
    ax, points, results = figure.subplots(), test.trade_off(), test.results
    main, title = next(iter(test.measures.items()))
    stopping, cut = 100 * np.transpose([*points.values()], (1, 0, 2))
    ax.plot(*stopping.T, marker="o", label="stopping early, at these tolerances")
    ax.plot(*cut.T, marker="o", label="cut at one length")
    # Tolerances that read alike would be written over each other.
    named, room = np.inf, np.ptp(stopping[:, 0]) / 7
    for tolerance, point in zip(points, stopping, strict=True):
        if point[0] < named - room:
            named = point[0]
            ax.annotate(f"{tolerance:g}", point, (-2, 8), textcoords="offset points", ha="right")
    here = 100 * results["share_read"], 100 * results[main]
    ax.plot(*here, "k*", markersize=13, label="this test")
    ax.set(xlabel="words read, %", ylabel=f"{title}, %")
    ax.margins(x=0.1, y=0.14)
    figure.set_figheight(4.2)
    figure.legend(loc="outside lower center", frameon=False)


def draw_precision(test: LabelTest, figure: "Figure") -> None:
    ax, results = figure.subplots(), test.results
    asked, answered, reached = 100 * np.reshape(test.precision_curve(), (-1, 3)).T
    ax.plot(answered, reached, marker="o", label="reached")
    ax.plot(answered, asked, marker=".", linestyle="--", label="asked")
    if results.get("precision_reached") is not None:
        here = 100 * results["share_answered"], 100 * results["precision_reached"]
        ax.plot(*here, "k*", markersize=13, label=f"precision {results['precision']:g}")
    ax.set(xlabel="texts answered, %", ylabel="precision, %", xlim=(0, 102))
    ax.legend()


def draw_confusion(test: LabelTest, figure: "Figure") -> None:
    classes, counts = test.truth.classes, test.confusion
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
    among = counts[shown][:, shown].toarray()
    shares = among / counts.sum(axis=1).clip(1)[shown, None]
    figure.set_figheight(2.6 + 0.25 * len(shown))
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
    if len(shown) < len(classes):
        figure.suptitle(f"The {len(shown)} classes with the most errors")
    ax.set(xlabel="answer", ylabel="label", ylim=(len(shown), 0))


def draw_scores(test: ScoreTest, figure: "Figure") -> None:
    rng, ax = np.random.default_rng(0), figure.subplots()
    rows, grades = rng.permutation(len(test.true))[:_MOST_POINTS], np.unique(test.true)
    # The rows of one grade would hide each other.
    width = 0.2 * np.diff(grades).min() if len(grades) > 1 else 0
    figure.set_figheight(4.5)
    true = test.true[rows] + rng.uniform(-width, width, len(rows))
    ax.scatter(true, test.given[rows], s=10, alpha=0.35, linewidths=0)
    ax.plot(grades[[0, -1]], grades[[0, -1]], "k--", label="no error")
    ax.set(xlabel="true score", ylabel="predicted score")
    ax.legend()
