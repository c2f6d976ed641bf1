"""Open a user's data as a table. A file's content decides its format, not its name."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import unquote

from larm.errors import InputError, notice
from larm.files import FileInfo, absolute, entry
from larm.tables.batches import Batch, Columnar, Records, in_batches
from larm.tables.decoding import as_utf8, not_in, open_source, read_blocks, read_chunks, read_text
from larm.tables.folder import (
    EARLIER,
    JOURNAL,
    PART_NAME,
    Found,
    find_files,
    refuse_copies,
    sort_files,
    sources_of,
    warn_of_left_out,
)
from larm.tables.json_records import read_json
from larm.tables.lines import is_fasttext, read_fasttext, read_lines
from larm.tables.table import Source, Table, format_suffix

FORMATS = ("csv", "json", "fasttext", "lines")
_TABLES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"}
_SPLIT = re.compile(r"(?<![a-z])(train|test|val|dev)(?:ing|id|idation)?(?![a-z])")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_JSON_START = re.compile(
    r'\s*(\{\s*["}]|\[\s*(\{\s*["}]|\[[\["\d]|"[^"\n]*("\s*[,\]]|\\")|\]\s*$))'
)
_JSON_LINE = re.compile(r'(?m)^[ \t]*\{[ \t]*(".*|)(\}[ \t\r]*$|.\Z)')
_MARKUP = re.compile(r"(?i)\s*(<(!doctype|html|head|meta|table|style|\?xml)\b|MIME-Version:)")
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file: save it as xlsx or CSV",
    rb"%PDF-": "a PDF: export the table as CSV",
    rb"WARC/\d": "a web archive (WARC or WET): convert it to JSON Lines, as datatrove does",
    rb"version https://git-lfs": "a Git LFS pointer, not the data: fetch that with git lfs pull",
    rb"(\.\./)*(\.git)?/annex/objects/": "a git-annex pointer, not the data: use git annex get",
    rb"7z\xbc\xaf|Rar!\x1a|PK\x05\x06|.{257}ustar(\0|  \0)": "an archive: unpack it",
    rb"\x04\x22\x4d\x18": "packed with LZ4: unpack it",
    rb"ARROW1\0|\xff{4}..\0\0": "an Arrow file: save it as Parquet",
    rb"SQLite format 3\0": "an SQLite database: export the table as CSV",
    rb"\x80[\x02-\x05]": "a Python pickle: save it as CSV or Parquet",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image, not text",
}


@contextmanager
def open_table(source: Source) -> Iterator[Table]:
    if source.format not in (None, *FORMATS):
        raise InputError(f"--format takes one of {', '.join(FORMATS)}, not {source.format!r}")
    with ExitStack() as stack:
        own = None if source.path == "-" or source.is_corpus else entry(source.path)
        if source.path == "-" or source.is_corpus or (own and not own.is_folder):
            yield _read_file(source, stack)
        else:
            yield _read_folder(find_files(source.path), source, stack)


def _read_file(source: Source, stack: ExitStack) -> Table:
    file = stack.enter_context(open_source(source))
    source = replace(source, is_live=source.is_live and not file.seekable())
    chunks: Iterator[bytes] = stack.enter_context(closing(read_chunks(file, source)))
    first = next(filter(None, chunks), b"")
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, first, re.DOTALL):
            raise InputError(f"{source.name} is {what}")
    chunks = chain([first], chunks)
    if first.startswith(b"PAR1") and b"\0" in first:
        from larm.tables.parquet import read_parquet

        return read_parquet(_seekable(file, first, chunks, stack), source)
    if first.startswith(b"PK\x03\x04") and not source.is_corpus:
        from larm.tables.spreadsheet import read_spreadsheet

        return read_spreadsheet(_seekable(file, first, chunks, stack), source)
    if not first and format_suffix(source.path) in (".parquet", ".xlsx"):
        raise InputError(f"{source.name} has no bytes: copy it again")
    chunks = as_utf8(chunks, source)
    head = next(chunks, b"")
    kind, chunks = _format_of(head, source), chain([head], chunks)
    if kind == "json":
        table = read_json(head, chunks, source)
        table.position = file.tell
        return table
    if kind == "csv":
        from larm.tables.delimited import read_delimited

        return read_delimited(read_blocks(chunks), source)
    return (read_lines if kind == "lines" else read_fasttext)(read_blocks(chunks), source)


def _seekable(file: Any, first: bytes, chunks: Iterator[bytes], stack: ExitStack) -> Any:
    """These formats keep their index at the end, so a pipe or a packed file is copied out first."""
    if file.seekable():
        place, _, start = file.tell(), file.seek(0), file.read(4)
        if start == first[:4]:
            return file
        file.seek(place)
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(chunks)
    return copy


def _format_of(first: bytes, source: Source) -> str:
    head, suffix = first[:200_000].decode(errors="ignore"), format_suffix(source.path)
    start = head.rstrip("\x1a\0")[:4000]
    if start.count("\0") > max(1, len(start) / 40):  # Such as UTF-16 without its mark.
        raise InputError(
            f"{source.name}, line 1: {not_in('text')} Others are utf-16le and utf-16be."
        )
    if source.is_corpus:
        if head.strip() and not _JSON_LINE.search(head):
            raise InputError(
                f"{source.name} is neither Parquet nor JSON Lines: save it with one JSON object on "
                "each line"
            )
        return "json"
    if source.format or source.delimiter or source.quote:
        return source.format or "csv"
    is_no_workbook = suffix in (".xls", ".xlsx") and head.lstrip().startswith("<")
    if is_no_workbook or (_MARKUP.match(head) and suffix not in ("", ".txt")):
        raise InputError(
            f"{source.name} is HTML or XML, whatever its name: open it in a spreadsheet and save "
            "it as xlsx or CSV. If it was downloaded, it may be an error page. If its lines are "
            "the data, name their --format."
        )
    if _JSON_START.match(head[:10_000]) or suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    lines = [line for line in re.split("[\r\n]", head, maxsplit=200)[:200] if line.strip()]
    return "fasttext" if is_fasttext(lines, source) else "csv"


def _read_folder(found: Found, source: Source, stack: ExitStack) -> Table:
    """The shards of one table; or else a folder for each class, with a file for each text."""
    shards, others = sort_files(found, _is_table)
    if not shards or sum(file.name[0] not in "._" for file in others) > len(shards):
        return _read_texts(found, source)
    warn_of_left_out(others)
    paths = {absolute(shard.path) for shard in shards}
    filtered = (file.path.removesuffix(JOURNAL) for file in found.files if file.name == JOURNAL)
    made = tuple(folder for folder in filtered if paths & sources_of(folder.rstrip("/")))
    if fresh := [shard for shard in shards if not shard.path.startswith(made)]:
        warn_of_left_out(sorted({*shards} - {*fresh}), EARLIER)
        shards = fresh
    refuse_copies(shard.path for shard in shards)
    notice(f"{source.path} is read as one table, from {len(shards):,} files")
    names = [*map(found.name_of, shards)]
    splits = sorted({split for name in names for split in _SPLIT.findall(name.lower())})
    if len(splits) > 1 and source.is_labelled and entry(source.path):
        raise InputError(
            f"{source.path} holds the splits {', '.join(splits)}: name one, by its file, its "
            f'folder or a quoted glob. "{found.root}/**" reads them all'
        )
    filled = [shard for shard in shards if shard.size] or shards
    tables = stack.enter_context(closing(_shard_tables(found, filled, source)))
    first = next(tables)
    while not first.head and (later := next(tables, None)):
        first = later
    table = replace(first, source=source, batches=_one_table(first, tables))
    folders = {name.split("/")[0] for name in names}
    if len(folders) > 1 and all("/" in name and "=" not in name for name in names):
        table.subfolders = [f"{found.root}/{folder}" for folder in sorted(folders)]
    return table


def _is_table(name: str) -> bool:
    """In a class's folder, a plain .json file is a text."""
    *folders, last = name.split("/")
    is_text = last.lower().endswith(".json") and not all("=" in folder for folder in folders)
    return format_suffix(last) in (_TABLES if is_text else {*_TABLES, ".json"}) or bool(
        PART_NAME.match(last)
    )


def _shard_tables(
    found: Found, shards: list[FileInfo], source: Source
) -> Generator[Table, None, None]:
    source = replace(source, more=(), is_live=False)
    for shard in shards:
        # Spark keeps the columns by which it partitions in the names of folders.
        pairs = (folder.partition("=") for folder in found.name_of(shard).split("/")[:-1])
        partition = {k: None if v == _NO_PARTITION else unquote(v) for k, eq, v in pairs if eq}
        with ExitStack() as stack:
            table = _read_file(replace(source, path=shard.path), stack)
            if added := {k: v for k, v in partition.items() if k not in table.columns}:
                table = _with_constants(table, added)
            source = replace(source, expected=tuple({*source.expected, *table.columns}))
            source = source if table.has_header else replace(source, header=False)
            yield table


def _with_constants(table: Table, added: dict[str, str | None]) -> Table:
    import pyarrow

    def extended(batch: Batch) -> Batch:
        if not isinstance(batch, Columnar):
            for problem in (problems := batch.texts([*added])[1]).values():
                table.source.bad_row(problem)
            batch = batch.take([row for row in range(len(batch)) if row not in problems])
            return Records(
                batch.file, batch.unit, batch.numbers, [r | added for r in batch.exact()]
            )
        columns = [*batch.arrow.columns, *([value] * len(batch) for value in added.values())]
        return replace(batch, arrow=pyarrow.record_batch(columns, schema=schema))

    schema = table.schema
    for name in added if schema else ():
        schema = schema.append(pyarrow.field(name, pyarrow.string()))
    declared = table.declared and [*table.declared, *added]
    return replace(table, batches=map(extended, table.batches), declared=declared, schema=schema)


def _one_table(first: Table, others: Iterator[Table]) -> Iterator[Batch]:
    yield from first.batches
    for table in others:
        if table.class_names != first.class_names:
            raise InputError(f"{table.name} numbers its classes unlike {first.name}")
        if table.declared and (odd := {*table.declared} ^ {*first.columns}) and table.head:
            raise InputError(
                f"{table.name} and {first.name} are not shards of one table: only one has the "
                f"column {min(odd)!r}. Name one file, or move the other."
            )
        yield from table.batches


def _read_texts(found: Found, source: Source) -> Table:
    names = {found.name_of(file): file for file in found.visible}
    if table := next((name for name in names if format_suffix(name) in _TABLES), None):
        raise InputError(
            f"{source.path} holds both tables, such as {table}, and files that are one text each: "
            "name a table or a quoted glob, or move the others away"
        )
    inner = defaultdict[str, set[str]](set)
    for label, *folders, _ in (name.split("/") for name in names if "/" in name):
        inner[label].update(folders[:1])
    kinds = [frozenset(folders) for folders in inner.values() if len(folders) > 1]
    if len(set(kinds)) < len(kinds) and source.is_labelled:
        raise InputError(
            f"the folders in {source.path} hold the same subfolders. If those are the classes, "
            f"name {found.root}/{min(inner)} or another; if not, name each class's folder"
        )

    def record(name: str) -> dict[str, Any]:
        text = read_text(replace(source, path=names[name].path, more=(), is_live=False))
        return {"path": name, "label": name.split("/")[0] if "/" in name else None, "text": text}

    batches = in_batches(source.path, "file", enumerate(map(record, names), 1))
    return Table(source, batches, ["path", "label", "text"])
