"""Where a command may write."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from larm.errors import InputError
from larm.files import PathLike, absolute, entry, is_url, real
from larm.tables.table import Source


def check_output(given: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse a bad output path before the work, not after it."""
    paths, status = [os.fspath(path) for path in inputs if path], os.fstat(1)
    if stat.S_ISREG(status.st_mode):  # After `>> DATA`, a command would read its own output.
        for file in _files_of([path for path in paths if not is_url(absolute(path))]):
            if _identity(file) == (status.st_dev, status.st_ino):
                raise InputError(
                    f"standard output goes to {Source(file).name}, which is also an input: write "
                    "to another file"
                )
    if given is None:
        return
    own = entry(given)  # A missing driver or a store that is down shows now.
    if own and own.is_folder:
        raise InputError(f"{given} is a folder: give the name of a file to write")
    if not (is_url(absolute(given)) or Path(absolute(given)).parent.is_dir()):
        raise InputError(f"the folder {Path(given).parent} does not exist: make it first")
    for path in paths:
        if real(given).startswith(f"{real(path)}/"):
            raise InputError(f"{given} is inside the input {path}: write to another folder")
    near = [path for path in paths if is_url(absolute(path)) == is_url(absolute(given))]
    if own and (target := _identity(own.path)) and target in map(_identity, _files_of(near)):
        raise InputError(f"{given} is also an input: write to another file")


def _files_of(paths: list[str]) -> Iterator[str]:
    from larm.tables.folder import find_files

    for path in paths:
        with suppress(InputError, OSError):  # Its reader will say so.
            yield from [path] if path == "-" else (file.path for file in find_files(path).files)


def _identity(path: str) -> tuple[int, int] | str | None:
    if is_url(absolute(path)):
        return path.partition("://")[2]  # A store may have several schemes, such as s3 and s3a.
    with suppress(OSError):
        status = os.fstat(0) if path == "-" else Path(absolute(path)).stat()
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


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
