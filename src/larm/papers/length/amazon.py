"""Tables 2 and 5, and Figure 1: a length gap cut into real reviews."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from larm.auditing.splits import moved_across
from larm.model.model import Model
from larm.papers.datasets import Rows, load_dataset
from larm.papers.experiment import Experiment, markdown_table, points, save
from larm.papers.models import as_published, lstm_settings, trained_lstm
from larm.report.plots import histograms
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words

_DECAYS = (0.001, 0.01, 0.045, 0.1)
_PAPER = {
    "original": "94.7 / 95.1 / 94.1 / 92.8",
    "gap": "53.2 / 100.0 / 7.0 / 90.4",
    "decay": "76.6 / 89.6 / 63.9 / 82.3",
}


class Gap:
    """Negative reviews from their class's median length up, positive ones up to theirs."""

    def __init__(self, train: Rows) -> None:
        self.negative = min(train.labels)  # "negative", or Zhang's "1"
        lengths, is_negative = self._measure(train)
        self.short = int(np.median(lengths[~is_negative]))
        self.long = max(int(np.median(lengths[is_negative])), self.short + 1)

    def split(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows that keep the gap, and the reverse side."""
        lengths, is_negative = self._measure(rows)
        is_gap = np.where(is_negative, lengths >= self.long, lengths <= self.short)
        return rows.take(np.flatnonzero(is_gap)), rows.take(np.flatnonzero(~is_gap))

    def tests(self, test: Rows) -> dict[str, Rows]:
        gap, reverse = self.split(test)
        moved = [
            moved_across(text, length, self.long - 1 if is_negative else self.short, self.long)
            for text, length, is_negative in zip(
                reverse.texts, *self._measure(reverse), strict=True
            )
        ]
        return {
            "original": test,
            "gap": gap,
            "reverse": reverse,
            "reverse*": Rows(moved, reverse.labels),
        }

    def _measure(self, rows: Rows) -> tuple[Any, Any]:
        return count_words(as_texts(rows.texts)), np.array(rows.labels) == self.negative


def amazon(experiment: Experiment) -> str:
    data = load_dataset(experiment, "amazon_reviews")
    gap = Gap(data.train)
    gapped, tests = gap.split(data.train)[0], gap.tests(data.test)
    half = data.train.take(range(0, len(data.train.labels), 2))  # As many rows as the gap leaves.

    def row(name: str, rows: Rows, model: Model, paper: str = "") -> list[str]:
        scores = (
            np.mean(model.classify(test.texts).labels == test.labels) for test in tests.values()
        )
        return [
            name,
            "gap" if rows is gapped else "half",
            *map(points, scores),
            _PAPER.get(paper, ""),
        ]

    decayed = lstm(experiment, gapped, agent_hidden=0, weight_decay=_DECAYS)
    decay = decayed.info()["chosen"]["weight_decay"]
    rows = [
        row("plain LSTM", half, lstm(experiment, half, agent_hidden=0), "original"),
        row("plain LSTM", gapped, lstm(experiment, gapped, agent_hidden=0), "gap"),
        row(f"plain LSTM, weight decay {decay:g}", gapped, decayed, "decay"),
        row("plain LSTM, ignore_length", gapped, lstm(experiment, gapped, True, agent_hidden=0)),
        row("LARM", half, lstm(experiment, half)),
        row("LARM", gapped, lstm(experiment, gapped)),
        row("LARM, ignore_length", gapped, lstm(experiment, gapped, True)),
        row("evidence", half, as_published(half)),
        row("evidence", gapped, as_published(gapped)),
        row("evidence, ignore_length", gapped, as_published(gapped, ignore_length=True)),
    ]
    _plot(experiment, tests)
    title = f"Tables 2 and 5: positives up to {gap.short} words, negatives from {gap.long}"
    table = markdown_table(title, ["model", "trained on", *tests, "paper"], rows)
    return f"{table}\n![Figure 1](length-histograms.png)\n"


def lstm(experiment: Experiment, rows: Rows, ignore_length: bool = False, **settings: Any) -> Model:
    if settings.get("agent_hidden") == 0:
        settings["time_penalty"] = 0
    chosen = lstm_settings(
        experiment, **{"learning_rate": 0.01, "epochs": 6, **experiment.settings, **settings}
    )
    return trained_lstm(
        experiment, "amazon_reviews", rows, chosen, ignore_length=ignore_length
    ).model


def _plot(experiment: Experiment, tests: dict[str, Rows]) -> None:
    def by_class(rows: Rows) -> dict[str, Any]:
        lengths, labels = count_words(as_texts(rows.texts)), np.array(rows.labels)
        return {label: lengths[labels == label] for label in sorted(set(rows.labels))}

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    histograms(
        figure, {name: by_class(tests[name]) for name in ("original", "gap", "reverse")}, "words"
    )
    save(figure, experiment.output / "length-histograms.png")
