"""One run at a time for each part of a corpus, also across machines and in a store without locks.

A run keeps rewriting a file. One that stays as it is was left by a run that was killed.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from larm.corpus.shards import Part
from larm.errors import InputError
from larm.files import atomic_write, create_once, entries, read_stored, remove

_BEAT, _MISSED_BEATS, _LOOK = 2.0, 3, 0.1  # in seconds, beats and seconds


@contextmanager
def leased(folder: str, part: Part, corpus: str) -> Iterator[None]:
    """Only the other parts of the same division of the same corpus may run beside this one."""

    def content() -> bytes:
        about = {"host": socket.gethostname(), "process": os.getpid(), "time": time.time()}
        return json.dumps(about).encode()

    def renew() -> None:
        while not is_over.wait(_BEAT):
            with suppress(OSError), atomic_write(path) as file:
                file.write(content())

    kin, is_over = f"lease-{corpus}-{part.of}-", threading.Event()
    path, renewer = f"{folder}/{kin}{part.number}", threading.Thread(target=renew, daemon=True)
    while not create_once(path, mine := content()) and read_stored(path) != json.loads(mine):
        _clear([path])
    renewer.start()
    try:
        leases = [file for file in entries(folder) if file.name.startswith("lease-")]
        _clear([file.path for file in leases if not file.name.startswith(kin)])
        yield
    finally:
        is_over.set()
        renewer.join()
        with suppress(OSError):
            remove(path)


def _clear(paths: list[str]) -> None:
    """Remove these leases, unless a run is renewing one."""
    seen, due = {path: read_stored(path, _BEAT) for path in paths}, time.monotonic()
    watched = {path: own for path, own in seen.items() if own and not _has_ended(own)}
    while watched and time.monotonic() < due + _BEAT * _MISSED_BEATS:
        time.sleep(_LOOK)
        for path, own in watched.items():
            if read_stored(path) != own:
                raise InputError(
                    f"{path.rsplit('/', 2)[0]} is being written by another larm filter, process "
                    f"{own['process']} on {own['host']}: let that one finish. To share the work, "
                    "give each the same inputs and its own --part K/N"
                )
    for path in paths:
        remove(path)


def _has_ended(lease: dict[str, Any]) -> bool:
    """Spares the wait after a kill on this machine."""
    if os.name == "posix" and lease["host"] == socket.gethostname():
        try:
            os.kill(lease["process"], 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
