import csv

import numpy as np
import pytest
import torch
from helpers import assert_refused, words, write_csv
from tiny_transformers import tiny_bert

import larm
from larm.papers.adaptive import penalty
from larm.papers.experiment import Experiment
from larm.papers.length import transformer
from larm.papers.length.sequences import Scenario, train_and_test


def rows_of(markdown, title):
    """The cells of the table whose heading starts so."""
    lines = markdown.partition(f"### {title}")[2].split("\n\n")[1].splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def score(model, rows, **options):
    texts, labels = map(list, zip(*rows, strict=True))
    return f"{100 * np.mean(model.classify(texts, **options).labels == labels):.1f}"


@pytest.fixture
def data(tmp_path, openings):
    """One set in Zhang et al.'s layout, and two in larm's."""
    texts = [text[: 40 + at % 100] for at, text in enumerate(openings.texts[:180])]
    for part, rows in ("train", slice(100)), ("test", slice(100, 180)):
        for name in "ag_news_csv", "dbpedia14", "amazon_reviews":
            (tmp_path / name).mkdir(exist_ok=True)
        pairs = list(zip(openings.labels[rows], texts[rows], strict=True))
        with (tmp_path / f"ag_news_csv/{part}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows((len(label), "A title", text) for label, text in pairs)
        write_csv(tmp_path / f"dbpedia14/{part}.csv", label=openings.labels[rows], text=texts[rows])
        labels = ["negative" if label < "p" else "positive" for label, _ in pairs]
        write_csv(tmp_path / f"amazon_reviews/{part}.csv", label=labels, text=texts[rows])
    return tmp_path


@pytest.mark.filterwarnings("ignore:reading whole texts")
def test_the_tables_hold_the_kept_models_figures_and_a_second_run_resumes(cli, data, monkeypatch):
    monkeypatch.setattr(penalty, "_WIDE", {"hidden": 16, "epochs": 1})
    monkeypatch.setattr("larm.papers.length.sequences._EPOCHS", 1)
    monkeypatch.setattr("larm.papers.models.TSNE.fit_transform", lambda _, states: states[:, :2])
    small = "epochs=1", "hidden=4", "learning_rate=0.01"
    command = "reproduce", data, "-o", data / "out", "--rows", 100
    command += tuple(f"--setting={setting}" for setting in small)
    first = cli(*command)
    assert first.returncode == 0, first.stderr

    (path,) = (data / "out/runs").glob("dbpedia14-default-????????.larm")
    model, test = larm.load(path), read(data / "dbpedia14/test.csv")
    expected = ["dbpedia14", "4", "0.01", score(model, test, tolerance=0), score(model, test)]
    assert rows_of(first.stdout, "The default settings")[1][:5] == expected

    train, test = (read(data / f"amazon_reviews/{part}.csv") for part in ("train", "test"))
    short, long = (
        int(np.median([len(words(text)) for text, label in train if label == name]))
        for name in ("positive", "negative")
    )
    long = max(long, short + 1)

    def side(rows, is_gap):
        keeps = {"positive": lambda n: n <= short, "negative": lambda n: n >= long}
        return [(text, label) for text, label in rows if keeps[label](len(words(text))) == is_gap]

    model = larm.Classifier().fit(*zip(*side(train, True), strict=True)).model_
    scores = [score(model, rows) for rows in (test, side(test, True), side(test, False))]
    table = rows_of(first.stdout, f"Tables 2 and 5: positives up to {short} words")
    assert ["evidence", "gap", *scores] in [row[:5] for row in table]
    # Two normal curves one apart, of deviation 2, share 2 * Phi(-1/4) of their area.
    assert rows_of(first.stdout, "Table 1: accuracy on random")[1][3:5] == ["80%", "0.60"]
    assert len(list((data / "out").glob("*.png"))) == 5
    kept = {path: path.stat().st_mtime_ns for path in (data / "out/runs").iterdir()}
    assert cli(*command, "--only", "penalty").stdout.strip() in first.stdout
    assert {path: path.stat().st_mtime_ns for path in (data / "out/runs").iterdir()} == kept


def test_an_lstm_learns_length_from_random_vectors_only_where_it_differs():
    lengths = ((4, 1), (4, 1)), ((3, 1), (12, 1))
    same, apart = (
        train_and_test(Scenario(each, 320, hidden=16), lambda *_: None) for each in lengths
    )
    assert same["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert apart["accuracy"] > 0.9


def test_the_transformer_learns_and_resumes_to_the_same_table(cli, tmp_path, monkeypatch):
    """Every other word tells the class, so a model that trains at all is always right."""
    (tmp_path / "amazon_reviews").mkdir()
    for part, count in ("train", 1200), ("test", 60):
        is_good = np.random.default_rng(0).random(count) < 0.5
        labels = np.where(is_good, "positive", "negative")
        texts = [
            f"the {word} " * (1 + at % 7)
            for at, word in enumerate(np.where(is_good, "good", "bad"))
        ]
        write_csv(tmp_path / f"amazon_reviews/{part}.csv", label=labels, text=texts)
    settings = {"_LEARNING_RATE": 0.01, "_DECAYS": (100,), "_STEPS_PER_CHECKPOINT": 5}
    settings |= {"_ENCODER": str(tiny_bert(tmp_path / "bert")), "_AUDIT_CALLS": 500}
    for name, value in settings.items():
        monkeypatch.setattr(transformer, name, value)
    command = "reproduce", tmp_path, "--only", "transformer", "-o"
    whole = cli(*command, tmp_path / "whole")
    table = {row[0]: row[1:] for row in rows_of(whole.stdout, "A transformer")}
    assert table["random reviews"][:4] == table["gap, equalize_lengths"][:4] == ["100.0"] * 4
    assert float(table["gap, weight decay 100"][0]) < 75

    def interrupt(stage, done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        transformer.transformer(Experiment(tmp_path, tmp_path / "parts", progress=interrupt))
    (checkpoint,) = (tmp_path / "parts/runs").iterdir()
    assert torch.load(checkpoint)["steps"] == 5
    assert cli(*command, tmp_path / "parts").stdout == whole.stdout
    resumed, straight = (
        torch.load(tmp_path / run / "runs" / checkpoint.name) for run in ("parts", "whole")
    )
    torch.testing.assert_close(resumed["network"], straight["network"])


def test_a_folder_without_the_data_is_refused(cli, tmp_path):
    assert_refused(cli("reproduce", tmp_path, "-o", tmp_path / "out"), "lacks ag_news/train.csv")
    assert_refused(cli("reproduce", tmp_path, "--only", "table9"), "choose from")
