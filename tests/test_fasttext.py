import json
import os
import pickle
import random
import struct

import fasttext
import numpy as np
import pyarrow as pa
import pytest
from fasttext_models import WORDS, lines, trained
from helpers import assert_refused, run_python
from hypothesis import example, given, settings
from hypothesis import strategies as st

import larm
import larm.fasttext

PAIRS, SPELT = {"wordNgrams": 2}, {"minn": 2, "maxn": 4}
KINDS = {
    "words": {},
    "two classes": {"classes": 2, "dim": 100, **PAIRS},
    "triples, unfolded": {"classes": 30, "wordNgrams": 3, "minn": 1, "maxn": 3},
    "tree": {"classes": 20, "loss": "hs", **SPELT},
    "tree, folded": {"classes": 5, "loss": "hs", **PAIRS},
    "one against all": {"classes": 4, "loss": "ova", **PAIRS, **SPELT},
    "negative sampling": {"classes": 12, "loss": "ns", "dim": 21},
    "other prefix": {"label": "#", **PAIRS},
    "pruned": {**PAIRS, **SPELT, "quantise": {"cutoff": 300, "qnorm": True, "dsub": 3}},
    "quantised output": {"classes": 300, **PAIRS, "quantise": {"qout": True, "qnorm": True}},
}
ODD = ["</s>", "__label__c0", "__label__x", "#c1", "__label_", "unknown", "x" * 300, "\x85", "\x1c"]
PIECES = st.sampled_from([*WORDS, *ODD]) | st.text(st.characters(codec="utf-8"), max_size=6)
GAPS = st.sampled_from([" ", " ", " ", "", "\t", "\r\n", "\v\f", "\0", "\n", "   "])
TEXTS = st.lists(st.tuples(PIECES, GAPS).map("".join), max_size=90).map("".join)
SAMPLES = [line.partition(" ")[2] for line in lines(3, 700, seed=1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    for kind, options in KINDS.items():
        trained(folder / kind, **options)
    old = bytearray((folder / "tree").read_bytes())
    old[4:8] = struct.pack("<i", 11)
    (folder / "version 11").write_bytes(old)
    return folder


@pytest.fixture(scope="module", params=[*KINDS, "version 11"])
def pair(request, folder):
    path = folder / request.param
    return fasttext.load_model(str(path)), larm.fasttext.load_model(path), larm.load(path)


@settings(max_examples=40)
@given(TEXTS)
@example("")
@example("0i З")  # Their hashes are alike in the high bits.
def test_it_reports_what_fasttext_reports(pair, text):
    theirs, ours, _ = pair
    expected = dict(zip(*theirs.predict(text.replace("\n", " "), k=-1), strict=True))
    found = dict(zip(*ours.predict(text, k=-1), strict=True))
    # A logit on an edge of the sigmoid's table may round to either step.
    step = 0.008 if theirs.f.getArgs().loss.name in ("ova", "ns") else 1e-4
    for label in expected | found:
        assert found.get(label, 0) == pytest.approx(expected.get(label, 0), abs=step)
    assert all(expected.get(label, found.get(label)) < 3e-5 for label in expected.keys() ^ found)
    best = ours.predict(text)[0][0]
    assert expected[best] >= max(expected.values()) - step


def test_a_word_may_end_anywhere_on_the_tape_of_characters(pair):
    theirs, ours, _ = pair
    rng = random.Random(0)
    sizes = [*range(244, 262), *range(504, 516)]
    texts = ["".join(rng.choices("catё猫🐈", k=size)) + f" w{size} cat cat" for size in sizes]
    expected, found = (np.array(model.predict(texts)[1]) for model in (theirs, ours))
    assert np.median(abs(found - expected)) < 1e-5
    if theirs.f.getArgs().loss.name not in ("ova", "ns"):
        assert found == pytest.approx(expected, abs=2e-5)


@settings(max_examples=15)
@given(TEXTS, st.integers(1, 9))
def test_batches_arrow_and_resumed_streams_agree(pair, text, size):
    model = pair[2]
    expected, stream, content = model.classify([text])[0], model.stream(), text.encode()
    for start in range(0, len(content), size):
        stream.feed(content[start : start + size])
        stream = model.resume(stream.to_bytes()) if start % 7 == 0 else stream
    assert stream.close() == expected
    for texts in ["cat", text, text], pa.array(["cat", text, text]):
        assert model.classify(texts)[2] == expected


def test_the_drop_in_has_fasttexts_types(pair):
    def shape(value):
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape
        return type(value), [*map(shape, value)] if isinstance(value, list | tuple) else None

    theirs, ours, _ = pair
    assert ours.labels == ours.get_labels() == theirs.labels
    assert np.array_equal(ours.get_labels(True)[1], theirs.get_labels(True)[1])
    for texts in SAMPLES[0], SAMPLES[:3], []:
        for options in {}, {"k": 2}, {"k": -1, "threshold": 0.2}, {"threshold": 1.1}:
            assert shape(ours.predict(texts, **options)) == shape(theirs.predict(texts, **options))


@pytest.mark.parametrize("k", [1, 2, 5, -1])
def test_ties_fall_as_in_fasttext(tmp_path, k):
    path = trained(tmp_path / "tied.bin", classes=30, loss="ova", epoch=2, lr=0.05)
    theirs, ours = (
        own.load_model(str(path)).predict(SAMPLES, k) for own in (fasttext, larm.fasttext)
    )
    assert (
        sum(len(set(row)) < 30 for row in fasttext.load_model(str(path)).predict(SAMPLES, -1)[1])
        > 300
    )
    # A logit on an edge of the table may round to either step.
    assert np.mean([a == b for a, b in zip(theirs[0], ours[0], strict=True)]) > 0.98


def test_the_inner_model_and_module_work_as_fasttexts_do(pair, folder, monkeypatch):
    theirs, ours, _ = pair
    for text in "cat w1", "cat w1\n", "cat\nw2 w2", "":
        expected, found = (own.f.predict(text, 1, 0.0, "strict") for own in (theirs, ours))
        assert [share for share, _ in found] == pytest.approx([s for s, _ in expected], abs=0.008)
    lines = ["cat w1\n", "w2\n"]
    expected, found = (own.f.multilinePredict(lines, 1, 0.0, "strict") for own in (theirs, ours))
    assert np.array(found[1]) == pytest.approx(np.array(expected[1]), abs=0.008)
    assert found[0] == ours.predict(lines)[0]
    monkeypatch.setattr(larm.fasttext.FastText, "eprint", lambda *_: None)
    assert larm.fasttext.FastText.load_model(folder / "words").labels


def test_one_against_all_gives_every_likely_label_as_loaded(tmp_path, cli):
    sets = [("a",), ("b",), ("c",), ("a", "b"), ("b", "c")] * 60
    texts = [" ".join(f"{label}1 {label}2" for label in own) for own in sets]
    rows = (
        "".join(f"__label__{y} " for y in own) + f"{x}\n"
        for x, own in zip(texts, sets, strict=True)
    )
    (data := tmp_path / "rows.txt").write_text("".join(rows))
    options = {"loss": "ova", "dim": 8, "epoch": 30, "lr": 0.5, "thread": 12, "verbose": 0}
    fasttext.train_supervised(str(data), **options).save_model(str(path := tmp_path / "ova.bin"))
    verdicts = larm.load(path).classify([*texts, "unknown"])
    assert [tuple(sorted(own)) for own in verdicts.label_sets[:-1]] == sets
    assert len(verdicts[-1].labels) >= 1
    assert json.loads(cli("test", path, data, "--json").stdout)["accuracy"] == 1


def test_word_ngrams_below_one_are_refused(folder, tmp_path):
    content = bytearray((folder / "words").read_bytes())
    content[28:32] = struct.pack("<i", 0)
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(larm.ModelFileError, match="wordNgrams"):
        larm.load(tmp_path / "model")


@pytest.mark.parametrize("kind", ["words", "tree"])
def test_test_gives_fasttexts_figures(folder, kind):
    data = folder / "test.txt"
    data.write_text("\n".join([*lines(25, 200, seed=2), "no label", "__label__c0 __label__c1 a\n"]))
    theirs, ours = fasttext.load_model(str(folder / kind)), larm.fasttext.load_model(folder / kind)
    for options in {}, {"k": 2, "threshold": 0.1}:
        assert ours.test(data, **options) == pytest.approx(theirs.test(str(data), **options))


def test_the_drop_in_opens_larm_files_and_names_what_it_lacks(news, model):
    ours = pickle.loads(pickle.dumps(larm.fasttext.load_model(news / "news.larm")))
    labels, probabilities = ours.predict("a late goal\nwon the match", k=-1)
    verdict = model.classify(["a late goal\nwon the match"])[0]
    assert labels[0] == "__label__sports"
    assert probabilities.tolist() == sorted(verdict.probabilities, reverse=True)
    with pytest.raises(NotImplementedError, match=r"larm\.Classifier"):
        larm.fasttext.train_supervised("train.txt")
    with pytest.raises(AttributeError, match="larm convert"):
        ours.quantize()
    with pytest.raises(ValueError, match="cannot be opened"):
        larm.fasttext.load_model(news / "absent.bin")


def test_convert_folds_the_output_layer_in(folder, cli, tmp_path):
    source = trained(tmp_path / "wide.bin", classes=2, dim=100, bucket=20_000, **PAIRS)
    target = tmp_path / "wide.larm"
    assert cli("convert", source, "-o", target).returncode == 0
    assert source.stat().st_size > 30 * target.stat().st_size
    assert list(larm.load(target).classify(SAMPLES)) == list(larm.load(source).classify(SAMPLES))
    assert cli("predict", folder / "pruned", "-", stdin="猫 狗 鱼 w2\n").stdout.count("c2") == 1


def test_a_model_survives_saving_and_pickling(pair, tmp_path):
    model = pair[2]
    model.save(tmp_path / "model.larm")
    for copy in larm.load(tmp_path / "model.larm"), pickle.loads(pickle.dumps(model)):
        assert list(copy.classify(SAMPLES[:20])) == list(model.classify(SAMPLES[:20]))


def test_it_stops_early_once_it_is_calibrated(folder):
    model, texts = larm.load(folder / "two classes"), [text * 3 for text in SAMPLES]
    with pytest.warns(larm.LarmWarning, match="larm calibrate"):
        whole = model.classify(texts[500:], tolerance=0.05)
    calibrated = model.calibrate(texts[:500], tolerance=0.05)
    stopped = calibrated.classify(texts[500:])
    assert np.mean(stopped.labels != whole.labels) <= 0.05
    assert stopped.words_read.sum() < 0.4 * whole.words_read.sum()
    explanation = calibrated.explain(texts[500])
    read = texts[500].split(" ")[: stopped[0].words_read]
    assert [word.text for word in explanation.words] == read
    assert explanation.words[-1].probabilities == pytest.approx(explanation.verdict.probabilities)


def test_word_vectors_are_refused(folder, cli, tmp_path):
    options = {"dim": 4, "bucket": 100, "epoch": 1, "thread": 12, "verbose": 0}
    vectors = fasttext.train_unsupervised(str(folder / "words.txt"), **options)
    vectors.save_model(str(tmp_path / "vectors.bin"))
    assert_refused(cli("info", tmp_path / "vectors.bin"), "word vectors, not a classifier")


@pytest.mark.parametrize("kind", ["tree", "pruned", "one against all"])
def test_a_damaged_file_is_refused_or_harmless(folder, kind, tmp_path):
    content, rng, path = (folder / kind).read_bytes(), random.Random(0), tmp_path / "damaged"
    for size in [*range(4, 130, 9), *rng.sample(range(len(content)), 20)]:
        path.write_bytes(content[:size])
        with pytest.raises(larm.ModelFileError, match="truncated"):
            larm.load(path)
    extremes = [struct.pack("<i", value) for value in (-1, 0, 1, 70, 2**31 - 1, -(2**31))]
    places = [(at, value) for at in range(4, 92, 4) for value in extremes]
    places += [(rng.randrange(min(len(content), 5000)), rng.randbytes(4)) for _ in range(150)]
    refused = 0
    for at, value in places:
        path.write_bytes(content[:at] + value + content[at + 4 :])
        try:
            assert np.isfinite(larm.load(path).classify(SAMPLES[:5]).probabilities).all()
        except larm.ModelFileError:
            refused += 1
    assert 40 < refused < len(places)


def test_larm_never_imports_fasttext(folder):
    code = "import sys, larm.fasttext as f; f.load_model(sys.argv[1]).predict('a'); "
    assert run_python(code + "print('fasttext' in sys.modules)", folder / "words") == "False"


DATATROVE = """
import json, sys
if sys.argv[2] == "larm":
    import larm.fasttext
    sys.modules["fasttext.FastText"] = larm.fasttext

from datatrove.data import Document
from datatrove.pipeline.filters import FastTextClassifierFilter, LanguageFilter

language = LanguageFilter(["c0", "c1"], 0.6)
language.model.MODEL_URL = sys.argv[1]
quality = FastTextClassifierFilter(sys.argv[1], keep_labels=("c1", 0.7))
documents = (Document(text, str(at)) for at, text in enumerate(json.load(sys.stdin)))
kept = {d.id: d.metadata["language_score"] for d in quality.run(language.run(documents))}
print(json.dumps([type(quality.model).__module__, type(language.model.model).__module__, kept]))
"""


def test_datatrove_keeps_the_same_documents(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    # datatrove asks by name for another build of fastText, which would overwrite the one here.
    (tmp_path / "alias-0.dist-info").mkdir()
    (tmp_path / "alias-0.dist-info/METADATA").write_text("Name: fasttext-numpy2-wheel\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    path, texts = folder / "tree, folded", json.dumps(SAMPLES[:200])
    ours, theirs = (json.loads(run_python(DATATROVE, path, by, input=texts)) for by in ("larm", ""))
    assert (ours[:2], theirs[:2]) == (["larm.fasttext"] * 2, ["fasttext.FastText"] * 2)
    assert ours[2] == pytest.approx(theirs[2], abs=1e-4)
    assert 20 < len(ours[2]) < 150
