import json
import socket
import time
from contextlib import ExitStack

import pytest
from helpers import assert_refused
from huggingface_hub import InferenceClient
from serving import serving, wait_until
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
    return json.loads(json.dumps({k: v for k, v in vars(verdict).items() if k != "labels"}))


def say(stream, **message):
    stream.send(json.dumps(message))
    return json.loads(stream.recv())


def refusal(server, *query, **options):
    with pytest.raises(InvalidStatus) as refused, server.stream(*query, **options):
        pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["error"]


def wait_for_no_streams(server):
    wait_until(lambda: server.ask("/health")[1]["streams"] == 0)


def test_classify_gives_the_local_verdicts(server, model, test):
    for texts, tolerance in ([*test.texts[:20], "", "\ud800"], None), (test.texts, 0.01), ([], 0):
        expected = {"verdicts": [*map(as_json, model.classify(texts, tolerance or 0))]}
        assert server.ask("/v1/classify", {"texts": texts, "tolerance": tolerance}) == (
            200,
            expected,
        )


def test_top_k_shortens_every_route(server, model, test):
    text = test.texts[0][:60]
    labels, probabilities = (array[0].tolist() for array in model.classify([text]).top(2))
    short = as_json(model.classify([text])[0])
    short |= {"top_labels": labels, "top_probabilities": probabilities}
    del short["probabilities"]
    assert server.ask("/v1/classify", {"texts": [text], "top_k": 2})[1] == {"verdicts": [short]}
    with server.stream("?top_k=2") as stream:
        assert say(stream, text=text, end=True) == short
    explained = server.ask("/v1/explain", {"text": text, "top_k": 2})[1]
    assert explained["verdict"] == short
    last = zip(explained["classes"], explained["words"][-1]["probabilities"], strict=True)
    assert dict(last) == pytest.approx(dict(zip(labels, probabilities, strict=True)))
    for path, body in ("/v1/classify", {"texts": [text]}), ("/v1/explain", {"text": text}):
        assert server.ask(path, body | {"top_k": 10**30})[0] == 200


@pytest.mark.parametrize("options", [{}, {"precision": 0.9}, {"tolerance": 0.05}])
def test_an_explanation_reads_as_classifying_does(server, test, options):
    [verdict] = server.ask("/v1/classify", {"texts": test.texts[:1]} | options)[1]["verdicts"]
    assert server.ask("/v1/explain", {"text": test.texts[0]} | options)[1]["verdict"] == verdict
    assert verdict["reason"] == ("sure" if "tolerance" in options else "end")


def test_an_explanation_is_the_local_one_and_is_cut_when_long(server, model):
    for text in "The striker scored", "":
        local = json.loads(json.dumps(model.explain(text, 0).to_dict()))
        local["verdict"].pop("labels", None)
        assert server.ask("/v1/explain", {"text": text}) == (200, local)
    assert server.ask("/v1/explain", {"text": "goal \ud800"})[0] == 200
    long = server.ask("/v1/explain", {"text": "goal " * 5000, "tolerance": 0})[1]
    assert (long["verdict"]["words_read"], len(long["words"])) == (5000, 4000)
    assert long["chars_explained"] == 19_999


def test_a_doubtful_text_is_unsure_and_counted(server):
    texts = ["the", "The striker scored twice in the cup final, said the coach after the match"]
    before = server.metrics()
    unsure, sure = server.ask("/v1/classify", {"texts": texts, "precision": 0.99})[1]["verdicts"]
    assert (unsure["label"], unsure["reason"], sure["label"]) == (None, "unsure", "sports")
    server.ask("/absent")
    added = server.metrics() - before
    assert added["larm_verdicts_total", "unsure"] == added["larm_labels_total", "sports"] == 1
    assert added[("larm_words_read_total",)] == unsure["words_read"] + sure["words_read"]
    assert added["larm_requests_total", "/v1/classify", "200"] == 1
    assert added["larm_requests_total", "(other)", "404"] == 1
    assert added["larm_request_seconds_count", "/v1/classify"] == 1
    scores = server.ask("/", {"inputs": texts, "parameters": {"precision": 0.99}})[1]
    assert [*map(len, scores)] == [0, 5]


def test_a_tolerance_that_reads_whole_texts_is_told(server):
    with server.stream("?tolerance=1e-5") as stream:
        replies = [
            say(stream, text="goal"),
            server.ask("/v1/classify", {"texts": ["goal"], "tolerance": 1e-5})[1],
            server.ask("/v1/explain", {"text": "goal", "tolerance": 1e-5})[1],
        ]
    assert all("reading whole texts" in reply["warning"] for reply in replies)


def test_a_precision_that_answers_nothing_is_told(server):
    reply = server.ask("/v1/classify", {"texts": ["goal"], "precision": 0.999})[1]
    assert "every text is unsure" in reply["warning"]


def test_hugging_faces_route_takes_a_tolerance(server, test):
    text = test.texts[0]
    scores = [
        server.ask("/", {"inputs": text, "parameters": {"tolerance": tolerance}})[1][0][0]["score"]
        for tolerance in (0, 0.1)
    ]
    [whole] = server.ask("/v1/classify", {"texts": [text], "tolerance": 0})[1]["verdicts"]
    assert whole["confidence"] == scores[0] != scores[1]


@pytest.mark.parametrize("path", ["/health", "/", "/v1/model", "/metrics"])
def test_head_works_where_get_does(server, path):
    with server.connection() as connection:
        connection.request("HEAD", path)
        assert connection.getresponse().status == 200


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
        ("/v1/classify", {"texts": [], "precision": 7}, 422, "precision"),
        ("/v1/classify", {"texts": ["a"] * 9000, "tolerance": 7}, 422, "tolerance"),
        ("/v1/classify", {"texts": [], "top_k": 0}, 422, "top_k"),
        ("/v1/explain", {"text": "a", "top_k": 1.5}, 422, "top_k"),
        ("/v1/explain", {"text": "a", "precision": 9}, 422, "precision"),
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
        assert say(stream, text=text[1:]) == as_json(model.stream().feed(text))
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
    assert refusal(server, "?top_k=0") == (422, "top_k must be a whole number, at least 1")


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
    assert refusal(strict)[0] == strict.ask("/metrics")[0] == 401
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
