"""Tables 1 and 4, and Figure 4: texts padded with noise."""

from typing import Any

import numpy as np

from larm.papers.adaptive import runs
from larm.papers.datasets import Dataset, Rows, load_dataset
from larm.papers.experiment import Experiment, markdown_table, new_figure, points, save
from larm.papers.models import lstm_settings
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words
from larm.training.lstm.network import without_denormals
from larm.training.lstm.trainer import prepare
from larm.training.lstm.trial import Trial
from larm.training.options import Options
from larm.training.rows import training_set
from larm.training.vectors.loading import load_vectors

_NOISE = "\U000f0000"  # a private-use character: one word, which no text has
_FEWEST, _MOST = 20, 100
_CURVE_POINTS, _CURVE_TEXTS = 35, 500

# Mean and longest text, then the accuracy of the LSTM and of LARM.
_PAPER = {
    "ag_news": (34, 211, 87.08, 87.18),
    "ag_news+before": (97, 266, 86.81, 86.70),
    "ag_news+after": (97, 275, 25.00, 86.50),
    "dbpedia14": (49, 1485, 97.87, 97.88),
    "dbpedia14+before": (108, 1565, 97.85, 97.84),
    "dbpedia14+after": (108, 1522, 7.96, 98.05),
}
_PAPER_ROWS = {"ag_news": "120,000 / 7,600", "dbpedia14": "560,000 / 70,000"}


def noise(experiment: Experiment) -> str:
    sizes, accuracies = [], []
    figure, axes = new_figure(columns=2)
    for name in runs.SETS:
        clean = load_dataset(experiment, name)
        for data in (clean, _padded(clean, "before"), _padded(clean, "after")):
            title = data.name.replace("+", ", noise ")
            sizes.append([title, *_sizes(data, _PAPER_ROWS[name])])
            accuracies.append([title, *_accuracies(experiment, data)])
            if name == "ag_news" and data is not clean:
                _plot_first_epoch(experiment, data, *axes.flat)
    save(figure, experiment.output / "larm-noise.png")
    size_header = ["set", "classes", "mean words, paper", "ours", "longest, paper", "ours"]
    accuracy_header = ["set", "LSTM, paper", "ours", "LARM, paper", "ours", "words read"]
    return "\n".join(
        [
            markdown_table("Table 1: data", [*size_header, "train / test, paper", "ours"], sizes),
            markdown_table("Table 4: accuracy with noise, τ = 0", accuracy_header, accuracies),
            "![Figure 4](larm-noise.png)\n",
        ]
    )


def _padded(data: Dataset, side: str) -> Dataset:
    rng = np.random.default_rng(0)

    def pad(rows: Rows) -> Rows:
        runs_of_noise = (_NOISE * n for n in rng.integers(_FEWEST, _MOST + 1, len(rows.texts)))
        pairs = zip(rows.texts, runs_of_noise, strict=True)
        return Rows([n + t if side == "before" else t + n for t, n in pairs], rows.labels)

    return Dataset(f"{data.name}+{side}", pad(data.train), pad(data.test))


def _sizes(data: Dataset, paper_rows: str) -> list[Any]:
    lengths, (mean, longest) = count_words(as_texts(data.train.texts)), _PAPER[data.name][:2]
    rows = f"{len(data.train.labels):,} / {len(data.test.labels):,}"
    figures = mean, f"{lengths.mean():.0f}", f"{longest:,}", f"{lengths.max():,}"
    return [len(set(data.train.labels)), *figures, paper_rows, rows]


def _accuracies(experiment: Experiment, data: Dataset) -> list[str]:
    kept, plain = runs.larm(experiment, data, 0), runs.plain_lstm(experiment, data)
    sampled, (paper_lstm, paper_larm) = (
        runs.sampled(experiment, kept, plain, data.test),
        _PAPER[data.name][2:],
    )
    lstm = points(runs.thresholded(experiment, plain, data.test)["accuracy_whole"])
    ours = points(sampled["accuracy"]), f"{sampled['share_read']:.0%}"
    return [f"{paper_lstm:.1f}", lstm, f"{paper_larm:.1f}", *ours]


def _plot_first_epoch(
    experiment: Experiment, data: Dataset, by_accuracy: Any, by_step: Any
) -> None:
    def measure() -> list[tuple[int, float, float]]:
        rate = runs.learning_rate(experiment, data)
        settings = lstm_settings(experiment, time_penalty=0, epochs=1)
        prepared, _ = training_set(*data.train, Options())
        if experiment.vectors is not None:
            vectors = load_vectors(experiment.vectors, prepared.texts, prepared.corpus)
            prepared = prepared._replace(vectors=vectors)
        problem, _ = prepare(prepared, settings, np.random.default_rng(0))
        trial, count = Trial(problem, rate, weight_decay=0), len(problem.train.lengths)
        texts = problem.train.take(np.arange(0, count, 1 + count // _CURVE_TEXTS))
        curve = [(0, *trial.expect(texts))]
        with without_denormals():
            for step, batches in enumerate(trial.run(), 1):
                if step % (1 + batches // _CURVE_POINTS) == 0:
                    curve.append((step, *trial.expect(texts)))
                experiment.progress(f"{data.name}: first epoch", step, batches)
        return curve

    curve = experiment.run(
        f"{runs.larm(experiment, data, 0).key}-first-epoch", _CURVE_POINTS, measure
    )
    steps, accuracy, stopping_step = np.transpose(curve)
    label = "noise " + data.name.partition("+")[2]
    by_accuracy.plot(steps, 100 * accuracy, label=label)
    by_step.plot(steps, stopping_step, label=label)
    by_accuracy.set(
        xlabel="batch", ylabel="expected training accuracy, %", title="ag_news, first epoch"
    )
    by_step.set(xlabel="batch", ylabel="expected stopping step", title="ag_news, first epoch")
    by_accuracy.legend()
