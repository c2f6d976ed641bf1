"""The `larm` command."""

import os
import sys

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as shells report those signals


def main() -> None:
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
