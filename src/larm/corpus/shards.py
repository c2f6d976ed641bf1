"""The files of a corpus, and the names that they get in the output folder."""

import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from larm.errors import InputError
from larm.files import FileInfo, absolute, entry, is_url, real
from larm.tables.folder import (
    EARLIER,
    JOURNAL,
    PART_NAME,
    find_files,
    refuse_copies,
    sort_files,
    sources_of,
    warn_of_left_out,
)

# A web archive is no shard, but is opened so that the error can say what it is.
_SHARD_NAME = re.compile(r"(?i).*\.(jsonl?|ndjson|parquet|warc|wet)(\.(gz|zstd?|bz2|xz))?")
_QUERY = re.compile(r"^(https?://[^?]*)\?.*")
_END = 1 << 16


class Shard(NamedTuple):
    path: str
    name: str  # its path below the inputs' common folder, and below the output folder
    size: int
    version: str

    def stamp(self) -> list[Any]:
        """Changes when the file does, and is quick for a file of any size."""
        if not is_url(self.path):
            with suppress(OSError), Path(self.path).open("rb") as file:  # Else reading will fail.
                start, _ = file.read(_END), file.seek(max(0, self.size - _END))
                return [self.version, self.size, zlib.crc32(start + file.read(_END))]
        return [self.version, self.size]

    def has_changed(self) -> bool:
        now = entry(self.path)
        return not now or (now.size, now.version) != (self.size, self.version)


class Part(NamedTuple):
    """Every so-manieth of the sorted shards."""

    number: int
    of: int

    @classmethod
    def parse(cls, given: str) -> "Part":
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", given)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--part takes K/N with K from 1 to N, such as 3/10, not {given!r}")
        return cls(int(match[1]), int(match[2]))


def find_shards(inputs: Sequence[str], outputs: Sequence[str]) -> list[Shard]:
    """In the order of their names. An output folder inside an input folder is no input."""
    found = [_expand(given, outputs) for given in inputs]
    paths = {absolute(file.path) for _, own in found for file in own}
    # A shell's `raw/*` names the earlier output in it too.
    roots = {root for root, _ in found}
    made = {root for root in roots if len(roots) > 1 and not paths.isdisjoint(sources_of(root))}
    again = [own for own in found if own[0] in made]
    warn_of_left_out([file for _, own in again for file in own], EARLIER)
    found = [own for own in found if own not in again] or found
    root = os.path.commonprefix([f"{folder}/".split("/") for folder, _ in found])  # noqa: RUF071
    if len(root) < (3 if any(is_url(folder) for folder, _ in found) else 1):
        raise InputError("the inputs are on several drives or stores: filter each by itself")
    start = len("/".join(root).rstrip("/")) + 1
    files = {absolute(file.path): file for _, own in found for file in own}
    refuse_copies(files)
    names = {path: _QUERY.sub(r"\1", path)[start:] for path in files}
    if len(set(names.values())) < len(names):
        raise InputError(
            "some inputs differ only after their '?', so their outputs would have one name"
        )
    shards = [Shard(path, names[path], file.size, file.version) for path, file in files.items()]
    places = {place for path in files for place in (real(path), _place(path))}
    for target in (f"{output}/{shard.name}" for output in outputs for shard in shards):
        if _place(target) in places:
            raise InputError(f"{target} is also an input: write to another folder")
    return sorted(shards, key=lambda shard: shard.name)


def is_shard_name(name: str) -> bool:
    return bool(_SHARD_NAME.fullmatch(name) or PART_NAME.match(name.rpartition("/")[2]))


def _expand(given: str, outputs: Sequence[str]) -> tuple[str, list[FileInfo]]:
    """The folder at which an input's names start, and its shards."""
    if given == "-" or (
        Path(given).exists() and not (Path(given).is_file() or Path(given).is_dir())
    ):
        raise InputError(f"{given} is not a file or a folder. For a pipe, use larm predict")
    found = find_files(given.removeprefix("file://"))
    root = absolute(found.root).rstrip("/")
    own = tuple(f"{real(output)}/" for output in outputs if real(output) != real(root))
    own = tuple(folder for folder in own if folder.startswith(f"{real(root)}/"))
    files = [file for file in found.files if not (own and real(file.path).startswith(own))]
    shards, others = sort_files(found._replace(files=files), is_shard_name)
    if not shards:
        raise InputError(
            f"{given} holds no .jsonl, .json or .parquet files, plain or compressed. If its "
            "shards have other names, give them as files"
        )
    warn_of_left_out(others)
    folders = {parent for file in shards for parent in _parents(found.name_of(file))}
    earlier = tuple(f"{folder}/" for folder in folders if entry(f"{root}/{folder}/{JOURNAL}"))
    if fresh := [file for file in shards if not found.name_of(file).startswith(earlier)]:
        warn_of_left_out(sorted({*shards} - {*fresh}), EARLIER)
    return root, fresh or shards


def _parents(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def _place(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{real(folder)}/{name}"
