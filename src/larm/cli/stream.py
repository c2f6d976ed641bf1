import codecs
import io
import json
import sys
from dataclasses import asdict
from typing import cast

import larm
from larm.cli import options
from larm.cli.terminal import tell
from larm.errors import InputError
from larm.files import END_OF_INPUT


def stream(model: options.ModelPath, tolerance: options.Tolerance = None) -> None:
    """Read one UTF-8 text from standard input, and print the verdict the moment it is reached."""
    reading = larm.load(model).stream(tolerance)
    if sys.stdin.isatty():
        tell(f"Type the text; end it with {END_OF_INPUT}.", "dim")
    # read1 returns what has arrived, where read would wait for more.
    chunks = iter(cast(io.BufferedReader, sys.stdin.buffer).read1, b"")
    for at, chunk in enumerate(chunks):
        if at == 0 and chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(
                "standard input is UTF-16: convert it to UTF-8, for instance with iconv"
            )
        if reading.feed(chunk):
            break
    print(json.dumps(asdict(reading.close())))
