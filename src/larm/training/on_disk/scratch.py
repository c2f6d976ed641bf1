"""Room on disk for what the memory cannot hold."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Generic, TypeVar

from larm.errors import InputError

_Item = TypeVar("_Item")


class Scratch(Generic[_Item]):
    """Items in a file, each known by its place."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def put(self, item: _Item, place: int | None = None) -> int:
        """At the end, or over an item of the same size."""
        place = self._file.seek(0, os.SEEK_END) if place is None else self._file.seek(place)
        try:
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"a temporary file in {tempfile.gettempdir()} could not be written "
                f"({error.strerror}): name a folder with more room in --temp-dir"
            ) from None
        return place

    def get(self, place: int) -> _Item:
        self._file.seek(place)
        return pickle.load(self._file)  # type: ignore[no-any-return]

    def clear(self) -> None:
        self._file.truncate(0)


@contextmanager
def scratch() -> Iterator[Scratch[Any]]:
    """Its file has no name, so the system removes it even if the process is killed."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with file.raw:  # Closing the buffer would repeat a failed write.
        yield Scratch(file)
