"""What has been done, kept in a hidden folder beside the output, so that a run can resume.

Every file appears whole or not at all. A shard's receipt is written before its result, without a
size, and again after it. So whatever has a receipt is larm's to replace or remove, and whatever
has a fitting one is done.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, TypeAlias

from larm.corpus.lease import leased
from larm.corpus.shards import Part, Shard, is_shard_name
from larm.errors import InputError, notice, warn
from larm.files import atomic_write, create_once, entries, entry, is_url, read_stored, remove
from larm.tables.folder import JOURNAL, find_files
from larm.tasks import map_in_threads

# --top stores a shard's scores before its output.
Stage: TypeAlias = Literal["scores", "output"]
_FORMAT = 2
_REQUESTS_AT_ONCE = 16
_MOST_UNNAMED = 0.75  # of the earlier inputs that still exist


class Receipt(NamedTuple):
    name: str
    source: str
    stamp: list[Any]  # the source's
    settings: str  # their digest, which covers the models
    basis: Any  # what else the result depends on
    size: int | None = None  # the result's
    steps: Sequence[dict[str, Any]] = ()  # what each step counted
    bad_rows: Sequence[str] = ()  # the first few
    error: str | None = None


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


class Journal:
    def __init__(self, output: str, settings: dict[str, Any], part: Part) -> None:
        self.output, self._folder, self._part = output, f"{output}/{JOURNAL}", part
        self._settings = {"format": _FORMAT, **settings}
        self._drafts = f"{self._folder}/drafts-{part.number}-{part.of}"

    @contextmanager
    def claimed(self, shards: Sequence[Shard]) -> Iterator[None]:
        """The folder takes one set of settings, and one run at a time for each part."""
        if (own := entry(self.output)) and not own.is_folder:
            raise InputError(f"{self.output} is a file: give the name of a folder to write to")
        _make_folder(self._folder)
        path = f"{self._folder}/settings.json"
        self._check_settings(
            read_stored(path) or self._settings
        )  # Of two refusals, this says more.
        with leased(self._folder, self._part, digest([shard.name for shard in shards])):
            if not create_once(path, json.dumps(self._settings, indent=1).encode()):
                self._check_settings(read_stored(path, patience=2) or {"format": _FORMAT})
            if not is_url(self.output):
                shutil.rmtree(self._drafts, ignore_errors=True)  # of a run that was killed
                _make_folder(self._drafts)
            try:
                yield
            finally:
                with suppress(OSError):
                    self._release(path)

    def _release(self, settings: str) -> None:
        """A run that has done nothing must not bar the command that mends it."""
        if not is_url(self.output):
            Path(self._drafts).rmdir()
        if len(entries(self._folder)) == 2:  # the settings, and this run's lease
            remove(settings)

    def _check_settings(self, claimed: dict[str, Any]) -> None:
        if claimed.get("format") != _FORMAT:
            raise InputError(
                f"{self.output} was written by another release of larm, whose runs this one cannot "
                "resume: finish it with that release, write to another folder, or delete this one"
            )
        names = {**claimed, **self._settings}
        if changed := [name for name in names if claimed.get(name) != self._settings.get(name)]:
            raise InputError(
                f"{self.output} holds a run with another {' and '.join(changed[:4])}: repeat that "
                "command to resume it, write to another folder, or delete this one"
            )

    def tidy(self, shards: Sequence[Shard], own: Sequence[Shard]) -> None:
        """Refuse to replace what is not this job's, and remove what no input stands for."""
        files = find_files(self.output) if entry(self.output) else None
        sizes = {files.name_of(file): file.size for file in files.files} if files else {}
        stored = {file.name for file in entries(self._folder)}
        if taken := [s for s in own if s.name in sizes and _key(s.name, "output") not in stored]:
            raise InputError(
                f"{self.output}/{taken[0].name} exists, and larm filter has no record of writing "
                "it: write to another folder, or delete it"
            )
        others = {_key(shard.name, "output") for shard in {*shards} - {*own}}
        earlier = self._read(
            [key for key in sorted(stored - others) if key.endswith(".output.json")]
        )
        self._refuse_other_job(sorted(filter(None, earlier)), shards)
        names = {shard.name for shard in shards}
        stale = [receipt for receipt in earlier if receipt and receipt.name not in names]
        for receipt in stale:
            if receipt.size not in (None, sizes.get(receipt.name, receipt.size)):
                raise InputError(
                    f"{self.output}/{receipt.name} has no input any more, but was changed since "
                    "larm wrote it: move or delete it"
                )
        for receipt in stale:
            self.discard(receipt.name, "output")
            self.discard(receipt.name, "scores")
            for folder in () if is_url(self.output) else Path(receipt.name).parents[:-1]:
                with suppress(OSError):  # It holds more.
                    Path(self.output, folder).rmdir()
        if stale:
            notice(
                f"Removed {len(stale):,} shards from {self.output} that no input stands for any "
                f"more, such as {stale[0].name}"
            )
        known = names | {receipt.name for receipt in stale}
        if foreign := [name for name in sizes if name not in known and is_shard_name(name)]:
            warn(f"{self.output} also holds {len(foreign):,} files not of this run: {foreign[0]}")

    def _refuse_other_job(self, earlier: list[Receipt], shards: Sequence[Shard]) -> None:
        """The same files under other paths are a corpus that was moved or copied."""
        paths, files = {s.path for s in shards}, {(s.name, s.size) for s in shards}
        lost = [r for r in earlier if r.source not in paths and (r.name, r.stamp[1]) not in files]
        # Naming one shard of a finished corpus must not remove the output of all the others.
        if len(lost) > _MOST_UNNAMED * len(earlier) and entry(lost[0].source):
            raise InputError(
                f"{self.output}/{lost[0].name} was made from {lost[0].source}, which is no "
                "input now: give all inputs in one command, or write to another folder"
            )

    def blank(self, shard: Shard, basis: Any) -> Receipt:
        return Receipt(shard.name, shard.path, shard.stamp(), digest(self._settings), basis)

    def receipts(self, shards: Sequence[Shard], stage: Stage) -> list[Receipt | None]:
        return self._read([_key(shard.name, stage) for shard in shards])

    def holds(self, receipt: Receipt | None, shard: Shard, stage: Stage, basis: Any) -> bool:
        """Whether the receipt, and its result or its error, is what the work would give now."""
        if not receipt or receipt[2:5] != self.blank(shard, basis)[2:5]:
            return False
        result = entry(self.result(shard.name, stage))
        return bool(receipt.error or (result and result.size == receipt.size))

    def result(self, name: str, stage: Stage) -> str:
        return (
            f"{self.output}/{name}" if stage == "output" else f"{self._folder}/{digest(name)}.bin"
        )

    @contextmanager
    def writing(self, blank: Receipt, stage: Stage) -> Iterator[BinaryIO]:
        """The draft stays in the journal's folder, where no reader takes it for a shard."""
        self.record(blank, stage)
        path = self.result(blank.name, stage)
        with atomic_write(path, Path(self._drafts)) as file:
            yield file
            _make_folder(path.rpartition("/")[0])

    def record(self, receipt: Receipt, stage: Stage) -> None:
        with atomic_write(
            f"{self._folder}/{_key(receipt.name, stage)}", Path(self._drafts)
        ) as file:
            file.write(json.dumps(receipt._asdict()).encode())

    def discard(self, name: str, stage: Stage) -> None:
        remove(self.result(name, stage))
        remove(f"{self._folder}/{_key(name, stage)}")

    def _read(self, keys: list[str]) -> list[Receipt | None]:
        paths = [f"{self._folder}/{key}" for key in keys]
        found = map_in_threads(read_stored, paths, _REQUESTS_AT_ONCE if is_url(self.output) else 1)
        return [Receipt(**own) if own and {*own} == {*Receipt._fields} else None for own in found]


def _key(name: str, stage: Stage) -> str:
    return f"{digest(name)}.{stage}.json"


def _make_folder(path: str) -> None:
    if not is_url(path):  # A store has no folders, and s3fs would make a bucket.
        Path(path).mkdir(parents=True, exist_ok=True)
