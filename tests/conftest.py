import bbc
import pytest
from helpers import Rows
from hypothesis import settings

import larm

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
