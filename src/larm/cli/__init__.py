"""The `larm` command."""

import atexit
import gc
import os
import sys

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as shells report those signals
_OBJECTS_PER_COLLECTION = 500_000


def main() -> None:
    # Imports and rows make many objects and few cycles. Python would look every few hundred.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Nor is there any need to look on the way out.
    try:
        # Imported here, so that Ctrl-C during start-up is quiet too.
        from larm.cli.app import run

        try:
            run()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        sys.exit(_PIPE_CLOSED)
