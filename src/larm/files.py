"""The one opener, for paths and for fsspec's URLs. What it writes appears whole or not at all."""

import errno
import io
import json
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from larm.errors import InputError, MissingExtraError, in_one_line

PathLike: TypeAlias = str | os.PathLike[str]

# Characters with power over a terminal or a page's layout: controls, and marks of direction.
UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
END_OF_INPUT = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"

_URL = re.compile(r"[a-zA-Z][\w+-]+(://|::\w+://)")
REQUEST_BYTES = 16 << 20  # S3 takes 10,000 parts, so a file may have 160 GB.
# What drivers call the thing that changes when a file does.
_VERSIONS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "created")


def is_closed_pipe(error: BaseException) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    if isinstance(error, BrokenPipeError):
        return True
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return is_invalid and sys.platform == "win32"


def is_url(path: PathLike) -> bool:
    return bool(_URL.match(os.fspath(path)))


@contextmanager
def naming_errors(name: PathLike) -> Iterator[None]:
    """The system's error for a failed write doesn't say which file it was."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None and not is_closed_pipe(error):
            error.filename = os.fspath(name)
        raise


@contextmanager
def filesystem(url: PathLike) -> Iterator[tuple[Any, str]]:
    """fsspec's file system, and the path in it."""
    import fsspec

    with _driver_errors(url):  # A cached listing would hide what other processes write.
        yield fsspec.url_to_fs(os.fspath(url), use_listings_cache=False)


@contextmanager
def _driver_errors(url: PathLike) -> Iterator[None]:
    """Whatever a driver raises becomes an OSError."""
    name = os.fspath(url)
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(f"{name} needs a driver for fsspec: {error}") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:
        codes: dict[type, int] = {FileNotFoundError: errno.ENOENT, FileExistsError: errno.EEXIST}
        if code := codes.get(type(error)):
            raise OSError(code, os.strerror(code), name) from None
        cause = getattr(error, "strerror", None) or in_one_line(error)
        raise OSError(errno.EIO, cause, name) from None


class FileInfo(NamedTuple):
    path: str  # with forward slashes
    is_folder: bool
    size: int
    version: str  # changes when the file does

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def entry(path: PathLike) -> FileInfo | None:
    """None only if nothing is there. fsspec's own `exists` says so of a store that is down, too."""
    name = os.fspath(path).rstrip("/") if is_url(path) else Path(path).as_posix()
    try:
        if is_url(name):
            with filesystem(name) as (system, inner):
                return _remote_entry(name, system.info(inner))
        status = Path(name).stat()
    except (FileNotFoundError, NotADirectoryError):
        return FileInfo(name, False, 0, "") if Path(name).is_symlink() else None
    return FileInfo(name, stat.S_ISDIR(status.st_mode), status.st_size, str(status.st_mtime_ns))


def entries(folder: str) -> list[FileInfo]:
    """What is right inside, in order. fsspec's own `find` would leave out what it fails to list."""
    start = folder.rstrip("/")
    try:
        if not is_url(folder):
            names = sorted(child.name for child in Path(folder).iterdir())
            found = ((f"{start}/{name}", entry(f"{start}/{name}")) for name in names)
            return [own._replace(path=path) for path, own in found if own]
        with filesystem(folder) as (system, inner):
            inside = system.ls(inner, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []
    if any(own["name"][-1] == "/" and own.get("StorageClass") == "DIRECTORY" for own in inside):
        raise InputError(f"the files in {start}// cannot be listed: rename them with one slash")
    listed = {about["name"].rstrip("/"): about for about in inside}
    listed.pop(inner.rstrip("/"), None)  # Some tools mark a folder by an empty object.
    return sorted(_remote_entry(f"{start}/{n.rpartition('/')[2]}", a) for n, a in listed.items())


def _remote_entry(url: str, about: dict[str, Any]) -> FileInfo:
    version = next((about[key] for key in _VERSIONS if about.get(key)), "")
    return FileInfo(url, about["type"] == "directory", about.get("size") or 0, str(version))


def absolute(path: PathLike) -> str:
    """Links keep their own names: in Hugging Face's cache, they point to hashes."""
    path = os.fspath(path).removeprefix("file://")
    return os.fspath(path).rstrip("/") if is_url(path) else Path(os.path.abspath(path)).as_posix()  # noqa: PTH100


def real(path: PathLike) -> str:
    """Absolute, and without links."""
    return place if is_url(place := absolute(path)) else Path(place).resolve().as_posix()


def open_file(path: PathLike) -> io.BufferedReader:
    if not is_url(path):
        return Path(path).open("rb")
    with filesystem(path) as (system, inner):
        return io.BufferedReader(_Remote(system.open(inner, "rb", REQUEST_BYTES), path, system))


@contextmanager
def local_file(path: PathLike) -> Iterator[Path]:
    """For what must be on disk: a URL's content is there until the block ends."""
    if not is_url(path):
        yield Path(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        with open_file(path) as file, (copy := Path(folder, Path(path).name)).open("wb") as target:
            shutil.copyfileobj(file, target)
        yield copy


@contextmanager
def atomic_write(path: PathLike, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends without an error.

    On disk, it grows under a hidden name beside `path`, or in the folder `drafts`.
    """
    if is_url(path):
        with _upload(path) as file:
            yield file
        return
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe is not replaced.
        with naming_errors(path), Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = (drafts or target.parent) / f".{target.name[:40]}.{secrets.token_hex(4)}.tmp"
    try:
        with naming_errors(path), draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def create_once(path: str, content: bytes) -> bool:
    """Of all who try at once, one succeeds. On disk, the content follows the file by a moment."""
    try:
        if is_url(path):
            with filesystem(path) as (system, inner):
                system.pipe_file(inner, content, mode="create")
        else:
            with Path(path).open("xb") as file:
                file.write(content)
    except FileExistsError:
        return False
    return True


def read_stored(path: str, patience: float = 0) -> dict[str, Any] | None:
    """A JSON object, if it is there. `patience` is the seconds to wait after `create_once`."""
    due = time.monotonic() + patience
    while True:
        try:
            with open_file(path) as file:
                stored = json.load(file)
            return stored if isinstance(stored, dict) else None
        except FileNotFoundError:
            return None
        except ValueError:
            if time.monotonic() >= due:
                return None
        time.sleep(0.1)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        if is_url(path):
            with filesystem(path) as (system, inner):
                system.rm_file(inner)
        else:
            Path(path).unlink()


@contextmanager
def _upload(url: PathLike) -> Iterator[BinaryIO]:
    with filesystem(url) as (system, inner):
        upload = system.open(inner, "wb", REQUEST_BYTES, autocommit=False)
    try:
        with io.BufferedWriter(_Remote(upload, url, system, is_upload=True)) as file:
            yield file
        with _driver_errors(url):
            upload.close()
            upload.commit()
    except BaseException:
        with suppress(Exception):  # The store may be what has failed.
            upload.forced = True  # Or closing it would send what it holds.
            upload.discard()
        raise


class _Remote(io.RawIOBase):
    """A driver's file, with errors that name it. Closing this commits nothing."""

    def __init__(self, file: Any, url: PathLike, system: Any, is_upload: bool = False) -> None:
        self._file, self._url, self._is_upload = file, url, is_upload
        self._system = system  # An archive closes with its file system.

    def readable(self) -> bool:
        return not self._is_upload

    def writable(self) -> bool:
        return self._is_upload

    def close(self) -> None:
        if not self._is_upload:  # Its cache would wait for the collector of cycles.
            self._file.close()
        super().close()

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _driver_errors(self._url):
            return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with _driver_errors(self._url):
            return int(self._file.readinto(buffer))

    def write(self, content: Any) -> int:
        with _driver_errors(self._url):
            self._file.write(bytes(content))
        return len(content)
