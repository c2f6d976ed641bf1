"""Corpora for the tests of larm filter."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from xopen import xopen

from larm.tables.folder import JOURNAL

SPORTS = "The striker scored twice in the cup final, said the coach after the match"
NAMES = ["a.jsonl", "b.jsonl.gz", "deep/c.jsonl.zst", "deep/d.json.bz2", "e.jsonl.xz", "f.parquet"]


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path, row_group_size=25)
    else:
        with xopen(path, "w", threads=0) as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with xopen(path, threads=0) as file:
        return [*map(json.loads, file)]


def files(folder):
    paths = (path for path in sorted(folder.rglob("*")) if JOURNAL not in path.parts)
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def records(folder):
    return [record for name in files(folder) for record in read(folder / name)]


def ids(folder):
    return sorted(record["id"] for record in records(folder))


def times(folder):
    return {name: (folder / name).stat().st_mtime_ns for name in files(folder)}
