"""Every way in gives the same answers and the same numbers, for every kind of model."""

import json

import numpy as np
import pytest
from serving import serving

import larm
import larm.fasttext
import larm.spark

pytestmark = pytest.mark.filterwarnings("ignore")  # PySpark leaves sockets open.
STOP = "label", "confidence", "words_read", "chars_read", "reason"


def rows_of(content):
    return [json.loads(line) for line in content.splitlines()]


@pytest.mark.parametrize("kind", ["model", "lstm", "watcher", "tagger", "converted", "scorer"])
def test_every_way_in_agrees(kind, request, cli, classic, test, tmp_path):
    model, texts = request.getfixturevalue(kind), ["£ 中文 " + text for text in test.texts[:40]]
    model.save(path := tmp_path / "model.larm")
    (data := tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in texts))
    frame = classic.createDataFrame([(text,) for text in texts], "text string")
    keep = None if kind == "scorer" else "sports"
    scores = model.scores(texts, keep).tolist()
    flags = ["--keep", keep] if keep else []
    done = cli("filter", path, data, "-o", tmp_path / "out", *flags, "--min-score", min(scores))
    assert done.returncode == 0, done.stderr
    assert [row["score"] for row in rows_of((tmp_path / "out/rows.jsonl").read_text())] == scores
    assert [row.score for row in larm.spark.classify(frame, path, keep=keep).collect()] == scores
    predicted = rows_of(cli("predict", path, data).stdout)
    with serving(path) as server:
        served = server.ask("/v1/classify", {"texts": texts})[1]["verdicts"]
        ranked = server.ask("/", {"inputs": texts})[1]
    if keep is None:
        for rows in predicted, served, [own[0] for own in ranked]:
            assert [row["score"] for row in rows] == scores
        return

    verdicts, classes = model.classify(texts), model.classes.tolist()
    stops = [[getattr(verdict, name) for name in STOP] for verdict in verdicts]
    for rows in predicted, larm.spark.classify(frame, path).collect():
        assert [[row[name] for name in STOP] for row in rows] == stops
    probabilities, best = verdicts.probabilities, verdicts.top(1)[0][:, 0].tolist()
    assert probabilities[:, classes.index(keep)].tolist() == pytest.approx(scores, abs=1e-8)
    listed = rows_of(cli("predict", path, data, "--probabilities", "--top-k", 1).stdout)
    assert [[*row["probabilities"].values()] for row in listed] == probabilities.tolist()
    assert [row["probabilities"] for row in served] == probabilities.tolist()
    for rows in listed, served, [own[0] for own in ranked]:
        assert [row["label"] for row in rows] == best
    assert [row["confidence"] for row in listed] == probabilities.max(axis=1).tolist()
    labels, shares = larm.fasttext.load_model(path).predict(texts, k=-1)
    assert [own[0].removeprefix("__label__") for own in labels] == best
    floor = 2e-5 * (kind == "converted")  # fastText adds a little to each.
    assert np.array(shares) == pytest.approx(-np.sort(-probabilities), abs=floor, rel=0)
