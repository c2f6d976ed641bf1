import json

import numpy as np
import pytest
from helpers import assert_refused

import larm
from larm.errors import LarmNotice
from larm.model.sketch import Sketch
from larm.text.texts import as_texts
from larm.text.tokenizer import digests_of, tokenize


def test_calibrate_refuses_the_training_file_and_test_counts_its_rows(cli, news, train, tmp_path):
    done = cli("calibrate", news / "news.larm", news / "train.csv", "-o", tmp_path / "new.larm")
    assert_refused(done, "was trained on", "texts that it has not seen")
    results = json.loads(cli("test", news / "news.larm", news / "train.csv", "--json").stdout)
    assert results["training_rows"] == len(train.texts)
    assert "Tested on training rows" in cli("test", news / "news.larm", news / "train.csv").stdout


def test_training_rows_among_new_ones_are_left_out_and_the_tolerance_is_kept(openings, test):
    model = larm.Classifier(tolerance=0.05).fit(*openings).model_
    with pytest.warns(LarmNotice, match="was trained on"):
        mixed = model.calibrate([text.upper() for text in openings.texts] + test.texts)
    assert mixed.info()["held_out"] == model.calibrate(test.texts).info()["held_out"]
    assert mixed.tolerance == 0.05


def test_a_small_file_knows_a_share_of_its_texts_and_trusts_only_that_share():
    old, new = ([f"{word} {at}" for at in range(5000)] for word in ("old", "new"))
    sketch = Sketch().adding(as_texts(old[:2000])).adding(as_texts(old[2000:])).within(80_000)
    assert sketch.hashes.nbytes == 4000
    assert [sketch.count_among(as_texts(own)) for own in (old, new)] == [5000, 0]
    assert sketch.count_among(as_texts(old + new)) == pytest.approx(5000, rel=0.1)
    is_new = sketch.overlap(digests_of(tokenize(as_texts(old + new)))).is_new
    assert not is_new[:5000].any()
    assert np.mean(is_new[5000:]) == pytest.approx(0.2, abs=0.03)
