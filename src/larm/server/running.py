"""Listen, serve until a signal comes, and then finish the requests in flight."""

import math
import signal
import socket
import threading
import warnings
from collections.abc import Callable
from functools import partial

import uvicorn

from larm.errors import InputError, LarmWarning
from larm.model.model import Model
from larm.model.request import Request
from larm.server.app import create_app
from larm.server.connections import Server
from larm.server.guard import Guard, is_loopback
from larm.server.limits import KEY_VARIABLE, Limits, fit_to_system
from larm.server.workers import STOP_SIGNALS, supervise

_SECONDS_TO_FINISH = 30


def listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not may_be_public and not is_loopback(str(address[0])):
            raise InputError(
                f"{host} would let other machines use the model without a key: set "
                f"{KEY_VARIABLE}, or say --no-auth"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error}): check --host and --port"
        ) from None
    # asyncio turns Nagle's delay off only for sockets that name their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def run(
    model: Model,
    listener: socket.socket,
    key: str | None,
    asked: Limits,
    workers: int,
    tell: Callable[[str], None],
) -> None:
    host, port = listener.getsockname()[:2]
    limits = fit_to_system(asked, workers)

    def announce() -> None:
        tell(f"serving on http://{f'[{host}]' if ':' in host else host}:{port}")
        if limits.streams < asked.streams:
            tell(
                f"warning: the system's limit on open files leaves room for {limits.streams:,} "
                f"streams, not {asked.streams:,}: raise it (ulimit -n), or lower --max-streams"
            )

    serve = partial(_serve, model, Guard(key, is_loopback(host)), limits, workers)
    if workers == 1:
        serve(listener, announce, None)
    else:
        _warm_up(model)  # Once, and not in every worker.
        supervise(serve, listener, workers, announce, tell)


def _serve(
    model: Model,
    guard: Guard,
    limits: Limits,
    workers: int,
    listener: socket.socket,
    on_ready: Callable[[], object],
    wait_for_stop: Callable[[], object] | None,
) -> None:
    _warm_up(model)
    warnings.simplefilter("ignore", LarmWarning)  # Clients could fill the log with them.
    config = uvicorn.Config(
        create_app(model, guard, limits),
        loop="asyncio",
        workers=workers,  # On Windows, this picks the event loop that can share a socket.
        ws="websockets-sansio",
        ws_max_size=limits.body_bytes,
        ws_per_message_deflate=False,  # Its buffers would outweigh a stream's state.
        timeout_keep_alive=math.ceil(limits.idle_seconds) + 1,  # The server drops idle ones itself.
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        log_level="error",  # Its warnings are about clients.
        access_log=False,
        server_header=False,
    )
    server = Server(config, listener, limits, on_ready)

    def stop(*_: object) -> None:
        server.should_exit = True

    # Uvicorn raises the signal again once it has finished. An orderly end should exit with 0.
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    if wait_for_stop:
        threading.Thread(target=lambda: stop(wait_for_stop()), daemon=True).start()
    server.run()


def _warm_up(model: Model) -> None:
    text = "Compile now, not during a request."
    Request(model.contents).classify([text, text])
    model.explain(text)
