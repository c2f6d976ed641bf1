"""The server with many classes, few descriptors, stalled clients and several workers."""

import json
import os
import re
import signal
import socket
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from serving import serving, wait_until
from websockets.exceptions import InvalidStatus

import larm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these look into /proc")
CLASSES = 400
LARGE = json.dumps({"texts": ["w7"] * 10_000})  # Its reply has 4 million probabilities.


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    path, labels = tmp_path_factory.mktemp("wide") / "model", [*range(CLASSES)] * 3
    texts = [f"w{label} v{label} x{at % 7}" for at, label in enumerate(labels)]
    larm.Classifier(tolerance=0).fit(texts, labels).model_.save(path)
    return path


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def descriptors(server):
    return len([*Path(f"/proc/{server.process.pid}/fd").iterdir()])


def test_large_replies_come_whole_in_bounded_memory(wide):
    with serving(wide) as server, server.connection() as connection:
        before, expected = peak_megabytes(server), larm.load(wide).classify(["w7"])[0]
        connection.request("POST", "/v1/classify", LARGE)
        reply = connection.getresponse()
        start = reply.read(100_000)
        assert server.ask("/health")[0] == 200
        assert server.metrics()[("larm_words_read_total",)] < 5000  # It writes as it is read.
        content = start + reply.read()
        first = json.JSONDecoder().raw_decode(start.decode(), len('{"verdicts":['))[0]
        assert first["probabilities"] == list(expected.probabilities)
        assert content.count(b'"label":7,') == 10_000
        assert content.endswith(b"]}]}")
        words = server.ask("/v1/explain", {"text": "w7 " * 2000})[1]["words"]
        assert [len(word["probabilities"]) for word in words] == [CLASSES] * 2000
        scores = server.ask("/", {"inputs": ["w7"] * 500})[1]
        assert [(len(row), row[0]["label"]) for row in scores] == [(CLASSES, "7")] * 500
        assert peak_megabytes(server) - before < 50 < len(content) / 1e6


def never_read(server, stack):
    """A request and a stream whose replies pile up."""
    stack.enter_context(server.connection()).request("POST", "/v1/classify", LARGE)
    stream = stack.enter_context(server.stream(max_queue=1, close_timeout=0))
    for _ in range(3000):
        stream.send(b"w7 ")


def test_clients_that_never_read_are_dropped_but_a_slow_one_is_not(wide):
    with serving(wide, "--max-idle", 1) as server, ExitStack() as stack:
        before = descriptors(server)
        never_read(server, stack)
        with server.connection() as slow:
            slow.connect()  # A large buffer would hide its first reads from the server.
            slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 100_000)
            slow.request("POST", "/v1/classify", json.dumps({"texts": ["w7"] * 1500}))
            reply = slow.getresponse()
            for _ in range(25):
                reply.read(100_000)
                time.sleep(0.1)
            assert reply.read().endswith(b"]}]}")
        wait_until(lambda: descriptors(server) == before)


def test_stalled_clients_do_not_hold_up_the_exit(wide):
    with serving(wide) as server, ExitStack() as stack:
        never_read(server, stack)
        stack.enter_context(server.connection()).request("POST", "/", "{", {"Content-Length": "9"})
        server.ask("/health")
        server.process.terminate()
        assert server.process.wait(20) == 0


def test_a_connection_stays_open_as_long_as_max_idle_says_and_a_hangup_is_quiet(news):
    as_usual = "env", "--default-signal=HUP"  # also under nohup
    with serving(news / "news.larm", through=as_usual) as server, server.connection() as connection:
        for pause in 0, 5.5:  # Uvicorn's own limit is 5 seconds.
            time.sleep(pause)
            connection.request("GET", "/health")
            assert json.load(connection.getresponse())["status"] == "ok"
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(20) == 0


def test_with_few_descriptors_streams_and_idlers_leave_room_for_requests(news):
    limited = "sh", "-c", 'ulimit -n 128 && exec "$@"', "sh"
    with serving(news / "news.larm", through=limited) as server, ExitStack() as stack:
        assert "room for 48 streams" in server.process.stderr.readline()
        streams = [stack.enter_context(server.stream()) for _ in range(48)]
        with pytest.raises(InvalidStatus, match="429"), server.stream():
            pass
        for _ in range(100):
            stack.enter_context(server.connection()).connect()
        assert server.ask("/health")[1] == {"status": "ok", "streams": 48}
        streams[0].send('{"text": "goal", "end": true}')
        assert json.loads(streams[0].recv())["label"] == "sports"


def children(server):
    pid = server.process.pid
    found = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(p) for p in found if "spawn_main" in Path(f"/proc/{p}/cmdline").read_text()]


def is_paused(pid):
    """SIGSTOP takes effect later, and until then the worker may accept a request."""
    return all("T (stopped)" in p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/status"))


def test_workers_share_their_counts_and_are_replaced(news):
    low = "sh", "-c", 'ulimit -Sn 128 && exec "$@"', "sh"
    with serving(news / "news.larm", "--workers", 2, through=low) as server:
        workers = children(server)
        for worker in workers:  # While one is paused, the other must answer.
            assert not re.search(r"open files\s+128 ", Path(f"/proc/{worker}/limits").read_text())
            os.kill(worker, signal.SIGSTOP)
            try:
                wait_until(partial(is_paused, worker))
                assert server.ask("/v1/classify", {"texts": ["goal"]})[0] == 200
            finally:
                os.kill(worker, signal.SIGCONT)
        os.kill(workers[0], signal.SIGKILL)
        assert "starting another" in server.process.stderr.readline()
        assert server.metrics()["larm_labels_total", "sports"] == 2
        wait_until(lambda: len(children(server)) == 2)
        workers = children(server)  # The new one is still starting when the server is stopped.
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)
