import json
import socket
import time
from contextlib import ExitStack

import pytest
from helpers import assert_refused
from huggingface_hub import InferenceClient
from serving import serving
from websockets.exceptions import ConnectionClosed, InvalidStatus

KEY = "sesame"


@pytest.fixture(scope="module")
def server(news):
    with serving(news / "news.larm") as running:
        yield running


@pytest.fixture(scope="module")
def strict(news):
    limits = "--max-body", 1000, "--max-batch", 2, "--max-streams", 2, "--max-idle", 1.5
    with serving(news / "news.larm", *limits, key=KEY) as running:
        yield running


def as_json(verdict):
    return json.loads(json.dumps(vars(verdict)))


def say(stream, **message):
    stream.send(json.dumps(message))
    return json.loads(stream.recv())


def refusal(server, *query, **options):
    with pytest.raises(InvalidStatus) as refused, server.stream(*query, **options):
        pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["error"]


def wait_for_no_streams(server):
    deadline = time.monotonic() + 20
    while server.ask("/health")[1]["streams"]:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_classify_gives_the_local_verdicts(server, model, test):
    for texts, tolerance in ([*test.texts[:20], "", "\ud800"], None), (["goal"], 0), ([], None):
        expected = {"verdicts": [*map(as_json, model.classify(texts, tolerance))]}
        assert server.ask("/v1/classify", {"texts": texts, "tolerance": tolerance}) == (
            200,
            expected,
        )


def test_hugging_faces_client_works(strict, model):
    client = InferenceClient(f"http://{strict.address}", token=KEY)
    best, second = client.text_classification("The striker scored", top_k=2)
    verdict = model.classify(["The striker scored"])[0]
    assert (best.label, best.score) == ("sports", verdict.confidence)
    assert second.score == sorted(verdict.probabilities)[-2]


def test_openapi_describes_the_bodies(server):
    paths = server.ask("/openapi.json")[1]["paths"]
    body = paths["/v1/classify"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["required"] == ["texts"]
    assert "$defs" not in json.dumps(paths)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/classify", b"", 400, "not valid JSON"),
        ("/v1/classify", b'{"texts": ["\xff"]}', 400, "not UTF-8"),
        ("/v1/classify", b"[" * 100_000, 400, "not valid JSON"),
        ("/v1/classify", ["a"], 422, "object with 'texts'"),
        ("/v1/classify", {"text": "a"}, 422, "texts: Field required"),
        ("/v1/classify", {"texts": "a"}, 422, "valid list"),
        ("/v1/classify", {"texts": ["a", None]}, 422, "texts.1"),
        ("/v1/classify", {"texts": [], "\ud800": 1}, 422, ""),
        ("/v1/classify", {"texts": ["a"], "tolerance": 7}, 422, "tolerance must be a share"),
        ("/v1/classify", b'{"texts": ["a"], "tolerance": NaN}', 422, "tolerance"),
        ("/v1/classify", {"texts": ["a"], "tolerance": 10**400}, 422, "tolerance"),
        ("/v1/explain", {"text": "a " * 20_000, "tolerance": 0}, 413, "too many to explain"),
        ("/", {"inputs": 5}, 422, "inputs"),
        ("/", {"inputs": "a", "parameters": {"top_k": 0}}, 422, "top_k"),
        ("/v1/classify", None, 405, "Method"),
        ("/absent", None, 404, "Not Found"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_malformed_request_is_told_its_cause(server, path, body, status, cause):
    answer = server.ask(path, body)
    assert answer[0] == status
    assert cause in answer[1]["error"]


def test_a_stream_answers_each_message_and_closes_on_its_verdict(server, model, test):
    text = "😀" + test.texts[0]
    with server.stream() as stream:
        stream.send(text.encode()[:2])
        assert json.loads(stream.recv())["reason"] == "pending"
        stream.send(text.encode()[2:4])
        stream.recv()
        assert say(stream, text=text[1:]) == as_json(model.classify([text])[0])
        with pytest.raises(ConnectionClosed, match="1000"):
            stream.recv()


def test_streams_are_neither_mixed_nor_leaked(server, model, test):
    texts = [text[:200] for text in test.texts[:40]]
    with ExitStack() as stack:
        streams = [stack.enter_context(server.stream("?tolerance=0")) for _ in texts]
        for start in range(0, 200, 50):
            for stream, text in zip(streams, texts, strict=True):
                say(stream, text=text[start : start + 50])
        assert server.ask("/health")[1] == {"status": "ok", "streams": 40}
        for abandoned in streams[30:]:
            abandoned.socket.shutdown(socket.SHUT_RDWR)
        verdicts = [say(stream, end=True) for stream in streams[:30]]
        wait_for_no_streams(server)
    assert verdicts == [*map(as_json, model.classify(texts[:30], 0))]


def test_a_stream_is_told_what_was_wrong(server):
    with server.stream() as stream:
        assert "chunk" in say(stream, chunk="a")["error"]
    assert refusal(server, "?tolerance=high") == (422, "tolerance must be a number")


def test_other_sites_are_kept_out(server):
    assert refusal(server, origin="https://other.example")[0] == 403
    assert server.ask("/v1/classify", {"texts": []}, Origin="null")[0] == 403
    assert (
        server.ask("/v1/model", Host="rebound.example", Origin="http://rebound.example")[0] == 403
    )
    with server.stream(origin=f"http://{server.address}") as stream:
        assert say(stream, end=True)["reason"] == "no_evidence"


def test_the_key_guards_every_route_that_uses_the_model(strict):
    routes = {"/v1/classify": {"texts": []}, "/v1/explain": {"text": ""}, "/": {"inputs": ""}}
    for path, body in (routes | {"/v1/model": None}).items():
        assert (
            strict.ask(path, body)[0] == strict.ask(path, body, Authorization="Bearer é")[0] == 401
        )
        assert strict.ask(path, body, Authorization=f"Bearer {KEY}")[0] == 200
    assert refusal(strict)[0] == 401
    assert strict.ask("/health")[0] == 200


def test_the_limits_hold(strict):
    key = {"Authorization": f"Bearer {KEY}"}
    assert strict.ask("/v1/classify", {"texts": ["a"] * 3}, **key)[0] == 413
    assert strict.ask("/v1/classify", {"texts": ["a" * 1000]}, **key)[0] == 413
    assert strict.ask("/v1/classify", iter([b" " * 600] * 2), **key)[0] == 413
    with (
        strict.stream(additional_headers=key) as idle,
        strict.stream(additional_headers=key) as large,
        strict.connection() as silent,
        strict.connection() as slow,
    ):
        assert refusal(strict, additional_headers=key)[0] == 429
        silent.connect()
        slow.request("POST", "/v1/classify", b"{", key | {"Content-Length": "9"})
        with pytest.raises(ConnectionClosed, match="1009"):
            say(large, text="a" * 1000)
        assert "idle for 1.5 seconds" in idle.recv()
        assert slow.getresponse().status == 408
        assert silent.sock.recv(1) == b""
    wait_for_no_streams(strict)


def test_sigterm_lets_a_request_in_flight_finish(news):
    body = json.dumps({"texts": ["The striker scored"]}).encode()
    with serving(news / "news.larm") as server, server.connection() as connection:
        connection.request("POST", "/v1/classify", body[:5], {"Content-Length": str(len(body))})
        server.ask("/health")
        server.process.terminate()
        time.sleep(0.5)
        connection.send(body[5:])
        assert json.load(connection.getresponse())["verdicts"][0]["label"] == "sports"
        assert server.process.wait() == 0


def test_a_public_address_needs_a_key_or_a_flag(cli, news, server, monkeypatch):
    monkeypatch.delenv("LARM_API_KEY", raising=False)
    assert_refused(
        cli("serve", news / "news.larm", "--host", "0.0.0.0"), "LARM_API_KEY", "--no-auth"
    )
    taken = server.address.partition(":")[2]
    assert_refused(cli("serve", news / "news.larm", "--port", taken), "check --host and --port")
