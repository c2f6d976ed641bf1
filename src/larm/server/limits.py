"""What a client may ask of the server."""

from typing import NamedTuple

KEY_VARIABLE = "LARM_API_KEY"
QUICK_BYTES = 2000  # More is worked on in a thread, so that other clients need not wait.
MOST_EXPLAINED = 20_000  # characters: an explanation holds every class's probability for each word


class Limits(NamedTuple):
    body_bytes: int = 10_000_000
    batch: int = 10_000
    streams: int = 1000
    idle_seconds: float = 60.0
