"""Where a command may write."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from larm.errors import InputError
from larm.files import PathLike, entry, is_url
from larm.tables.table import Source


def check_output(given: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse a bad output path before the work, not after it."""
    _check_not_appended(inputs)
    if given is None:
        return
    if is_url(given):
        if any(f"{given}/".startswith(f"{str(path).rstrip('/')}/") for path in inputs):
            raise InputError(f"{given} is an input, or inside one: write to another place")
        entry(given)  # A missing driver or a store that is down shows now.
        return
    if (output := Path(given)).is_dir():
        raise InputError(f"{output} is a folder: give the name of a file to write")
    if not output.absolute().parent.is_dir():
        raise InputError(f"the folder {output.parent} does not exist: make it first")
    for path in filter(None, inputs):
        if output.is_file() and _identity(output) == _identity(path):
            raise InputError(f"{output} is also an input: write to another file")
        if Path(path).is_dir() and output.resolve().is_relative_to(Path(path).resolve()):
            raise InputError(f"{output} is inside the input {path}: write to another folder")


def _check_not_appended(inputs: tuple[PathLike | None, ...]) -> None:
    """After `>> DATA`, a command would read its own output, without end."""
    status = os.fstat(1)
    if not stat.S_ISREG(status.st_mode):
        return
    from larm.tables.folder import find_files

    for path in filter(None, inputs):
        is_folder = Path(path).is_dir()
        for file in [own.path for own in find_files(str(path)).files] if is_folder else [path]:
            if _identity(file) == (status.st_dev, status.st_ino):
                name = Source(str(file)).name
                raise InputError(
                    f"standard output goes to {name}, which is also an input: write to another file"
                )


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if path == "-" else Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def temporary_files_in(folder: Path | None) -> Iterator[None]:
    if folder and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"--temp-dir takes a folder that you can write to, and {folder} is none")
    usual = tempfile.tempdir
    tempfile.tempdir = str(folder) if folder else usual
    try:
        yield
    finally:
        tempfile.tempdir = usual
