"""What a release has stored must open in every later one."""

import json
import pickle
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from helpers import run_python
from sklearn.base import clone

import larm
from larm.readers import READERS

RELEASED = Path(__file__).parents[1] / "released"
CLASSIFIERS = sorted(p for p in RELEASED.glob("format-*/*.larm") if "scores" not in p.stem)


def assert_same(verdict, expected):
    for name, value in expected.items():
        assert asdict(verdict)[name] == pytest.approx(value, abs=1e-4)


def assert_same_stream(path, verdict, expected):
    if path == RELEASED / "format-2-2/watch.larm":  # Its threshold rose there, and no longer does.
        assert verdict.words_read < expected["words_read"]
        expected = {name: expected[name] for name in ("label", "reason")}
    assert_same(verdict, expected)


def at_the_stop(model, texts):
    """The releases recorded the probabilities where reading stopped, as an explanation has them."""
    verdicts = model.classify(texts)
    return [
        replace(verdict, probabilities=model.explain(text).verdict.probabilities)
        for verdict, text in zip(verdicts, texts, strict=True)
    ]


def test_every_reader_is_kept_in_a_released_format():
    kept = {path.stem for path in CLASSIFIERS}
    assert kept == {*READERS, "label-sets", "sparse-characters", "recall"}


@pytest.mark.parametrize("path", CLASSIFIERS, ids=lambda path: path.name)
def test_a_released_model_and_stream_give_their_verdicts(path):
    model, expected = larm.load(path), json.loads(path.with_suffix(".json").read_text())
    assert expected["info"].items() <= model.info().items()
    for verdict, stored in zip(
        at_the_stop(model, expected["texts"]), expected["verdicts"], strict=True
    ):
        assert_same(verdict, stored)
    stream = model.resume(path.with_suffix(".stream").read_bytes())
    stream.feed(bytes.fromhex(expected["rest_of_stream"]))
    assert_same_stream(path, stream.close(), expected["stream_verdict"])


def test_a_released_stream_stops_early_where_it_did():
    path = RELEASED / "format-3-2/evidence.larm"
    expected = json.loads(path.with_suffix(".json").read_text())["early_stream"]
    stream = larm.load(path).resume(path.with_suffix(".early-stream").read_bytes())
    assert expected["verdict"]["reason"] == "sure"
    assert_same(stream.feed(expected["rest"]), expected["verdict"])


@pytest.mark.parametrize("path", sorted(RELEASED.glob("format-*/scores*.larm")), ids=str)
def test_a_released_score_model_gives_its_scores(path):
    model, expected = larm.load(path), json.loads(path.with_suffix(".json").read_text())
    assert expected["info"].items() <= model.info().items()
    assert model.scores(expected["texts"]) == pytest.approx(expected["scores"], abs=1e-4)


def test_a_released_regressor_gives_its_scores():
    expected = json.loads((RELEASED / "format-3-2/scores.json").read_text())
    regressor = pickle.loads((RELEASED / "pickles-0.3.0/scores-regressor.pickle").read_bytes())
    assert regressor.predict(expected["texts"]) == pytest.approx(expected["scores"], abs=1e-4)


@pytest.mark.filterwarnings("ignore::larm.LarmWarning")  # It says that the teacher is another.
def test_a_released_cascade_goes_on_without_paying_again(tmp_path):
    expected = json.loads((RELEASED / "cascade-1.json").read_text())
    folder, asked = shutil.copytree(RELEASED / "cascade-1", tmp_path / "state"), []
    classes = expected["info"]["classes"]
    cascade = larm.Cascade(asked.extend, classes, folder, agreement=0.9, if_changed="reuse")
    info = cascade.info()
    assert info.pop("agreement") == pytest.approx(expected["info"].pop("agreement"))
    assert expected["info"].items() <= info.items()
    assert cascade.classify(expected["texts"]).labels.tolist() == expected["labels"]
    assert asked == []
    assert larm.load(folder / "model.larm").classes.tolist() == classes


def test_a_released_model_abstains_where_it_did():
    path = RELEASED / "format-2-2/evidence.larm"
    expected = json.loads(path.with_suffix(".json").read_text())
    verdicts = larm.load(path).classify(
        expected["texts"], expected["info"]["tolerance"], precision=0.9
    )
    for verdict, stored in zip(verdicts, expected["verdicts_at_precision_0.9"], strict=True):
        assert_same(verdict, stored)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("pickles-*/*.json")), ids=str)
def test_released_pickles_give_their_verdicts(path):
    def unpickled(kind):
        return pickle.loads(path.with_name(f"{path.stem}-{kind}.pickle").read_bytes())

    expected, classifier = json.loads(path.read_text()), unpickled("classifier")
    for model in unpickled("model"), classifier.model_:
        verdicts = at_the_stop(model, expected["texts"])
        for verdict, stored in zip(verdicts, expected["verdicts"], strict=True):
            assert_same(verdict, stored)
    labels = [verdict["label"] for verdict in expected["verdicts"]]
    assert classifier.predict(expected["texts"]).tolist() == labels
    for settings in unpickled("settings"), clone(classifier).reader:
        assert expected["settings"].items() <= settings.get_params().items()
    stream = unpickled("stream")
    stream.feed(expected["rest_of_stream"])
    assert_same(stream.close(), expected["stream_verdict"])


def test_a_released_pickle_opens_in_a_process_that_has_imported_nothing():
    path = RELEASED / "pickles-0.1.0/watch-settings.pickle"
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')))"
    assert run_python(code, path) == "Watch(labels='outage', false_alarms=0.05)"


@pytest.mark.parametrize("path", CLASSIFIERS, ids=lambda path: path.name)
def test_a_released_model_that_is_saved_again_still_resumes_its_stream(path, tmp_path):
    larm.load(path).save(tmp_path / "again.larm")
    expected = json.loads(path.with_suffix(".json").read_text())
    stream = larm.load(tmp_path / "again.larm").resume(path.with_suffix(".stream").read_bytes())
    stream.feed(bytes.fromhex(expected["rest_of_stream"]))
    assert_same_stream(path, stream.close(), expected["stream_verdict"])
