"""`larm serve` on loopback, from a client on the same machine; and a stream in process."""

import asyncio
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import LARM, in_turns, load, parser, print_header, print_row
from websockets.asyncio.client import connect

import larm

STREAMS, CONNECTIONS, REQUESTS, LARGE_BATCH = 500, 16, 10_000, 10_000


class Client:
    """HTTP/1.1 by hand, so that the client takes little of the machine."""

    async def open(self, port: int) -> "Client":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def ask(self, path: str, body: bytes = b"") -> bytes:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        self._writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        answer = await self._reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        return await self._reader.readexactly(int(answer.split(b"content-length: ")[1].split()[0]))


async def streams(port: int, model: larm.Model, texts: list[str]) -> None:
    async def converse(at: int, socket: Any) -> Any:
        for start in range(0, len(texts[at]), 25):
            await socket.send(json.dumps({"text": texts[at][start : start + 25]}))
            await socket.recv()
            if at % 5 == 0:
                return socket.transport.abort()
        await socket.send('{"end": true}')
        return json.loads(await socket.recv())["probabilities"]

    address = f"ws://127.0.0.1:{port}/v1/stream?tolerance=0"
    sockets = [await connect(address, proxy=None) for _ in range(STREAMS)]
    before = json.loads(await (await Client().open(port)).ask("/health"))["streams"]
    answers = await asyncio.gather(*(converse(*pair) for pair in enumerate(sockets)))
    expected = model.classify(texts[:STREAMS], 0).probabilities.tolist()
    right = sum(a == b for a, b in zip(answers, expected, strict=True))
    await asyncio.sleep(0.5)
    after = json.loads(await (await Client().open(port)).ask("/health"))["streams"]
    print_row("streams open at once", before)
    print_row("abandoned; verdicts equal to the local ones", f"{answers.count(None)}; {right}")
    print_row("streams left open", after)


async def requests(port: int, texts: list[str]) -> None:
    bodies = [json.dumps({"texts": [texts[at % len(texts)]]}).encode() for at in range(REQUESTS)]

    async def send(some: list[bytes]) -> None:
        client = await Client().open(port)
        for body in some:
            await client.ask("/v1/classify", body)

    start = time.perf_counter()
    await asyncio.gather(*(send(bodies[at::CONNECTIONS]) for at in range(CONNECTIONS)))
    rate = REQUESTS / (time.perf_counter() - start)
    print_row(
        f"single-text requests a second, {CONNECTIONS} connections", f"{round(rate, -1):,.0f}"
    )


async def health_under_load(port: int, texts: list[str]) -> None:
    body = json.dumps({"texts": [texts[at % len(texts)] for at in range(LARGE_BATCH)]}).encode()
    busy, probe, waits = await Client().open(port), await Client().open(port), []
    batch = asyncio.create_task(busy.ask("/v1/classify", body))
    while not batch.done():
        start = time.perf_counter()
        await probe.ask("/health")
        waits.append(time.perf_counter() - start)
    shown = f"{1e3 * np.max(waits):.0f} ms of {1e3 * sum(waits):.0f} ms"
    print_row(f"longest wait for /health during a batch of {LARGE_BATCH:,}", shown)


def feed(model: larm.Model, words: list[str]) -> None:
    stream = model.stream(tolerance=0)
    for word in words:
        stream.feed(word)


def main() -> None:
    folder = parser(__doc__, has_sets=False).parse_args().data / "ag_news"
    model, texts = larm.Classifier().fit(*load(folder, "train")).model_, load(folder, "test").texts
    words = [f"{word} " for text in texts[:500] for word in text.split()]
    print_header("measure", "result")
    seconds = in_turns([partial(feed, model, words)])[0]
    print_row("feeding a word, in process", f"{1e6 * seconds / len(words):.1f} µs")
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model"))
        command = [*LARM, "serve", str(path), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                line = next(line for line in server.stderr or [] if "serving on" in line)
                port = int(line.rpartition(":")[2])
                asyncio.run(streams(port, model, texts))
                asyncio.run(requests(port, texts))
                asyncio.run(health_under_load(port, texts))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
