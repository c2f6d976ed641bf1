import copy
import json
import pickle
import subprocess
import tracemalloc
from dataclasses import asdict
from itertools import pairwise

import pytest
from helpers import LARM, run_larm, run_python, words
from hypothesis import given
from hypothesis import strategies as st

import larm

ODD = st.text("a é\u0301中😀.\n\ud83d\ude00", max_size=12)


def pieces(data, whole):
    cuts = data.draw(st.lists(st.integers(0, len(whole)) | st.integers(0, 30), max_size=30))
    return [whole[start:end] for start, end in pairwise([0, *sorted(cuts), len(whole)])]


def in_one_piece(model, text, tolerance=None):
    stream = model.stream(tolerance)
    return stream.feed(text) or stream.close()


def some_text(data, test):
    article = data.draw(st.sampled_from(test.texts[:40]))
    return data.draw(ODD) + article[: data.draw(st.integers(0, 900))] + data.draw(ODD)


@given(st.data())
def test_any_chunking_gives_the_verdict_of_the_whole_text(any_model, test, data):
    text, stream = some_text(data, test), any_model.stream()
    for chunk in pieces(data, text):
        stream.feed(chunk)
        stream.feed(data.draw(st.sampled_from([None, "", b""])))
    assert stream.close() == in_one_piece(any_model, text)


@given(st.data())
def test_bytes_may_be_cut_inside_a_character_or_be_broken(any_model, test, data):
    content = data.draw(st.binary(max_size=4)) + some_text(data, test).encode(errors="replace")
    content += data.draw(st.sampled_from([b"", b"\xe4\xb8"]))
    stream = any_model.stream()
    for chunk in pieces(data, content):
        stream.feed(chunk)
    assert stream.close() == in_one_piece(any_model, content.decode(errors="replace"))


@given(st.data())
def test_saving_and_copying_change_nothing(any_model, test, data):
    text = some_text(data, test)
    as_bytes = data.draw(st.booleans())
    text = text.encode(errors="replace").decode() if as_bytes else text
    stream = any_model.stream()
    for chunk in pieces(data, text.encode() if as_bytes else text):
        stream.feed(chunk)
        before = stream.peek()
        stream = any_model.resume(stream.to_bytes()) if len(chunk) % 4 == 1 else stream.copy()
        assert stream.peek() == before
    assert stream.close() == in_one_piece(any_model, text)


def test_feed_answers_as_soon_as_the_model_is_sure(model, test):
    text, stream = test.texts[0], model.stream()
    expected = in_one_piece(model, text)
    answers = [stream.feed(character) for character in text]
    assert expected.reason == "sure"
    assert answers == [None] * expected.chars_read + [expected] * (len(text) - expected.chars_read)


def test_a_stream_stops_where_a_batch_does_or_on_a_long_text_sooner(model, test):
    texts = [*test.texts[:100], *(text * 10 for text in test.texts[:100])]
    streamed = [in_one_piece(model, text).words_read for text in texts]
    sooner = model.classify(texts).words_read - streamed
    assert sooner.min() == 0 < sooner[100:].mean()
    assert not any(by for by, text in zip(sooner, texts, strict=True) if len(text) < 2000)


def test_peek_tells_how_far_it_has_scored(model):
    stream = model.stream(tolerance=0)
    assert (stream.peek().reason, stream.peek().chars_read) == ("pending", 0)
    for chunk in ("Shares fe", "ll  ", "sha", "rp"):
        stream.feed(chunk)
    so_far = stream.peek()
    assert (so_far.words_read, so_far.chars_read, so_far.reason) == (2, 11, "pending")
    assert so_far.probabilities == model.classify(["Shares fell"])[0].probabilities


def test_a_copy_goes_its_own_way(any_model, test):
    stream = any_model.stream()
    stream.feed("The ")
    for other in stream.copy(), copy.copy(stream), copy.deepcopy(stream):
        other.feed(test.texts[0])
    stream.feed(test.texts[1])
    assert stream.close() == in_one_piece(any_model, "The " + test.texts[1])


def test_a_text_with_thousands_of_features_resumes_and_leaves_no_trace(model, test):
    long, stream = " ".join(test.texts[:30]), model.stream(0)
    stream.feed(long[:50_000])
    stream = pickle.loads(pickle.dumps(stream))
    stream.feed(long[50_000:])
    assert len(set(words(long))) > 2500
    assert [stream.close()] * 20 == list(model.classify([long] * 20, 0))


@pytest.mark.parametrize("chunk", ["x" * 1000, "word after word ", "\u0301" * 100])
def test_memory_is_bounded_on_endless_input(model, chunk):
    stream = model.stream(tolerance=0)
    stream.feed(chunk * 2)
    size = len(stream.to_bytes())
    tracemalloc.start()
    for _ in range(5000):
        stream.feed(chunk)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 5000
    assert len(stream.to_bytes()) == size


def test_a_stream_resumes_in_another_process(model, news, test, tmp_path):
    stream = model.stream(tolerance=0.005)
    stream.feed(test.texts[0][:13])
    (tmp_path / "state").write_bytes(stream.to_bytes())
    code = (
        "import sys, larm; s = larm.load(sys.argv[1]).resume(open(sys.argv[2], 'rb').read());"
        "s.feed(sys.argv[3]); print(s.close())"
    )
    shown = run_python(code, news / "news.larm", tmp_path / "state", test.texts[0][13:])
    assert shown == str(in_one_piece(model, test.texts[0], 0.005))


def test_foreign_state_is_refused(model, watcher, news):
    state = model.stream().to_bytes()
    for owner, content, message in [
        (watcher, state, "from another model"),
        (model, state[:-1], "damaged"),
        (model, b"", "is empty"),
        (model, (news / "news.larm").read_bytes(), "not a larm stream"),
    ]:
        with pytest.raises(larm.ModelFileError, match=message):
            owner.resume(content)


def test_misuse_is_refused(model):
    stream = model.stream()
    with pytest.raises(TypeError, match="a chunk must be a string"):
        stream.feed(["a"])
    assert stream.close() == stream.close() == model.classify([""])[0]
    for closed in stream, model.resume(stream.to_bytes()):
        with pytest.raises(ValueError, match="closed"):
            closed.feed("more")


def test_the_command_answers_before_its_input_ends(model, news, test):
    arguments = [*LARM, "stream", news / "news.larm"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(test.texts[0].encode())
        process.stdin.flush()
        verdict = json.loads(process.stdout.readline())
    assert verdict == json.loads(json.dumps(asdict(in_one_piece(model, test.texts[0]))))
    assert (
        json.loads(run_larm("stream", news / "news.larm", stdin="goal").stdout)["reason"] == "end"
    )


def test_the_command_follows_a_byte_order_mark(cli, news):
    path, text = news / "news.larm", "A late goal for £5"
    assert (
        cli("stream", path, stdin=text.encode("utf-16")).stdout
        == cli("stream", path, stdin=text).stdout
        != ""
    )
