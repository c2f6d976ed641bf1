import io
import json
import sys
from dataclasses import asdict
from typing import cast

import larm
from larm.cli import options
from larm.cli.terminal import tell
from larm.files import END_OF_INPUT
from larm.tables.table import Source


def stream(model: options.ModelPath, tolerance: options.Tolerance = None) -> None:
    """Read one text from standard input, and print the verdict the moment it is reached."""
    from larm.tables.decoding import decode

    reading = larm.load(model).stream(tolerance)
    if sys.stdin.isatty():
        tell(f"Type the text; end it with {END_OF_INPUT}.", "dim")
    # read1 returns what has arrived, where read would wait for more.
    chunks = iter(cast(io.BufferedReader, sys.stdin.buffer).read1, b"")
    for text in decode(chunks, Source("-")):
        if reading.feed(text):
            break
    print(json.dumps(asdict(reading.close())))
