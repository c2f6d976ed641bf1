"""The real `openai` client, against a loopback server that limits the rate and fails at times."""

import asyncio
import json
import threading
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError

import openai
import pytest

from larm.outside import caller
from larm.outside.answer_file import digest
from larm.outside.asker import Asker
from larm.outside.failures import is_busy, retry_after

TEXTS = [f"{'goal' if at % 2 else 'bank'} {at}" for at in range(60)]
PAUSE = 0.15


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text, server = request["messages"][-1]["content"], self.server
        with server.lock:
            server.arrivals.append(time.monotonic())
            status = server.status(len(server.arrivals), text)
            server.statuses.append(status)
            server.paid.update([text] * (status == 200))
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(0.005)
        with server.lock:
            server.open -= 1
        said = "<think>Business?</think>Label: " + ("sports" if "goal" in text else "business")
        choice = {"index": 0, "message": {"role": "assistant", "content": said}}
        body = json.dumps({"choices": [choice]} if status == 200 else {"error": "no"}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", str(PAUSE))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.lock, own.arrivals, own.statuses, own.paid = threading.Lock(), [], [], Counter()
        own.open = own.most_open = 0
        own.status = lambda count, text: 429 if count % 25 == 0 else 500 if count % 11 == 0 else 200
        url = f"http://127.0.0.1:{own.server_port}/v1"
        own.options = {"base_url": url, "api_key": "none", "max_retries": 0}
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


@pytest.fixture
def teacher(server):
    with openai.OpenAI(**server.options) as client:
        yield lambda texts: [
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
            .choices[0]
            .message.content
            for text in texts
        ]


def taught(teacher, path, **options):
    """The texts that have the right answer."""
    asker = Asker(teacher, path, ["business", "sports"], **options)
    asker.ask([text for text in TEXTS if digest(text) not in asker.file.answers])
    labels = [asker.class_of(asker.file.answers[digest(text)]) for text in TEXTS]
    return [text for at, text in enumerate(TEXTS) if labels[at] == ("business", "sports")[at % 2]]


def test_rate_limits_and_errors_lose_nothing_and_retry_after_is_honoured(server, teacher, tmp_path):
    assert taught(teacher, tmp_path / "a") == TEXTS
    assert server.paid == Counter(TEXTS)
    limited = [at for at, status in enumerate(server.statuses) if status == 429]
    assert min(server.arrivals[at + 1] - server.arrivals[at] for at in limited) >= PAUSE
    assert server.most_open == 1


def test_calls_run_side_by_side_up_to_the_concurrency(server, teacher, tmp_path):
    together = threading.Barrier(4, timeout=60)

    def meeting(texts):
        if texts[0] in TEXTS[:4]:
            together.wait()
        return teacher(texts)

    assert taught(meeting, tmp_path / "a", concurrency=4) == TEXTS
    assert server.paid == Counter(TEXTS)
    assert server.most_open <= 4


def test_an_async_teacher_works_inside_a_running_loop_and_again_outside(server, tmp_path):
    client = openai.AsyncOpenAI(**server.options)

    async def one(text):
        messages = [{"role": "user", "content": text}]
        reply = await client.chat.completions.create(model="m", messages=messages)
        return reply.choices[0].message.content

    async def teacher(texts):
        return await asyncio.gather(*map(one, texts))

    async def notebook():
        return taught(teacher, tmp_path / "a", concurrency=3)

    async def close(texts):
        return [await client.close()]

    assert asyncio.run(notebook()) == TEXTS
    assert server.most_open <= 3
    assert taught(teacher, tmp_path / "b") == TEXTS
    assert server.paid == Counter(TEXTS * 2)
    caller.Caller(close, "").call([""], lambda *_: None)


@pytest.mark.parametrize(("status", "concurrency"), [(429, 4), (503, None), (500, 4)])
def test_an_outage_is_an_error_and_the_next_run_pays_only_for_the_rest(
    server, teacher, tmp_path, monkeypatch, status, concurrency
):
    monkeypatch.setattr(caller, "PATIENCE", 0.2)
    server.status = lambda count, text: 200 if count <= 20 else status
    with pytest.raises(ValueError, match=f"asked no more.*{status}.* 20 answers are kept"):
        taught(teacher, tmp_path / "a", concurrency=concurrency)
    server.status = lambda count, text: 200
    assert taught(teacher, tmp_path / "a") == TEXTS
    assert server.paid == Counter(TEXTS)


def test_a_text_that_the_service_rejects_is_sent_once(server, teacher, tmp_path):
    server.status = lambda count, text: 400 if text == TEXTS[30] else 200
    assert taught(teacher, tmp_path / "a") == TEXTS[:30] + TEXTS[31:]
    assert len(server.arrivals) == len(TEXTS)


def test_other_clients_errors_are_understood(tmp_path):
    headers = {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}
    with HTTPError("", 429, "", headers, None) as error:
        assert retry_after(error) == pytest.approx(7200, abs=100)

        def teacher(texts):
            raise RuntimeError("wrapped") from error

        with pytest.raises(ValueError, match=r"a pause of 1[12]. minutes"):
            taught(teacher, tmp_path / "a")
    assert is_busy(RuntimeError("Rate limit reached"))
    assert not is_busy(RuntimeError("the size of tensor a (503) must match"))
