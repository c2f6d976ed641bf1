import json
import os
import sys
from dataclasses import asdict

import larm
from larm.cli import options
from larm.cli.terminal import tell


def stream(model: options.ModelPath, tolerance: options.Tolerance = None) -> None:
    """Read one UTF-8 text from standard input, and print the verdict the moment it is reached."""
    reading = larm.load(model).stream(tolerance)
    if sys.stdin.isatty():
        tell("Type the text; end it with Ctrl-D.", "dim")
    # os.read returns what has arrived, where a buffered read would wait for more.
    while (chunk := os.read(sys.stdin.fileno(), 1 << 16)) and reading.feed(chunk) is None:
        pass
    print(json.dumps(asdict(reading.close())))
