"""Several labels for a text, through each way in."""

import json
import pickle

import fasttext
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import Rows, assert_refused, write_csv
from scipy.special import expit
from serving import serving
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

import larm
from larm.engine.probabilities import fit_sigmoids, new_link

pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")
SETS = [["red", "round"], ["red"], [], ["round"]] * 30
SHAPES = Rows([f"a {' '.join(own)} thing {at}" for at, own in enumerate(SETS)], SETS)
ASKED = ["a red round thing", "a red thing", "a thing", "a round thing"]
BOTH = "The striker scored a goal in the cup final. Shares in the bank fell as its profits dropped."


def errors(model, rows, tolerance):
    given = model.classify(rows.texts, tolerance).label_sets
    return np.array([len(set(a) ^ set(b)) for a, b in zip(given, rows.labels, strict=True)])


def write_lines(path, rows):
    records = ({"text": text, "label": own} for text, own in zip(*rows, strict=True))
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def write_fasttext(path, rows):
    lines = ([f"__label__{y}" for y in own] + x.split() for x, own in zip(*rows, strict=True))
    path.write_text("".join(f"{' '.join(line)}\n" for line in lines), "utf-8")
    return path


@pytest.mark.parametrize(
    "labels",
    [
        SETS,
        [*map(set, SETS)],
        pd.Series(SETS),
        pa.array(SETS),
        pa.chunked_array([SETS]).to_pandas(),
        pd.Series(SETS, dtype=pd.ArrowDtype(pa.list_(pa.string()))),
    ],
    ids=["lists", "sets", "pandas", "arrow", "arrays", "arrow in pandas"],
)
def test_lists_in_python(labels):
    classifier = pickle.loads(pickle.dumps(larm.Classifier().fit(SHAPES.texts, labels)))
    assert [sorted(own) for own in classifier.predict(ASKED)] == SETS[:4]
    assert classifier.score(ASKED, [["round", "red"], ["red"], [], []]) == 0.75


def test_a_text_gets_a_label_if_every_training_text_had_one():
    rows = [row for row in zip(*SHAPES, strict=True) if row[1]]
    classifier = larm.Classifier().fit(*zip(*rows, strict=True))
    assert all(classifier.predict(["a thing", "", "unknown"]).astype(bool))


def test_cross_validation():
    assert cross_val_score(larm.Classifier(), *SHAPES, cv=KFold(2)).tolist() == [1, 1]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.txt", "a.csv"])
def test_each_form_of_file_trains_and_tests(cli, tmp_path, name):
    write_lines(tmp_path / "a.jsonl", SHAPES)
    write_fasttext(tmp_path / "a.txt", SHAPES)
    write_csv(tmp_path / "a.csv", text=SHAPES.texts, label=["; ".join(own) for own in SETS])
    pq.write_table(pa.table({"text": SHAPES.texts, "label": SETS}), tmp_path / "a.parquet")
    flags = ["--multi-label", ";"] if name == "a.csv" else []
    done = cli("train", tmp_path / name, "-o", tmp_path / "m.larm", *flags)
    assert done.returncode == 0, done.stderr
    given = larm.load(tmp_path / "m.larm").classify(ASKED).label_sets
    assert [sorted(own) for own in given] == SETS[:4]
    results = json.loads(cli("test", tmp_path / "m.larm", tmp_path / name, "--json").stdout)
    assert (results["rows"], results["micro_f1"], results["precision_at_1"]) == (120, 1, 1)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--reader", "lstm"], "the LSTM reader takes one label"),
        (["--watch", "red"], "the Watch reader takes one label"),
        (["--ignore-length"], "does not go with multi-label data"),
    ],
)
def test_what_cannot_do_it_refuses(cli, tmp_path, flags, phrase):
    data = write_lines(tmp_path / "a.jsonl", SHAPES)
    assert_refused(cli("train", data, "-o", tmp_path / "m.larm", *flags), phrase)


def test_each_labels_probability_is_calibrated(tagger, tags):
    probabilities = tagger.classify(tags.texts).probabilities
    is_true = MultiLabelBinarizer().fit_transform(tags.labels)
    assert np.abs(probabilities.mean(axis=0) - is_true.mean(axis=0)).max() < 0.04
    for low in 0, 1 / 3, 2 / 3:
        within = (probabilities >= low) & (probabilities <= low + 1 / 3)
        assert is_true[within].mean() == pytest.approx(probabilities[within].mean(), abs=0.08)


@pytest.mark.parametrize(("tolerance", "most_read"), [(0.01, 0.95), (0.05, 0.9), (0.2, 0.7)])
def test_stopping_makes_few_sets_worse(tagger, tags, tolerance, most_read):
    assert np.mean(errors(tagger, tags, tolerance) > errors(tagger, tags, 0)) <= tolerance
    early, whole = (tagger.classify(tags.texts, t).words_read.sum() for t in (tolerance, 0))
    assert early < most_read * whole


def test_larm_test_gives_scikit_learns_figures(cli, tagger, tags, news, tmp_path):
    data, report = write_lines(tmp_path / "a.jsonl", tags), tmp_path / "report.html"
    results = json.loads(cli("test", news / "tags.larm", data, "--json", "--report", report).stdout)
    verdicts, table = tagger.classify(tags.texts), MultiLabelBinarizer().fit(tags.labels).transform
    for mean in "micro", "macro":
        expected = f1_score(table(tags.labels), table(verdicts.label_sets), average=mean)
        assert results[f"{mean}_f1"] == pytest.approx(expected)
    hits = [best in own for best, own in zip(verdicts.labels, tags.labels, strict=True) if own]
    assert results["precision_at_1"] == pytest.approx(np.mean(hits))
    assert results["micro_f1"] > 0.85
    assert f"{results['micro_f1']:.1%}" in report.read_text("utf-8")


def test_predict_streams_and_the_server_agree(cli, tagger, tags, news, tmp_path):
    texts, verdicts = tags.texts[:60], tagger.classify(tags.texts[:60])
    expected = [list(own) for own in verdicts.label_sets]
    assert {*map(len, expected)} >= {0, 1, 2}
    done = cli("predict", news / "tags.larm", write_csv(tmp_path / "a.csv", text=texts))
    assert [json.loads(line)["labels"] for line in done.stdout.splitlines()] == expected
    for text, verdict in zip(texts, verdicts, strict=True):
        stream = tagger.stream()
        for start in range(0, len(text), 7):
            stream.feed(text[start : start + 7])
        assert stream.close() == verdict
    with serving(news / "tags.larm") as server:
        answer = server.ask("/v1/classify", {"texts": texts})[1]
        assert [verdict["labels"] for verdict in answer["verdicts"]] == expected
        explained = server.ask("/v1/explain", {"text": BOTH})[1]
    assert (explained["rival"], explained["summary"]) == (None, repr(tagger.explain(BOTH)))


def test_an_explanation_credits_the_words_of_each_label(cli, tagger, news):
    explanation = tagger.explain(BOTH, 0)
    assert set(explanation.verdict.labels) == {"business", "sports"}
    effects = {word.text: word.effect for word in explanation.words}
    assert min(effects["striker"], effects["Shares"]) > 0.5
    assert f"Towards {', '.join(explanation.verdict.labels)}: " in repr(explanation)
    header = cli("explain", news / "tags.larm", BOTH, "--tolerance", 0).stdout.splitlines()[0]
    assert header.split() == ["word", *explanation.verdict.labels, "effect"]


@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_the_filter_keeps_a_text_for_any_of_its_labels(
    cli, tagger, tags, news, tmp_path, tolerance
):
    data = write_lines(tmp_path / "a.jsonl", Rows(tags.texts, range(len(tags.texts))))
    flags = "-o", tmp_path / "out", "--keep", "sports", "--threads", 1, "--tolerance", tolerance
    summary = json.loads(cli("filter", news / "tags.larm", data, *flags, "--json").stdout)
    lines = (tmp_path / "out/a.jsonl").read_text().splitlines()
    whole = tagger.classify(tags.texts, 0).label_sets
    wanted = {at for at, own in enumerate(whole) if "sports" in own}
    assert sum(whole[at][0] != "sports" for at in wanted) > 50
    assert len({json.loads(line)["label"] for line in lines} ^ wanted) <= tolerance * len(whole)
    assert (summary["share_read"] < 0.7) == bool(tolerance)


@pytest.mark.parametrize("has_labels", [False, True])
def test_calibrating_keeps_the_sets(tagger, tags, has_labels):
    first, rest = tags.part(slice(800)), tags.part(slice(800, None))
    model = tagger.calibrate(first.texts, first.labels if has_labels else None, 0.05)
    assert np.mean(errors(model, rest, None) > errors(model, rest, 0)) <= 0.05
    assert errors(model, rest, 0).mean() == pytest.approx(errors(tagger, rest, 0).mean(), abs=0.03)


def test_fasttexts_one_against_all_is_calibrated_into_a_multi_label_model(cli, tmp_path):
    rows = Rows([f"{text} no{at}" for at, text in enumerate(SHAPES.texts * 4)], SETS * 4)
    rows = Rows(*zip(*(row for row in zip(*rows, strict=True) if row[1]), strict=True))
    data, settings = write_fasttext(tmp_path / "a.txt", rows), {"dim": 8, "lr": 1, "epoch": 20}
    trained = fasttext.train_supervised(str(data), loss="ova", thread=12, verbose=0, **settings)
    trained.save_model(str(tmp_path / "ova.bin"))
    done = cli("calibrate", tmp_path / "ova.bin", data, "--label", "label", "-o", tmp_path / "m")
    assert done.returncode == 0, done.stderr
    given = larm.load(tmp_path / "m").classify(rows.texts[:3]).label_sets
    assert [sorted(own) for own in given] == [["red", "round"], ["red"], ["round"]]


def test_a_model_of_one_label_refuses_to_calibrate_on_sets(model, tags):
    with pytest.raises(ValueError, match="gives one label to each text"):
        model.calibrate(*tags)


def test_the_tolerance_holds_for_sets_of_dozens():
    sets = [row[:40].tolist() for row in np.random.default_rng(0).random((900, 60)).argsort()]
    rows = Rows([" ".join(f"w{label}" for label in own) for own in sets], sets)
    model, rest = larm.Classifier().fit(*rows.part(slice(500))).model_, rows.part(slice(700, None))
    model = model.calibrate(*rows.part(slice(500, 700)), 0.2)
    assert np.mean(errors(model, rest, None) > errors(model, rest, 0)) <= 0.2


def test_probabilities_follow_the_truth_where_a_plain_sigmoid_cannot():
    """An SVM's score from -1 to 1 is about a probability from 0 to 1."""
    rng = np.random.default_rng(0)
    truth = rng.beta(0.08, 1.2, (4000, 30))
    scores, is_true = (2 * truth - 1).astype(np.float32), rng.random(truth.shape) < truth
    link = fit_sigmoids(new_link(truth.mean(axis=0), False), scores, is_true, np.ones(len(truth)))
    found = expit(link.bend.of(scores * np.exp(link.temperature.level) + link.offsets))
    for low in np.arange(0, 1, 0.2):
        within = (truth > low) & (truth < low + 0.2)
        assert found[within].mean() == pytest.approx(truth[within].mean(), abs=0.06)
