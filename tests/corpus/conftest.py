import json
import shutil
from pathlib import Path

import pytest
from shards import NAMES, write

from larm.tables import batches, parquet  # noqa: F401 (its batches keep their size, as in a child)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 30_000)


@pytest.fixture(scope="module")
def texts(test):
    return test.texts[:300]


@pytest.fixture(scope="module")
def whole(model, texts):
    return model.classify(texts, 0)


@pytest.fixture(scope="module")
def original(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("corpus")
    for at, name in enumerate(NAMES):
        write(folder / name, [{"id": n, "text": texts[n]} for n in range(at, 300, len(NAMES))])
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture
def raw(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "raw"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(cli, news, out):
    def run(*arguments, to=out, keep="sports", model=news / "news.larm", code=0):
        defaults = ["-o", to, *["--keep", keep] * bool(keep), "--json", "--threads", 2]
        done = cli("filter", model, *defaults, *arguments)
        assert done.returncode == code, done.stderr
        done.summary = json.loads(done.stdout or "null")
        return done

    return run
