import json

import fasttext
import numpy as np
import pytest
from fasttext_models import lines, trained
from helpers import assert_refused, write_csv
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tiny_transformers import tiny_bert

import larm


@pytest.fixture(scope="module")
def essays():
    """A text's quality is its share of good words. Better texts are longer, too."""
    rng = np.random.default_rng(0)
    quality = rng.uniform(0.1, 0.9, 500)
    lengths = (60 * np.exp(2 * quality + rng.normal(0, 0.4, 500))).astype(int)
    words = (
        np.where(rng.random(n) < q, "good", "bad") for q, n in zip(quality, lengths, strict=True)
    )
    return [*map(" ".join, words)], quality


def sound(texts):
    return np.array([t.count("good") / max(t.count("good") + t.count("bad"), 1) for t in texts])


def word_count(texts):
    return np.array([len(text.split()) for text in texts])


def is_long(texts):
    return (word_count(texts) > 200) * 1


def noisy(seed):
    rng = np.random.default_rng(seed)
    return lambda texts: sound(texts) + rng.normal(0, 0.15, len(texts))


def about(texts, model, scores=None, **options):
    return larm.audit_scores(texts, model, scores, **options).to_dict()["model"]


@pytest.mark.parametrize(
    ("model", "finding"),
    [
        (word_count, "relies"),
        (lambda texts: -word_count(texts), "relies"),
        (is_long, "relies"),
        (lambda texts: 1 - 1e-7 / word_count(texts), "relies"),  # as a sure classifier's
        (lambda texts: sound(texts) + 0.15 * np.log2(word_count(texts)), "relies"),
        (lambda texts: sound(texts) + 0.05 * np.log2(word_count(texts)), "suspected"),
        (sound, "none"),
        (lambda texts: [f"Score: {score:.3f}" for score in sound(texts)], "none"),
        (
            lambda texts: sound(texts) - [t[:99] in t[99:] for t in texts],
            "none",
        ),  # dislikes repeats
        *((noisy(seed), "none") for seed in range(5)),
        (lambda texts: [1.0] * len(texts), "unknown"),
    ],
)
def test_reliance_is_told_from_a_mere_correlation_without_labels(essays, model, finding):
    assert about(essays[0], model)["finding"] == finding


def test_it_reports_the_correlation_the_top_tenth_and_the_true_lean(essays, tmp_path):
    (texts, quality), lengths = essays, word_count(essays[0])
    audit = larm.audit_scores(texts, word_count, quality, by=np.arange(500) % 2)
    data, found = audit.to_dict().values()
    assert data["correlation"]["value"] == pytest.approx(spearmanr(quality, lengths).statistic)
    assert [own["finding"] for own in (data, *data["groups"])] == ["predictive"] * 3
    assert found["top_tenth_words"] == pytest.approx(np.sort(lengths)[-50:].sum() / lengths.sum())
    assert found["lean"]["value"] == pytest.approx(1 - data["correlation"]["value"])
    assert (found["leans_further"], about(texts, sound, quality)["leans_further"]) == (True, False)
    audit.save(tmp_path / "audit.html")
    assert "word_count" in (tmp_path / "audit.html").read_text("utf-8")
    assert larm.audit_scores(texts, sound, max_calls=500).to_dict()["data"] is None


def test_it_says_which_way_a_score_moves(essays):
    longer, shorter = (about(essays[0], lambda t, s=s: s * word_count(t)) for s in (1, -1))
    assert "points of 100 above the text itself" in longer["summary"]
    assert "points of 100 below the text itself" in shorter["summary"]


def test_every_make_of_model_gives_its_own_score(model, test, tmp_path):
    def assert_alike(texts, scorer, keep, function):
        found = (
            about(texts, scorer, keep=keep, max_calls=500),
            about(texts, function, max_calls=500),
        )
        medians, expected = ([band["median"] for band in own["bands"]] for own in found)
        assert (len(medians) > 1, medians) == (True, pytest.approx(expected, rel=0.01, abs=1e-4))

    texts = [text[: 100 + 5 * at] for at, text in enumerate(test.texts[:60])]
    assert_alike(texts, model, "tech", lambda batch: model.scores(batch, "tech"))
    tfidf = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, test.labels[:60])
    assert_alike(texts, tfidf, tfidf.classes_[:2], lambda t: tfidf.predict_proba(t)[:, :2].sum(1))
    path = str(trained(tmp_path / "model.bin"))
    own, converted = fasttext.load_model(path), larm.load(path)
    texts, keep = [line.partition(" ")[2] for line in lines(3, 20, seed=1)], own.get_labels()[:2]
    assert_alike(texts, own, keep, lambda batch: converted.scores(batch, keep))


def test_a_hugging_face_folder_is_a_scorer(cli, tmp_path):
    folder = tiny_bert(tmp_path / "model", ["quality"])
    data = write_csv(tmp_path / "a.csv", text=["good bad " * at + "one" for at in range(1, 25)])
    done = cli("audit", data, "--model", folder, "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["model"]
    assert (found["kind"], found["rows"], found["errors"]) == ("scorer", 24, 0)


def test_the_command_needs_no_labels(cli, essays, news, tmp_path):
    texts, quality = essays
    crawl = write_csv(tmp_path / "crawl.csv", text=texts, source=["a", "b"] * 250)
    rated = write_csv(tmp_path / "rated.csv", text=texts, quality=quality)
    done = cli("audit", crawl, "--model", f"{__file__}:word_count", "--fail-on", "relies")
    assert (done.returncode, "The scorer relies on length" in done.stdout) == (1, True)
    done = cli("audit", rated, "--model", f"{__file__}:sound", "--score", "quality", "--json")
    assert json.loads(done.stdout) == larm.audit_scores(texts, sound, quality).to_dict()
    kept = "audit", news / "test.csv", "--model", news / "news.larm", "--max-calls", 500, "--keep"
    assert "Does the scorer" in cli(*kept, "tech").stdout
    assert_refused(cli(*kept, "teck"), "the nearest are ['tech'")
    numbered = write_csv(tmp_path / "n.csv", text=texts, grade=is_long(texts))
    assert (
        "Does the model"
        in cli("audit", numbered, "--model", f"{__file__}:is_long", "--max-calls", 500).stdout
    )
    assert_refused(cli("audit", crawl, "--keep", "a"), "give --model")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (None, {}, "nothing to audit"),
        (lambda texts: ["good"] * len(texts), {}, "a number for each.* but it gave 'good'"),
        (lambda texts: [{"a": 0.5, "b": 0.5}] * len(texts), {"keep": "c"}, "has no label 'c'"),
        (sound, {"scores": [1, "x"]}, "the score at position 1"),
        (sound, {"by": [1, 2]}, "give those too"),
    ],
)
def test_misuse_says_what_to_do(model, options, message):
    with pytest.raises(ValueError, match=message):
        larm.audit_scores(["a", "b"], model, **options)
