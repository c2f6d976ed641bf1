import json

import numpy as np
import pytest
from helpers import assert_refused, write_csv
from scipy.stats import pearsonr, spearmanr

import larm
from larm.model.criterion import Criterion


def test_scores_are_on_the_labels_scale(scorer, grades, news):
    scores = larm.load(news / "grades.larm").scores(grades.texts)
    assert np.array_equal(scores, [scorer.scores([text])[0] for text in grades.texts])
    assert scores.mean() == pytest.approx(np.mean(grades.labels), abs=0.5)
    assert np.polyfit(scores, grades.labels, 1)[0] == pytest.approx(1, abs=0.15)
    assert np.mean(scores >= 2.5) == pytest.approx(np.mean(np.array(grades.labels) > 2), abs=0.06)
    assert scorer.scores([""])[0] == pytest.approx(2.5, abs=0.2)


def test_larm_test_gives_the_measures_beside_the_mean_and_length(
    cli, scorer, grades, news, tmp_path
):
    data = write_csv(tmp_path / "rows.csv", text=grades.texts, score=grades.labels)
    results = json.loads(cli("test", news / "grades.larm", data, "--json").stdout)
    scores, true = scorer.scores(grades.texts), np.array(grades.labels)
    assert [results[name] for name in ("spearman", "pearson", "mae", "rmse")] == pytest.approx(
        [
            spearmanr(scores, true).statistic,
            pearsonr(scores, true).statistic,
            np.abs(scores - true).mean(),
            np.sqrt(np.mean((scores - true) ** 2)),
        ]
    )
    assert (results["mean"]["spearman"], results["mean"]["rmse"]) == (
        None,
        pytest.approx(true.std()),
    )
    assert results["rmse"] < results["length"]["rmse"] <= results["mean"]["rmse"]
    shown = cli("test", news / "grades.larm", data, "--report", tmp_path / "report.html").stdout
    assert "length alone" in shown
    assert "Predicted against true" in (tmp_path / "report.html").read_text()


def test_the_words_effects_add_up_to_the_score(cli, scorer, news):
    text = "The striker scored twice as shares fell"
    explanation, score = scorer.explain(text), scorer.scores([text])[0]
    start = scorer.explain("Another text").to_dict()["score_before"]
    assert explanation.score == pytest.approx(score)
    assert scorer.explain("").to_dict()["score_before"] == pytest.approx(scorer.scores([""])[0])
    assert start + sum(word.effect for word in explanation.words) == pytest.approx(score)
    effects = {word.text: word.effect for word in explanation.words}
    assert effects["striker"] > 0 > effects["shares"]
    assert "Raised by: " in cli("explain", news / "grades.larm", text).stdout
    shown = json.loads(cli("explain", news / "grades.larm", text, "--json").stdout)
    assert (shown["score"], shown["score_before"]) == pytest.approx((score, start))


def test_a_words_effect_does_not_depend_on_its_place(scorer, grades):
    words = [*dict.fromkeys(filter(str.isalpha, grades.texts[0].lower().split()))][:12]
    first, last = (  # An unknown word keeps them from making pairs.
        {word.text: word.effect for word in scorer.explain("qzx " + " qzx ".join(own)).words}
        for own in (words, words[::-1])
    )
    assert first == pytest.approx(last, abs=1e-3)
    assert max(map(abs, first.values())) > 0.01


def test_a_classifier_of_numbers_is_tested_as_a_score(cli, grades, tmp_path):
    model = larm.Classifier(tolerance=0).fit(*grades.part(slice(200))).model_
    model.save(path := tmp_path / "m")
    texts, true = grades.part(slice(200, None))
    data = write_csv(tmp_path / "rows.csv", text=texts, stars=true)
    results = json.loads(cli("test", path, data, "--score", "stars", "--json").stdout)
    assert results["spearman"] == pytest.approx(spearmanr(model.scores(texts), true).statistic)
    assert_refused(cli("test", path, data, "--score", "stars", "--precision", "0.9"), "--score")


@pytest.mark.parametrize("cut", [(2.5, None), (None, 1), (1.5, 3.5)])
def test_stopping_protects_a_cut(scorer, grades, cut):
    criterion = Criterion.of(scorer.contents, None, *cut)
    stopping = criterion.stopping(grades.texts[:250], 0.05)
    early, whole = (own.judge(grades.texts[250:]) for own in (stopping, criterion))
    assert 0.1 < whole.is_kept.mean() < 0.9
    assert np.mean(early.is_kept != whole.is_kept) <= 0.06
    assert early.chars_read.sum() < 0.95 * whole.chars_read.sum()


def test_what_makes_no_sense_for_a_score_is_refused(cli, scorer, news):
    for call in (
        lambda: scorer.classify(["a"]),
        lambda: scorer.scores(["a"], keep=5),
        lambda: scorer.stream(),
        lambda: scorer.calibrate(["a"]),
        lambda: scorer.explain("a", 0.01),
    ):
        with pytest.raises(ValueError, match=r"this model takes no .*score"):
            call()
    for flags in ["--precision", 0.9], ["--tolerance", 0.01], ["--top-k", 2], ["--probabilities"]:
        assert_refused(cli("predict", news / "grades.larm", *flags, stdin="a\n"), "takes no")
