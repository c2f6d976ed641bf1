"""The files that a folder or a glob stands for, on disk or in a store; and which are shards."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from itertools import combinations, islice, takewhile
from typing import NamedTuple

from larm.errors import InputError, warn
from larm.files import FileInfo, entries, entry, is_url, open_file, read_stored
from larm.tables.columns import TEXT_NAMES
from larm.tables.decoding import read_chunks, read_text
from larm.tables.misplaced import stray_texts
from larm.tables.table import COMPRESSIONS, Source, format_suffix, simplified

JOURNAL = ".larm-filter"  # marks a folder that larm filter wrote
EARLIER = "are the output of an earlier run"
PART_NAME = re.compile(r"part-(\w-)?\d{5}")  # how the names of Spark's shards start
_SYSTEM = {"Thumbs.db", "desktop.ini", "__MACOSX", ".DS_Store", ".git", ".cache", JOURNAL}
_NO_DATA = re.compile(
    r"(?i)_(success|started_\d+|committed_.*|(common_)?metadata)|(readme|license)(\.md|\.txt)?"
    r"|dataset_infos?\.json|\.git\w+|.*\.crc|\..*\.tmp"
)
_WORK_FOLDERS = {"_temporary", "_spark_metadata"}
_WILDCARD = re.compile(r"[*?[]")
_ABOUT_SHARDS = re.compile(r"(?i)(?<![a-z])(stats|statistics|manifest|summary|counts)(?![a-z])")
_MOST_STATISTICS_BYTES = 1 << 20


class Found(NamedTuple):
    root: str  # where the files' names start
    files: list[FileInfo]  # with hidden files and folders
    is_chosen: bool  # The user named these very files.

    def name_of(self, file: FileInfo) -> str:
        return file.path[len(self.root) :].lstrip("/")

    @property
    def visible(self) -> list[FileInfo]:
        return [f for f in self.files if f.name[0] != "." and f.name not in _SYSTEM]


def find_files(given: str) -> Found:
    if own := entry(given):
        if own.is_folder:
            return Found(own.path, [*_files_in(own.path, set())], is_chosen=False)
        return Found(own.path.removesuffix(own.name), [own], is_chosen=True)
    parts = (given if is_url(given) else given.replace(os.sep, "/")).rstrip("/").split("/")
    fixed = [*takewhile(lambda part: not _WILDCARD.search(part), parts)]
    if fixed == parts:
        raise InputError(f"{given}: there is no such file or folder")
    root = "/".join(fixed) or ("/" if fixed else ".")
    if not (matches := sorted(set(_matches(root, parts[len(fixed) :])))):
        raise InputError(f"no file matches {given}")
    files = {f for m in matches for f in (_files_in(m.path, set()) if m.is_folder else [m])}
    return Found(root, sorted(files), bool(parts[-1].strip("*")) and files == set(matches))


def _matches(folder: str, parts: Sequence[str]) -> Iterator[FileInfo]:
    first, *rest = parts
    if first == "**":
        yield from _matches(folder, rest or ["*"])
    for found in entries(folder):
        if found.name[0] == "." != first[0] or not fnmatchcase(found.name, first):
            continue
        if found.is_folder and rest:
            yield from _matches(found.path, parts if first == "**" else rest)
        elif not rest:
            yield found


def _files_in(folder: str, visited: set[str]) -> Iterator[FileInfo]:
    if (place := folder if is_url(folder) else os.path.realpath(folder)) in visited:
        raise InputError(f"{folder} links to a folder that was read already: remove the link")
    visited.add(place)
    for found in entries(folder):
        if found.name == "_delta_log":
            raise InputError(
                f"{folder} is a Delta table, whose files hold deleted rows too: export it as "
                "Parquet"
            )
        is_entered = found.is_folder and found.name[0] != "." and found.name not in _SYSTEM
        yield from _files_in(found.path, visited) if is_entered else [found]


def sort_files(
    found: Found, is_shard: Callable[[str], bool]
) -> tuple[list[FileInfo], list[FileInfo]]:
    """The shards, by their names below the root; and the other files that may hold data."""
    shards, others = found.files if found.is_chosen else [], list[FileInfo]()
    for file in () if found.is_chosen else found.files:
        if file.name not in _SYSTEM and not _NO_DATA.fullmatch(file.name):
            name = found.name_of(file)
            is_aside = file.name[0] == "." or not _WORK_FOLDERS.isdisjoint(name.split("/"))
            (shards if is_shard(name) and not is_aside else others).append(file)
    statistics = {*filter(_holds_statistics, shards if len(shards) > 1 else [])}
    if len(statistics) in (0, len(shards)):
        return shards, others
    return [file for file in shards if file not in statistics], sorted([*others, *statistics])


def refuse_copies(paths: Iterable[str]) -> None:
    """Unpacking or packing a shard often leaves both files, and its rows would come twice."""
    namesakes = defaultdict[str, list[str]](list)
    for path in sorted(paths):
        stem, dot, suffix = path.rpartition(".")
        namesakes[stem if dot + suffix.lower() in COMPRESSIONS else path].append(path)
    pairs = [pair for own in namesakes.values() for pair in combinations(own, 2)]
    for pair in pairs:
        shorter, longer = sorted(map(_start_of, pair), key=len)
        if shorter and longer.startswith(shorter):  # A copy may be unfinished.
            raise InputError(
                f"{pair[1]} starts as {pair[0]} does, so its rows would be read twice: move one "
                "of them, or name the shards with a quoted glob"
            )
    if plain := [packed for first, packed in pairs if first in namesakes]:
        warn(f"{plain[0]} is also there unpacked, and both are read, since their starts differ")


def _start_of(path: str) -> bytes:
    with (
        suppress(InputError, OSError),  # Its reader will say so.
        open_file(path) as file,
        closing(read_chunks(file, Source(path))) as chunks,
    ):
        return next(filter(None, chunks), b"")
    return b""


def sources_of(folder: str) -> set[str]:
    """Some of the shards from which larm filter made this folder, if it did."""
    receipts = (own for own in entries(f"{folder}/{JOURNAL}") if ".output." in own.name)
    return {(read_stored(own.path) or {}).get("source", "") for own in islice(receipts, 20)}


def warn_of_left_out(files: Sequence[FileInfo], why: str = "seem to be no shards") -> None:
    if files:
        named = ", ".join(file.path for file in files[:10]) + ", ..." * (len(files) > 10)
        warn(f"left out {len(files):,} files that {why}: {named}. To read one, name it")


def _holds_statistics(file: FileInfo) -> bool:
    """Downloaders leave one small JSON value, or a manifest, without a text beside the shards."""
    suffix, is_named = format_suffix(file.name), _ABOUT_SHARDS.search(file.name)
    if suffix not in (".json", is_named and ".jsonl") or not 0 < file.size < _MOST_STATISTICS_BYTES:
        return False
    try:
        content = read_text(Source(file.path)).strip()
        value, end = json.JSONDecoder().raw_decode(content)
    except (ValueError, RecursionError):
        return False
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict) or (end < len(content) and not is_named):
        return isinstance(first, int | float) and end == len(content)
    has_name = not (TEXT_NAMES - {"description"}).isdisjoint(map(simplified, first))
    return not (has_name or any(stray_texts(first, is_missing=True)))
