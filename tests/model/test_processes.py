import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_model_survives_new_processes_after_a_prediction(model, test, method):
    expected = list(model.classify(test.texts, threads=2))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert list(pool.apply_async(model.classify, (test.texts, None, 2)).get(120)) == expected


def test_a_model_works_under_joblib(model, test):
    parts = joblib.Parallel(2)(joblib.delayed(model.classify)([text]) for text in test.texts[:2])
    assert [part[0] for part in parts] == list(model.classify(test.texts[:2]))


def test_threads_can_share_a_model_one_text_at_a_time(any_model, test):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: any_model.classify([text])[0], test.texts))
    assert alone == list(any_model.classify(test.texts))
