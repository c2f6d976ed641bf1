import json
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pytest
from helpers import run_larm

import larm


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


def test_without_a_folder_to_cache_in_it_compiles_and_says_so(news, tmp_path):
    package = shutil.copytree(
        Path(larm.__file__).parent, tmp_path / "larm", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # Unlike permissions, a file in the way stops root too.
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    done = run_larm(
        "predict", news / "news.larm", stdin="goal\n", cwd=tmp_path, env=os.environ | nowhere
    )
    assert json.loads(done.stdout)["label"] == "sports"
    assert done.stderr.count("larm is compiling") == 1
    assert "NUMBA_CACHE_DIR" in done.stderr
