import json
import os
import pickle
import stat
from hashlib import sha256

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import larm
from larm import files


@pytest.fixture(scope="module")
def stored(openings, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "model.larm"
    larm.Classifier(larm.Evidence(max_size="30kB")).fit(*openings).save(path)
    return path


def load_bytes(stored, content):
    path = stored.with_name("changed.larm")
    path.write_bytes(content)
    return larm.load(path)


def forge(stored, tensors=None, **changes):
    """A changed file whose checksum is right."""
    with safetensors.safe_open(stored, "numpy") as file:
        settings = json.loads(file.metadata()["larm"]) | changes | {"checksum": "0" * 64}
    arrays = safetensors.numpy.load_file(stored)
    for name, change in (tensors or {}).items():
        arrays[name] = change(arrays[name])
    kept = {name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}
    blank = safetensors.numpy.save(kept, {"larm": json.dumps(settings)})
    return blank.replace(b"0" * 64, sha256(blank).hexdigest().encode(), 1)


def test_a_loaded_model_gives_the_same_verdicts(model, news, test):
    loaded = larm.load(news / "news.larm")
    assert loaded.info() == model.info()
    for tolerance in (None, 0, 0.05):
        assert list(loaded.classify(test.texts, tolerance)) == list(
            model.classify(test.texts, tolerance)
        )


def test_the_same_seed_gives_the_same_file(openings):
    first, again, other = (
        pickle.dumps(larm.Classifier(random_state=seed).fit(*openings).model_) for seed in (1, 1, 2)
    )
    assert first == again != other


@given(st.data())
def test_any_truncation_or_changed_byte_is_refused(stored, data):
    content = bytearray(stored.read_bytes())
    at = data.draw(st.integers(0, 1500) | st.integers(0, len(content) - 1))
    with pytest.raises(larm.ModelFileError):
        load_bytes(stored, content[:at])
    content[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(larm.ModelFileError):
        load_bytes(stored, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"label,text\na,b\n", "is not a larm model"),
        (pickle.dumps({"a": 1}), "is not a larm model"),
        (safetensors.numpy.save({"w": np.zeros(2)}), "a safetensors file, but not a larm model"),
    ],
)
def test_a_foreign_file_is_refused(stored, content, message):
    with pytest.raises(larm.ModelFileError, match=message):
        load_bytes(stored, content)


@pytest.mark.parametrize("change", [{"format": 4}, {"reader": "transformer"}])
def test_a_newer_file_asks_for_an_upgrade(stored, change):
    with pytest.raises(larm.ModelFileError, match="upgrade larm"):
        load_bytes(stored, forge(stored, **change))


@pytest.mark.parametrize(
    "change",
    [
        {"format": "1"},
        {"tolerance": 7},
        {"rows": []},
        {"reader": []},
        {"classes": {"dtype": "object", "values": ["a", "b"]}},
        {"classes": {"dtype": "object", "values": ["a", "a", "b", "c", "d"]}},
        {"classes": {"dtype": "int8", "values": [1, 2, 3, 4, 500]}},
    ],
)
def test_forged_settings_are_refused(stored, change):
    with pytest.raises(larm.ModelFileError, match="is damaged"):
        load_bytes(stored, forge(stored, **change))


@pytest.mark.parametrize(
    "change",
    [
        lambda array: None,
        lambda array: array[:0],
        lambda array: array[..., :-1],
        lambda array: array[None],
        lambda array: np.zeros(array.shape, np.int32),
        np.zeros_like,
        lambda array: np.frombuffer(b"\xff" * array.nbytes, array.dtype).reshape(array.shape),
        lambda array: np.frombuffer(b"\x7b" * array.nbytes, array.dtype).reshape(array.shape),
    ],
)
def test_a_forged_tensor_is_refused_or_harmless(any_model, test, change, tmp_path):
    any_model.save(stored := tmp_path / "own.larm")
    for name in safetensors.numpy.load_file(stored):
        try:
            model = load_bytes(stored, forge(stored, {name: change}))
        except larm.ModelFileError:
            continue
        probabilities = model.classify(test.texts[:20]).probabilities
        assert 0 <= probabilities.min() <= probabilities.max() <= 1, name
        if not model.info()["multi_label"]:
            assert probabilities.sum(axis=1) == pytest.approx(1), name


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    path = tmp_path / "model.larm"
    path.write_bytes(b"old")
    monkeypatch.setattr(files.os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        model.save(path)
    assert [(p, p.read_bytes()) for p in tmp_path.iterdir()] == [(path, b"old")]


def test_a_saved_file_has_ordinary_permissions(model, tmp_path):
    previous = os.umask(0o022)
    try:
        model.save(tmp_path / "model.larm")
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "model.larm").stat().st_mode) == 0o644
