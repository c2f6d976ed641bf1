import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import Rows, assert_refused, write_csv
from scipy.stats import spearmanr, zscore
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV

import larm
from larm.labels.strays import are_usual
from larm.text.cropping import head

WORDS = larm.Evidence(characters=False)
PAIR = ["good fine nice", "bad poor awful"]


@pytest.fixture(scope="module")
def rows(ratings):
    return ratings


@pytest.fixture(scope="module")
def new(new_ratings):
    return new_ratings


@pytest.fixture(scope="module")
def regressor(rows):
    return larm.Regressor().fit(*rows)


def test_scores_are_on_the_labels_scale(regressor, new):
    scores = regressor.predict(new.texts)
    assert regressor.score(*new) > 0.65
    assert scores.mean() == pytest.approx(np.mean(new.labels), abs=0.35)
    assert regressor.model_.info()["scale"] == [0, 5]


def test_a_cut_keeps_about_as_many_texts_as_deserve_it(regressor, new):
    texts, true = new
    for cut in 0.5, 2.5, 3.5:
        kept = np.mean(regressor.predict(texts) >= cut)
        assert kept == pytest.approx(np.mean(np.array(true) >= cut), abs=0.1)


def test_the_units_do_not_matter(regressor, rows, new):
    moved = larm.Regressor().fit(rows.texts, 1e9 + 1e6 * np.array(rows.labels))
    np.testing.assert_allclose(
        (moved.predict(new.texts) - 1e9) / 1e6, regressor.predict(new.texts), atol=0.01
    )


@pytest.mark.parametrize(("stray", "step"), [(-9, 10), (-999, 4), (99, 20), (2024, 10_000)])
def test_scores_off_the_scale_are_skipped(rows, new, stray, step):
    dirty, texts = np.array(rows.labels, float), np.array(rows.texts, object)
    dirty[::step] = stray
    clean = texts[dirty != stray], dirty[dirty != stray]
    expected = larm.Regressor(WORDS).fit(*clean)
    with pytest.warns(larm.LarmWarning, match=f"off the others' scale: {stray} "):
        found = larm.Regressor(WORDS).fit(texts, dirty)
    assert np.array_equal(found.predict(new.texts), expected.predict(new.texts))
    with pytest.warns(larm.LarmWarning, match="off the others' scale"):
        assert found.score(texts, dirty) == expected.score(*clean)


def test_a_minus_one_that_may_be_a_grade_is_not_dropped(regressor, rows):
    marked, texts = np.array(rows.labels, float), np.array(rows.texts, object)
    marked[::10] = -1
    with pytest.raises(ValueError, match="scores are -1, and no other is negative"):
        larm.Regressor(WORDS).fit(texts, marked)
    assert larm.Regressor(WORDS).fit(texts, marked + 1).model_.info()["scale"] == [0, 6]
    with pytest.warns(larm.LarmWarning, match="off the others' scale: -1 "):  # Its scale is known.
        found = regressor.score(texts, marked)
    assert found == regressor.score(texts[marked >= 0], marked[marked >= 0])


@pytest.mark.parametrize(
    "scores",
    [
        [-1, 0, 1, 2] * 50,
        [*range(-2, 8)] * 20,
        [*range(100)],
        [0, 1, 2] * 100 + [5],
        [0] * 300 + [1, 7],
        [0, 1, 10, 100, 1000] * 40,
    ],
)
def test_these_scores_are_all_on_the_scale(scores):
    assert are_usual(np.array(scores, float)).all()


def test_a_long_tail_does_not_drown_the_order(rows, new):
    votes = np.exp(2 * (rows.labels + np.random.default_rng(0).normal(size=len(rows.labels))))
    scores = larm.Regressor(WORDS).fit(rows.texts, votes).predict(new.texts)
    assert spearmanr(scores, new.labels).statistic > 0.9


def test_repeating_a_text_does_not_move_its_score(regressor, new):
    texts = [*new.texts, *(" ".join(text.split()[3:9]) for text in new.texts), "of the", "the"]
    repeated = regressor.predict([" ".join([text] * 4) for text in texts])
    assert np.array_equal(repeated, regressor.predict(texts))


def test_texts_of_one_length_teach_no_drift_with_length(train):
    texts = [head(text, 60) for text in train.texts]
    scores = zscore([sum(len(word) > 8 for word in text.split()) for text in texts])
    regressor, new = larm.Regressor().fit(texts[400:], scores[400:]), texts[:400]
    joined = [*map(" ".join, zip(new[::2], new[1::2], strict=True))]
    assert regressor.predict(joined).mean() == pytest.approx(regressor.predict(new).mean(), abs=0.3)


def test_a_text_without_a_known_word_gets_the_mean(regressor, rows):
    assert regressor.predict([""])[0] == pytest.approx(np.mean(rows.labels), abs=1e-3)


def test_random_scores_get_no_credit(rows):
    noise = np.random.default_rng(0).random(300)
    held_out = (
        larm.Regressor(WORDS).fit(rows.texts[:300] * 2, [*noise] * 2).model_.info()["held_out"]
    )
    assert held_out["rows"] == 300
    assert held_out["spearman"] < 0.12


def test_ignore_length_leaves_the_content(rows, new, train):
    def padded(rows, seed):
        """Each passage more adds to the score."""
        rng = np.random.default_rng(seed)
        more = rng.integers(8, size=len(rows.texts))
        filler = [" ".join(text.split()[100:112]) for text in train.texts]
        texts = [
            " ".join([t, *rng.choice(filler, n)]) for t, n in zip(rows.texts, more, strict=True)
        ]
        return Rows(texts, rows.labels + more), more

    (given, _), ((texts, _), lengths) = padded(rows, 2), padded(new, 3)
    plain, controlled = (
        larm.Regressor(WORDS, ignore_length=own).fit(*given) for own in (False, True)
    )
    assert spearmanr(plain.predict(texts), lengths)[0] > 0.6
    assert abs(spearmanr(controlled.predict(texts), lengths)[0]) < 0.15
    assert spearmanr(controlled.predict(texts), new.labels)[0] > 0.5
    assert controlled.model_.info()["ignore_length"]


def test_it_is_a_scikit_learn_estimator(regressor, rows, new, tmp_path):
    assert is_regressor(regressor)
    grid = {"reader__max_size": ["15kB", None]}
    search = GridSearchCV(clone(regressor), grid, cv=2).fit(*rows.part(slice(300)))
    assert search.best_params_ == {"reader__max_size": None}
    regressor.save(tmp_path / "model")
    scores = regressor.predict(new.texts)
    assert np.array_equal(larm.load(tmp_path / "model").scores(new.texts), scores)
    assert np.array_equal(pickle.loads(pickle.dumps(regressor)).predict(new.texts), scores)


def test_the_file_fits_max_size(rows, tmp_path):
    larm.Regressor(larm.Evidence(max_size=50_000)).fit(*rows).save(tmp_path / "model")
    assert 30_000 < (tmp_path / "model").stat().st_size <= 50_000


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pa.array])
def test_two_rows_are_enough(column):
    high, low = larm.Regressor().fit(PAIR, column([5, 1])).predict(PAIR)
    assert high > 4 > 2 > low


def test_weights_settle_a_conflict(rows, new):
    texts, scores = rows.part(slice(300))
    both = texts * 2, scores + [5 - score for score in scores]
    for weights, sign in ([9, 1], 1), ([1, 9], -1):
        regressor = larm.Regressor(WORDS).fit(*both, np.repeat(weights, 300))
        assert sign * spearmanr(regressor.predict(new.texts), new.labels)[0] > 0.7


def test_validation_rows_set_the_scale_and_give_the_figures(rows, new):
    higher = Rows(new.texts, [score + 2 for score in new.labels])
    regressor = larm.Regressor(WORDS).fit(*rows, validation=higher)
    errors = regressor.predict(new.texts) - higher.labels
    assert abs(errors.mean()) < 0.01
    assert regressor.model_.info()["held_out"]["mae"] == pytest.approx(
        np.abs(errors).mean(), abs=0.01
    )


def test_vectors_carry_a_score_to_unseen_words(tmp_path):
    values = np.random.default_rng(0).uniform(-1, 1, 300)
    lines = [f"w{at} {value} {(1 - value**2) ** 0.5}" for at, value in enumerate(values)]
    (vectors := tmp_path / "vectors.txt").write_text("\n".join(lines))
    texts = [f"w{at}" for at in range(300)]
    regressor = larm.Regressor(WORDS, vectors=vectors).fit(texts[:250], values[:250])
    assert regressor.score(texts[250:], values[250:]) > 0.8


def test_a_teachers_rare_top_score_is_learnt_from(rows, new, tmp_path):
    answers = dict(zip(rows.texts, map(str, rows.labels), strict=True))
    answers[rows.texts[0]], answers[rows.texts[1]] = "Score: 6", "I cannot say."

    def teacher(texts):
        return [answers[text] for text in texts]

    with pytest.warns(larm.LarmWarning):
        regressor = larm.Regressor(WORDS, teacher=teacher, answers=tmp_path / "a").fit(rows.texts)
    facts = regressor.model_.info()
    assert facts["scale"] == [0, 6]
    counts = [
        facts["unlabelled"][name] for name in ("calls", "taught", "failures", "unknown_labels")
    ]
    assert counts == [800, 799, 1, 0]
    assert regressor.score(*new) > 0.6


def test_rows_without_a_score_are_skipped_and_counted():
    with pytest.warns(larm.LarmWarning, match="Skipped 2 rows without a score"):
        regressor = larm.Regressor().fit([*PAIR, "a", "b"], [5, 1, None, np.nan])
    assert regressor.model_.info()["rows"] == 2


@pytest.mark.parametrize(
    ("settings", "scores", "more", "message"),
    [
        ({}, [1, "good"], {}, "position 1 is 'good'"),
        ({}, [1, np.inf], {}, "position 1 is inf"),
        ({}, [[1], [2]], {}, "position 0"),
        ({}, [3, 3], {}, "only one score, 3"),
        ({}, [1, 2, 3], {}, "2 texts but 3 scores"),
        ({}, None, {}, "scores must be a list"),
        ({}, [1, 2], {"unlabelled": ["more"]}, "a teacher that is a function"),
        ({}, [1, 2], {"validation": (["a"], [1])}, "validation: the texts need different scores"),
        ({"teacher": "all-MiniLM-L6-v2"}, [1, 2], {}, "must be a function"),
        ({"reader": "lstm"}, [1, 2], {}, "LSTM reader gives no scores"),
    ],
)
def test_bad_input_is_told_its_cause(settings, scores, more, message):
    with pytest.raises(ValueError, match=message):
        larm.Regressor(**settings).fit(PAIR, scores, **more)


def test_the_command_reads_decimal_commas(cli, regressor, rows, new, tmp_path):
    frame = pd.DataFrame({"body": rows.texts, "rating": np.array(rows.labels) / 2})
    frame.to_csv(data := tmp_path / "data.csv", sep=";", decimal=",", index=False)
    done = cli("train", data, "--score", "rating", "-o", tmp_path / "m")
    assert "Spearman" in done.stdout
    scores = larm.load(tmp_path / "m").scores(new.texts)
    np.testing.assert_allclose(2 * scores, regressor.predict(new.texts), atol=1e-3)
    assert json.loads(cli("test", tmp_path / "m", data, "--json").stdout)["spearman"] > 0.9


def test_the_command_refuses_what_is_no_score(cli, rows, tmp_path):
    data = write_csv(tmp_path / "data.csv", text=rows.texts[:3], rating=[1, "high", 3])
    command = "train", data, "-o", tmp_path / "m", "--score", "rating"
    assert_refused(cli(*command), "line 3", "'high'")
    for flag, value in ("--label", "x"), ("--tolerance", 0.1), ("--recall", "a=0.9"):
        assert_refused(cli(*command, flag, value), f"{flag} does not go with --score")


def test_fractions_are_refused_as_labels(cli, rows, tmp_path):
    fractions = np.random.default_rng(0).integers(40, size=800) / 8
    data = write_csv(tmp_path / "data.csv", text=rows.texts, label=fractions)
    assert_refused(cli("train", data, "-o", tmp_path / "m"), "--score")
    with pytest.raises(ValueError, match=r"larm\.Regressor"):
        larm.Classifier().fit(rows.texts, fractions)
