"""The `larm` command."""

import atexit
import gc
import os
import signal
import sys
import threading
import weakref
from typing import NoReturn

from larm.files import is_closed_pipe

_BAD_OUTPUT = 2
_SIGNALLED, _INTERRUPTED, _PIPE_CLOSED = 128, 130, 141  # as shells report signals
_OBJECTS_PER_COLLECTION = 500_000
_PATIENCE = 0.5  # seconds


def main() -> None:
    # Imports and rows make many objects and few cycles. Python would look every few hundred.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Nor is there any need to look on the way out.
    # Left alone, these end the process at once, and drafts stay. nohup's choice is kept.
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    endings = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]
    for ending in endings:
        signal.signal(ending, _exit_cleanly)
    try:
        # Imported here, so that Ctrl-C during start-up is quiet too.
        from larm.cli.app import run

        try:
            run()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except OSError as error:
        if is_closed_pipe(error):
            _exit_without_output(_PIPE_CLOSED)
        print(f"error: {error.filename or 'standard output'}: {error.strerror}", file=sys.stderr)
        _exit_without_output(_BAD_OUTPUT)
    finally:
        for ending in endings:
            signal.signal(ending, signal.SIG_DFL)


class _Signalled(SystemExit):
    """Arrow swallows any error while it probes for an import. The signal then comes again."""

    def __init__(self, number: int) -> None:
        super().__init__(_SIGNALLED + number)
        raised = weakref.ref(self)

        def again() -> None:
            if raised() is None and signal.getsignal(number) is _exit_cleanly:
                os.kill(os.getpid(), number)

        timer = threading.Timer(_PATIENCE, again)
        timer.daemon = True
        timer.start()


def _exit_cleanly(number: int, _: object) -> NoReturn:
    raise _Signalled(number)


def _exit_without_output(code: int) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
    sys.exit(code)
