import csv

import pytest
from helpers import assert_refused, write_csv

from larm.papers.adaptive import penalty
from larm.papers.length import sequences


@pytest.fixture
def data(tmp_path, openings):
    """One set in Zhang et al.'s layout, and two in larm's."""
    texts = [text[: 40 + at % 100] for at, text in enumerate(openings.texts[:200])]
    for part, rows in ("train", slice(120)), ("test", slice(120, 200)):
        for name in "ag_news_csv", "dbpedia14", "amazon_reviews":
            (tmp_path / name).mkdir(exist_ok=True)
        pairs = list(zip(openings.labels[rows], texts[rows], strict=True))
        with (tmp_path / f"ag_news_csv/{part}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows((len(label), "A title", text) for label, text in pairs)
        write_csv(tmp_path / f"dbpedia14/{part}.csv", label=openings.labels[rows], text=texts[rows])
        labels = ["negative" if label < "p" else "positive" for label, _ in pairs]
        write_csv(tmp_path / f"amazon_reviews/{part}.csv", label=labels, text=texts[rows])
    return tmp_path


def test_every_experiment_runs_and_a_second_run_resumes(cli, data, monkeypatch):
    monkeypatch.setattr(penalty, "_WIDE", {"hidden": 16, "epochs": 1})
    monkeypatch.setattr(sequences, "_EPOCHS", 1)
    monkeypatch.setattr("larm.papers.plots.TSNE.fit_transform", lambda _, states: states[:, :2])
    small = "epochs=1", "hidden=4", "learning_rate=0.01"
    command = "reproduce", data, "-o", data / "out", "--rows", 100
    command += tuple(f"--setting={setting}" for setting in small)
    first = cli(*command)
    assert first.returncode == 0, first.stderr
    assert first.stdout.count("### ") == 10
    assert len(list((data / "out").glob("*.png"))) == 5
    kept = {path: path.stat().st_mtime_ns for path in (data / "out/runs").iterdir()}
    assert cli(*command, "--only", "penalty").stdout.strip() in first.stdout
    assert {path: path.stat().st_mtime_ns for path in (data / "out/runs").iterdir()} == kept


def test_a_folder_without_the_data_is_refused(cli, tmp_path):
    assert_refused(cli("reproduce", tmp_path, "-o", tmp_path / "out"), "lacks ag_news/train.csv")
    assert_refused(cli("reproduce", tmp_path, "--only", "table9"), "choose from")
