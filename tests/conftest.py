import io
import os
import shutil
import socket
import subprocess
import sys
import warnings

import bbc
import pytest
from fasttext_models import trained_on
from helpers import Rows, graded, tagged
from hypothesis import settings

import larm
from larm.cli import main
from larm.cli.terminal import _warn_once

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def articles():
    labels, texts = map(list, zip(*bbc.articles(), strict=True))
    return Rows(texts, labels)


@pytest.fixture(scope="session")
def train(articles):
    return articles.part(slice(bbc.TEST_ROWS, None))


@pytest.fixture(scope="session")
def test(articles):
    return articles.part(slice(bbc.TEST_ROWS))


@pytest.fixture(scope="session")
def openings(train):
    """Short texts, for tests that train many times."""
    return Rows([text[:200] for text in train.texts[:800]], train.labels[:800])


@pytest.fixture(scope="session")
def model(train):
    return larm.Classifier().fit(*train).model_


@pytest.fixture(scope="session")
def news(tmp_path_factory, model):
    """A folder with train.csv, test.csv and news.larm."""
    folder = tmp_path_factory.mktemp("news")
    bbc.write_split(folder)
    model.save(folder / "news.larm")
    return folder


@pytest.fixture(scope="session")
def lstm(train):
    reader = larm.LSTM(hidden=24, dimensions=16, learning_rate=0.02, epochs=6, max_words=40)
    texts = [text[start : start + 200] for start in (0, 200, 400) for text in train.texts]
    return larm.Classifier(reader).fit(texts, train.labels * 3).model_


@pytest.fixture(scope="session")
def watcher(train):
    """Two labels are watched, and three are not."""
    return larm.Classifier(larm.Watch(["sports", "tech"], false_alarms=0.02)).fit(*train).model_


@pytest.fixture(scope="session")
def tagger(train, news):
    """A multi-label model, also in the news folder as tags.larm."""
    model = larm.Classifier().fit(*tagged(train, 2500, seed=0)).model_
    model.save(news / "tags.larm")
    return model


@pytest.fixture(scope="session")
def tags(test):
    return tagged(test, 1500, seed=1)


@pytest.fixture(scope="session")
def grades(test):
    return graded(test, 400, seed=1)


@pytest.fixture(scope="session")
def scorer(train, news):
    """A score model, also in the news folder as grades.larm."""
    # Rows share articles, so those that set the scale come from articles of their own.
    rows, held_out = graded(train.part(slice(400, None)), 1200, 0), train.part(slice(400))
    model = larm.Regressor().fit(*rows, validation=tuple(graded(held_out, 400, 2))).model_
    model.save(news / "grades.larm")
    return model


@pytest.fixture(scope="session")
def converted(train, test, tmp_path_factory):
    """fastText's, trained by itself, and calibrated to stop."""
    return larm.load(trained_on(tmp_path_factory.mktemp("fasttext"), train)).calibrate(test.texts)


@pytest.fixture(scope="session", params=["model", "lstm", "watcher", "tagger", "converted"])
def any_model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def classic():
    """It is a Spark Connect server too, which saves starting a second Java."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "20",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = "chromium", "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as b:
        yield b


@pytest.fixture(autouse=True)
def _own_cache_for_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command in this process, which saves a second of imports each time."""

    def run(*arguments, stdin=""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        monkeypatch.setattr(sys, "argv", ["larm", *map(str, arguments)])
        capfd.readouterr()
        _warn_once.cache_clear()
        with warnings.catch_warnings():
            warnings.simplefilter("always", larm.LarmWarning)
            with pytest.raises(SystemExit) as ending:
                main()
        return subprocess.CompletedProcess(arguments, ending.value.code, *capfd.readouterr())

    return run
