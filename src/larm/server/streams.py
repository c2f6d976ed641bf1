"""A WebSocket is one text, and gets a verdict in answer to each message."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fastapi import HTTPException, WebSocket, WebSocketDisconnect

from larm.errors import InputError
from larm.model.model import Model
from larm.model.request import Request
from larm.model.rows import RowMaker
from larm.model.stream import Stream
from larm.server.guard import Guard
from larm.server.limits import Limits, is_quick
from larm.server.messages import StreamMessage, parse, refusal
from larm.server.metrics import Metrics
from larm.server.replies import Replies, to_json, warning_of

_DONE, _REFUSED = 1000, 1008  # close codes

# From a client's message to the reply, and whether that is the last.
Take = Callable[[str | bytes], tuple[bytes, bool]]


class Streams:
    def __init__(
        self, model: Model, guard: Guard, limits: Limits, replies: Replies, metrics: Metrics
    ) -> None:
        self._model, self._guard, self._limits = model, guard, limits
        self._replies, self._metrics = replies, metrics
        self.open = 0

    async def serve(self, socket: WebSocket) -> None:
        # Uvicorn reports a client that has gone as any of these.
        with suppress(WebSocketDisconnect, OSError, RuntimeError):
            try:
                take = self._admit(socket)
            except HTTPException as error:
                await socket.send_denial_response(refusal(error))
                return
            self.open += 1
            try:
                with self._metrics.streams.track_inprogress():
                    await socket.accept()
                    code = await self._converse(socket, take)
            finally:
                self.open -= 1
            await socket.close(code)

    def _admit(self, socket: WebSocket) -> Take:
        self._guard.check(socket.headers)
        if self.open >= self._limits.streams:
            raise HTTPException(429, f"{self.open:,} streams are open, the limit: try again later")
        if unknown := set(socket.query_params) - {"tolerance", "top_k"}:
            message = f"there is no parameter {min(unknown)!r:.40}, only tolerance and top_k"
            raise HTTPException(422, message)
        given, top_k = socket.query_params.get("tolerance"), socket.query_params.get("top_k")
        if top_k is not None and not re.fullmatch("[1-9][0-9]{0,17}", top_k):
            raise HTTPException(422, "top_k must be a whole number, at least 1")
        try:
            request = Request(self._model.contents, None if given is None else float(given))
            stream = Stream(request.contents, request.rule)
        except ValueError as error:
            cause = str(error) if isinstance(error, InputError) else "tolerance must be a number"
            raise HTTPException(422, cause) from None
        maker = self._replies.row_maker(None, None, None if top_k is None else int(top_k))
        return partial(self._take, stream, maker, warning_of(request))

    def _take(
        self, stream: Stream, maker: RowMaker, warning: dict[str, str], content: str | bytes
    ) -> tuple[bytes, bool]:
        if isinstance(content, bytes):
            verdict = stream.feed(content) or stream.peek()
        else:
            message = parse(StreamMessage, content)
            stream.feed(message.text)
            verdict = stream.close() if message.end else stream.peek()
        if is_last := verdict.reason != "pending":
            self._metrics.count([verdict.reason], [verdict.labels], verdict.words_read)
        return to_json(maker.row_of(verdict) | warning), is_last

    async def _converse(self, socket: WebSocket, take: Take) -> int:
        try:
            while True:
                async with asyncio.timeout(self._limits.idle_seconds):
                    event = await socket.receive()
                if event["type"] == "websocket.disconnect":
                    raise WebSocketDisconnect
                content = event["text"] if event.get("bytes") is None else event["bytes"]
                if is_quick(content, len(self._model.classes)):
                    await asyncio.sleep(0)  # A backlog of messages must not hold up others.
                    reply, is_last = take(content)
                else:
                    reply, is_last = await asyncio.to_thread(take, content)
                await socket.send_text(reply.decode())
                if is_last:
                    return _DONE
        except HTTPException as error:
            cause = error.detail
        except TimeoutError:
            cause = f"the stream was idle for {self._limits.idle_seconds:g} seconds"
        await socket.send_text(to_json({"error": cause}).decode())
        return _REFUSED
