import operator
import os
import pickle
import tempfile

import pytest

import larm
import larm.spark

pytestmark = pytest.mark.filterwarnings("ignore")  # PySpark leaves sockets open.
FIELDS = ("label", "confidence", "words_read", "chars_read", "reason")


@pytest.fixture(scope="module")
def connect(classic):
    from pyspark.sql.connect.session import SparkSession as ConnectSession  # Importing it warns.

    port = classic.conf.get("spark.connect.grpc.binding.port")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_grpc_proxy", "127.0.0.1")
        session = ConnectSession(f"sc://127.0.0.1:{port}")
        yield session
        session.stop()


@pytest.fixture(params=["classic", "connect"])
def spark(request):
    return request.getfixturevalue(request.param)


def test_verdicts_equal_the_local_ones_and_null_texts_keep_their_rows(spark, model, news, test):
    texts = [None, "", "😀 é", *test.texts[:200]]
    frame = spark.createDataFrame(list(enumerate(texts)), "id long, body string")
    rows = larm.spark.classify(frame, news / "news.larm", "body", tolerance=0.05).collect()
    assert [(row.id, row.body) for row in rows] == list(enumerate(texts))
    for row, verdict in zip(rows, model.classify([t or "" for t in texts], 0.05), strict=True):
        assert [row[name] for name in FIELDS] == [getattr(verdict, name) for name in FIELDS]


def test_scores_are_from_whole_texts_and_every_column_survives(spark, model, test):
    texts = [None, " \n", *test.texts[:30]]
    frame = spark.createDataFrame(
        [(1, "x", (2,), text) for text in texts], "a int, b string, c struct<d:int>, t string"
    )
    frame = frame.toDF("id", "id", "odd `name`", "page.text")
    scored = larm.spark.classify(frame, model, "page.text", keep=["sports", "tech", "sports"])
    chained = larm.spark.classify(
        scored, model, "page.text", keep="tech", score_field="early", tolerance=0.05, prefix="b."
    )
    assert chained.schema.fields[:4] == frame.schema.fields
    rows = chained.collect()
    assert [row[:4] for row in rows] == [(1, "x", (2,), text) for text in texts]
    assert [row.score for row in rows[:2]] == [None, None]
    whole, early = (model.classify(texts[2:], share).probabilities for share in (0, 0.05))
    assert [row.score for row in rows[2:]] == whole[:, 3:].sum(axis=1).tolist()
    assert [row["b.early"] for row in rows[2:]] == early[:, 4].tolist()


def test_a_doubtful_text_has_no_label(classic, model):
    texts = ["the", "The striker scored twice in the cup final, said the coach after the match"]
    frame = classic.createDataFrame([(text,) for text in texts], "text string")
    rows = larm.spark.classify(frame, model, precision=0.99).collect()
    assert [row.label for row in rows] == [None, "sports"]
    assert rows[0].reason == "unsure"


def test_a_watching_model_is_scored_past_its_alarm(classic, watcher, test):
    text = test.texts[test.labels.index("sports")]
    frame = classic.createDataFrame([(text,)], "text string")
    row = larm.spark.classify(frame, watcher, keep="sports").first()
    assert row.words_read > watcher.classify([text])[0].words_read
    assert row.score > 0.5


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_worker_loads_the_model_once(spark, tmp_path, monkeypatch):
    model = larm.Classifier(tolerance=0).fit(["good", "bad"], [1, 0]).model_
    # Unpickling the model also makes a file that is named after the process.
    tally = Call(tempfile.mkstemp, None, Call(str, Call(os.getpid)), str(tmp_path))
    counted = operator.getitem, ((Call(pickle.loads, pickle.dumps(model)), tally), 0)
    monkeypatch.setattr(larm.Model, "__reduce__", lambda _: counted)
    frame = spark.range(800, numPartitions=8).selectExpr("'good' as text")
    rows = larm.spark.classify(frame, model).collect()
    loads = [path.name[:-8] for path in tmp_path.iterdir()]
    assert {row.label for row in rows} == {1}
    assert 0 < len(loads) == len(set(loads)) < 8


def test_no_column_is_replaced(spark, model):
    frame = spark.createDataFrame([("x", "goal", 1)], "Label string, text string, id long")
    assert larm.spark.classify(frame, model, prefix="larm_").columns[2:4] == ["id", "larm_label"]
    for text, message in ("text", "pass a prefix"), ("id", "cast it"), ("body", "no column 'body'"):
        with pytest.raises(ValueError, match=message):
            larm.spark.classify(frame, model, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "sport"}, r"no label 'sport': the nearest are \['sports'"),
        ({"keep": []}, "keep is empty"),
        ({"keep": "tech", "score_field": "ID"}, "has a column 'id' already"),
        ({"keep": "tech", "score_field": "reason"}, "another score_field"),
        ({"text": "twin"}, "several columns are named 'twin'"),
        ({"precision": 7}, "precision"),
    ],
)
def test_bad_options_are_refused_on_the_driver(classic, model, options, message):
    frame = classic.sql("select 'a' text, 1 id, 'b' twin, 'c' twin")
    with pytest.raises(ValueError, match=message):
        larm.spark.classify(frame, model, **options)


def test_a_multi_label_model_adds_an_array_of_labels(classic, tagger, tags):
    frame = classic.createDataFrame([(text,) for text in tags.texts[:60]], "text string")
    rows = larm.spark.classify(frame, tagger, "text").collect()
    assert [tuple(row.labels) for row in rows] == tagger.classify(tags.texts[:60]).label_sets
