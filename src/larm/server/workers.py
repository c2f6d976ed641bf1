"""Several processes on one socket. One that dies is replaced, and none outlives its parent."""

import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeAlias

from prometheus_client.multiprocess import mark_process_dead

from larm.server.metrics import FOLDER_VARIABLE

# Windows cannot send SIGTERM. Its service managers send Ctrl-Break. nohup's choice is kept.
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGBREAK", "SIGHUP")
    if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN
]

# It takes the socket, a function to call when it is ready, and one that returns when it must stop.
Serve: TypeAlias = Callable[[socket.socket, Callable[[], object], Callable[[], object]], None]


def supervise(
    serve: Serve,
    listener: socket.socket,
    count: int,
    on_ready: Callable[[], None],
    tell: Callable[[str], None],
) -> None:
    # A pipe to each worker carries all news: closed, it means "stop" one way and "died" the other.
    workers: dict[Any, BaseProcess] = {}
    context = multiprocessing.get_context("spawn")
    # A signal only closes this pipe: an exception could cut a starting worker's model short.
    stop, signalled = context.Pipe(duplex=False)

    def start(number: int) -> None:
        pipes = []
        for _ in range(number):
            ours, theirs = context.Pipe()
            process = context.Process(target=_work, args=(listener, theirs))
            process.start()
            theirs.close()
            workers[ours] = process
            pipes.append(ours)
        try:
            for pipe in pipes:
                pipe.send(serve)
            for pipe in pipes:
                pipe.recv()
        except (EOFError, OSError):
            if not signalled.closed:  # A service manager signals the workers too.
                raise ChildProcessError(
                    "a worker ended while it started: is there memory for a model in each?"
                ) from None

    with tempfile.TemporaryDirectory(prefix="larm-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: signalled.close())
        try:
            start(count)
            if not signalled.closed:
                on_ready()
            while not signalled.closed:
                for pipe in wait([stop, *workers], timeout=1):  # Windows takes no signal meanwhile.
                    if signalled.closed:
                        break
                    (ended := workers.pop(pipe)).join()
                    mark_process_dead(ended.pid, folder)  # type: ignore[no-untyped-call]
                    tell(f"warning: a worker ended with code {ended.exitcode}; starting another")
                    start(1)
        finally:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            listener.close()
            for end in stop, signalled, *workers:
                end.close()
            for process in workers.values():
                process.join()


def _work(listener: socket.socket, pipe: Any) -> None:
    # Ctrl-C reaches every process, and the parent may have gone.
    try:
        serve: Serve = pipe.recv()
    except (KeyboardInterrupt, EOFError, OSError):
        return
    with suppress(KeyboardInterrupt, ConnectionError):
        serve(listener, lambda: pipe.send("ready"), lambda: wait([pipe]))
