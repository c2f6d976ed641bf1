"""Chunks of a text, cut anywhere, as pieces that end between characters."""

import codecs

from larm.base.errors import InputTypeError


class Joiner:
    """Holds back the start of a character: some bytes of UTF-8, or half a surrogate pair."""

    def __init__(self, held_bytes: bytes = b"", held_text: str = "") -> None:
        self.held_bytes, self.held_text = held_bytes, held_text

    def piece(self, chunk: str | bytes | None) -> str:
        if isinstance(chunk, str):
            text = self.rest() + chunk if chunk and self.held_bytes else chunk
        elif isinstance(chunk, bytes | bytearray | memoryview):
            content = self.held_bytes + chunk
            text, used = codecs.utf_8_decode(content, "replace", False)
            self.held_bytes = content[used:]
        elif chunk is None:
            return ""
        else:
            raise InputTypeError(
                f"a chunk must be a string, UTF-8 bytes or None, not {type(chunk).__name__}"
            )
        if self.held_text:
            text, self.held_text = self.held_text + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self.held_text = text[:-1], text[-1]
        return text

    def rest(self) -> str:
        """What is held back, as it reads if nothing completes it."""
        text = self.held_text + self.held_bytes.decode(errors="replace")
        self.held_bytes, self.held_text = b"", ""
        return text
