import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import assert_refused
from shards import NAMES, SPORTS, files, ids, read, records, write

import larm
from larm.model.criterion import Criterion

FIRST = '[[step]]\nmodel = "news.larm"\nkeep = ["sports", "tech"]\nmin_score = 0.6\n'


@pytest.fixture(scope="module")
def grades(openings, news):
    """A model whose classes are numbers has a score without --keep."""
    numbers = [{"sports": 5, "tech": 3}.get(label, 0) for label in openings.labels]
    larm.Classifier(tolerance=0).fit(openings.texts, numbers).save(news / "grades.larm")
    return larm.load(news / "grades.larm")


@pytest.fixture(scope="module")
def rater(openings, news):
    numbers = [5.0 if label == "sports" else 0.5 for label in openings.labels]
    larm.Regressor().fit(openings.texts, numbers).save(news / "rater.larm")
    return news / "rater.larm"


@pytest.fixture
def cook(run, news, grades, tmp_path):
    def cook(recipe, *arguments, **options):
        for name in "news.larm", "grades.larm":
            shutil.copy(news / name, tmp_path)
        (tmp_path / "recipe.toml").write_text(recipe, "utf-8-sig")
        return run(*arguments, model=tmp_path / "recipe.toml", keep=None, **options)

    return cook


@pytest.mark.parametrize(("key", "value"), [("top", 0.3), ("max_score", 3.5)])
def test_a_recipe_equals_the_chained_commands(cook, run, news, raw, out, tmp_path, key, value):
    second = f'[[step]]\nmodel = "grades.larm"\n{key} = {value}\nscore_field = "meta.grade"\n'
    summary = cook(f'{FIRST}label_field = "meta.topic"\n{second}', raw).summary
    flags = "--keep", "tech", "--min-score", 0.6, "--label-field", "meta.topic"
    one = run(raw, *flags, to=tmp_path / "one").summary
    flags = f"--{key.replace('_', '-')}", value, "--score-field", "meta.grade"
    options = {"model": news / "grades.larm", "keep": None, "to": tmp_path / "two"}
    two = run(tmp_path / "one", *flags, **options).summary
    assert summary["steps"] == one["steps"] + two["steps"]
    assert 0 < summary["kept"] < one["kept"] < summary["rows"] == 300
    assert records(out) == records(tmp_path / "two")
    assert files(out)[NAMES[0]] == files(tmp_path / "two")[NAMES[0]]
    assert {record["meta"]["topic"] for record in records(out)} <= {"sports", "tech"}


def test_a_step_sees_only_survivors_and_the_rest_name_their_step(cook, raw, out, monkeypatch):
    judged, judge = [], Criterion.judge

    def counting(criterion, texts, **options):
        judged.append(len(texts))
        return judge(criterion, texts, **options)

    monkeypatch.setattr(Criterion, "judge", counting)
    second = '[[step]]\nmodel = "grades.larm"\ntop = 0.5\nscore_field = "grade"\n'
    first, last = cook(FIRST + second, raw, "--rejected", cut := out.with_name("cut")).summary[
        "steps"
    ]
    assert sum(judged) == 300 + first["kept"] + 2  # and one each to compile
    assert (sorted(ids(out) + ids(cut)), list(files(cut))) == ([*range(300)], NAMES)
    early = [record for record in records(cut) if record["rejected_by"] == "score"]
    late = [record for record in records(cut) if record["rejected_by"] == "grade"]
    assert (len(early), len(late)) == (300 - first["kept"], first["kept"] - last["kept"])
    assert all(record["score"] < 0.6 and record["grade"] is None for record in early)
    assert max(record["grade"] for record in late) < min(r["grade"] for r in records(out))


@pytest.mark.parametrize(
    ("second", "phrase"),
    [
        ('model = "news.larm"\nkeep = "tech"', "step 2: the field 'score' would be written twice"),
        ('model = "no.larm"\nscore_field = "b"', "no.larm: No such file"),
        ('model = "grades.larm"\nmin-score = 1\nmin_score = 2', "step 2: min_score is given twice"),
        (f'model = "grades.larm"\ntop = {10**400}', "step 2: top takes a share"),
        ('model = "news.larm"\nscore_field = "b"\nkeep = "Tec"', "step 2, keep: the model has no"),
        ('model = "news.larm"\nscore_field = "b"', "step 2, keep: "),
        ('model = "grades.larm"\nscore_field = "b"\ntext = "x"', "step 2: "),
        (
            'model = "grades.larm"\nmin_scor = 1',
            "step 2: there is no key 'min_scor'; try min_score",
        ),
        ('model = "grades.larm"\ntop = "0.1"', "step 2: top takes a number"),
        ('model = "grades.larm"\ntop = 10', "step 2: top takes a share"),
        ('model = "grades.larm"\nmin_score = 3\nmax_score = 2', "step 2: min_score is above"),
        ('model = "grades.larm"\ntop = 0.1\n[[step]]\nmodel = "x"', "step 2: top can stand only"),
        ("keep = 1", "step 2: model is missing"),
        ("model = grades.larm", "not valid TOML"),
        ("[[steps]]", "and no 'steps'"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cook, raw, out, second, phrase):
    assert_refused(cook(f"{FIRST}[[step]]\n{second}\n", raw, code=2), phrase)
    assert not out.exists()


def test_a_flag_does_not_override_a_recipe_in_silence(cook, raw):
    assert_refused(cook(FIRST, raw, "--top", 0.1, code=2), "top belongs in a [[step]]")


@pytest.mark.parametrize(
    ("flags", "low", "high"),
    [(("--min-score", 2.5), 2.5, 9), (("--min-score", 0.5, "--max-score", 4), 0.5, 4), ((), -9, 9)],
)
def test_a_score_is_cut_on_its_own_scale(run, news, grades, raw, out, texts, flags, low, high):
    run(raw, *flags, model=news / "grades.larm", keep=None)
    expected = {at: s for at, s in enumerate(grades.scores(texts)) if low <= s <= high}
    assert {record["id"]: record["score"] for record in records(out)} == expected


@pytest.mark.parametrize("cut", [("--min-score", 2.5), ("--max-score", 1), ("--top", 0.2)])
def test_a_score_model_stops_early_for_its_cut(run, rater, raw, out, tmp_path, cut):
    options = {"model": rater, "keep": None}
    run(raw, *cut, to=tmp_path / "whole", **options)
    summary = run(raw, *cut, "--tolerance", 0.1, **options).summary
    assert summary["share_read"] < 0.8
    assert len({*ids(out)} ^ {*ids(tmp_path / "whole")}) <= 0.1 * 300 < summary["kept"]
    assert_refused(run(raw, model=rater, to=tmp_path / "no", code=2), "score")


def test_a_nested_field_leaves_a_records_bytes(run, tmp_path, out):
    forms = {
        '"a": {"b": {"x": "}"} ,"c":[{"b":1}]}': '"a": {"b": {"x": "}","s":%s} ,"c":[{"b":1}]}',
        '"z": {"a": 1.10}, "\\u0061": { }': '"z": {"a": 1.10}, "\\u0061": { "b":{"s":%s}}',
        '"a": null': '"a":{"b":{"s":%s}}',
        '"n": "\\"a\\": {"': '"n": "\\"a\\": {","a":{"b":{"s":%s}}',
    }
    (path := tmp_path / "a.jsonl").write_text(
        "".join(f'{{"text": "{SPORTS}", {f}}}\n' for f in forms)
    )
    run(path, "--score-field", "a.b.s")
    score = records(out)[0]["a"]["b"]["s"]
    expected = [f'{{"text": "{SPORTS}", {form % score}}}' for form in forms.values()]
    assert (out / "a.jsonl").read_text().splitlines() == expected
    for taken in "a.b.s", "a.b", "text.score":
        assert_refused(run(out, "--score-field", taken, to=tmp_path / "next", code=2), "already")


def test_a_nested_field_joins_a_parquet_struct(run, tmp_path, out):
    rows = [{"meta": {"url": "a"}, "text": SPORTS}, {"meta": None, "text": SPORTS}]
    run(write(tmp_path / "a.parquet", rows), "--score-field", "meta.q", "--label-field", "topic")
    assert pq.read_schema(out / "a.parquet").names == ["meta", "text", "topic"]
    first, second = read(out / "a.parquet")
    assert second == {"meta": first["meta"] | {"url": None}, "text": SPORTS, "topic": "sports"}
    assert (first["meta"]["url"], first["meta"]["q"] > 0.5) == ("a", True)


def test_quantiles_weigh_shards_by_their_rows(run, tmp_path, texts, monkeypatch):
    monkeypatch.setattr("larm.corpus.filtering._SAMPLED_SCORES", 200)
    write(tmp_path / "raw" / "a.jsonl", [{"text": text[:200]} for text in texts * 5])
    write(tmp_path / "raw" / "b.jsonl", [{"text": SPORTS}] * 100)
    summary = run(tmp_path / "raw", "--min-score", 0).summary
    scores = np.array([record["score"] for record in records(tmp_path / "out")])
    assert np.mean(scores < summary["quantiles"]["0.5"]) == pytest.approx(0.5, abs=0.12)


def test_the_report_shows_documents_as_text_also_after_a_resume(run, tmp_path, texts):
    rows = [{"text": f"<script>\x1b{at}# {text}"} for at, text in enumerate(texts[:60])]
    path, page = write(tmp_path / "a.jsonl.gz", rows), tmp_path / "report.html"
    run(path, "--top", 0.5)
    assert run(path, "--top", 0.5, "--report", page).summary["resumed"] == 1
    content = page.read_text("utf-8")
    assert ("<script" in content, "\x1b" in content, "<img" in content) == (False, False, True)
    lowest = min(records(tmp_path / "out"), key=lambda record: record["score"])
    beside = content.partition("On both sides of the cut")[2]
    assert lowest["text"].partition("\x1b")[2].split()[0] in beside
    assert (beside.count(">kept</td>"), beside.count(">dropped</td>")) == (3, 3)
    assert content.count("&lt;script&gt;") == 7 + 6
