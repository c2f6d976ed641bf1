"""Columns as lines of JSON or CSV. Arrow's kernels do the work, with no Python for each row."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow
import pyarrow.compute as kernels

from larm.arrays import Array
from larm.tables.batches import as_list, quotes_and_controls, split_into_strings
from larm.tables.profiles import NUMBER

_BETWEEN_LABELS = "|"
_ESCAPES = [orjson.dumps(chr(code))[1:-1] for code in range(128)]
_GROWTH = np.array([len(escaped) - 1 for escaped in _ESCAPES])
_FORMULA = r"^([\t\r]|[\s\p{Z}]*[-=+@＝＋－＠])"
# These end a line to some readers of lines. In JSON, a raw CR can only be space between values.
_LINE_BREAKS = {c.encode(): b"\\u%04x" % ord(c) for c in "\x85\u2028\u2029"}


def as_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _printed)
    except orjson.JSONEncodeError:  # A lone surrogate, or a huge integer.
        return json.dumps(value, default=_printed, separators=(",", ":")).encode()


def as_text(value: Any) -> str | None:
    """A tuple is a text's labels."""
    if isinstance(value, tuple):
        value = _BETWEEN_LABELS.join(map(str, value))
    if isinstance(value, dict | list):
        return as_json(value).decode()
    return None if value is None else _printed(value).encode(errors="backslashreplace").decode()


def _printed(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def json_lines(keys: Sequence[str], columns: Sequence[Any]) -> bytes:
    return _content(_joined([*_members(keys, columns), "\n"]))


def spliced_lines(keys: Sequence[str], columns: Sequence[Any], objects: list[bytes]) -> bytes:
    """Each JSON object's own bytes, with the columns' members put in front."""
    own = kernels.ascii_trim_whitespace(pyarrow.array(objects, pyarrow.binary()).view("string"))
    if not columns:
        return _content(_joined([own, "\n"]))
    comma = kernels.if_else(kernels.match_substring(own, '"'), ",", "")
    return _content(
        _joined([*_members(keys, columns)[:-1], comma, kernels.ascii_ltrim(own, "{"), "\n"])
    )


def on_their_lines(content: bytes) -> bytes:
    if not content.isascii():
        for raw, escaped in _LINE_BREAKS.items():
            content = content.replace(raw, escaped) if raw[-1] in content else content
    return content.replace(b"\r", b" ") if b"\r" in content else content


def _members(keys: Sequence[str], columns: Sequence[Any]) -> list[Any]:
    pieces: list[Any] = []
    for key, column in zip(keys, columns, strict=True):
        pieces += [f"{',' if pieces else '{'}{as_json(key).decode()}:", *_json_pieces(column)]
    return [*pieces, "}"]


def _json_pieces(column: Any) -> list[Any]:
    """Arrays and constants, which give each cell's JSON when they are joined."""
    kind, types = column.type, pyarrow.types
    if types.is_string(kind) or types.is_large_string(kind):
        pieces = ['"', _escaped(column.cast(pyarrow.string()) if kind != "string" else column), '"']
    elif types.is_integer(kind) or types.is_boolean(kind):
        pieces = [column.cast(pyarrow.string())]
    elif types.is_float64(kind):
        numbers = np.ascontiguousarray(column.to_numpy(zero_copy_only=False))
        printed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
        pieces = [split_into_strings(printed[1:-1] + b"," * bool(len(column)), b",")]
    elif types.is_struct(kind) and kind.num_fields:
        pieces = _members([field.name for field in kind], column.flatten())
    elif types.is_list(kind) or types.is_fixed_size_list(kind):
        ends = kernels.list_value_length(column).fill_null(0).to_numpy().cumsum()
        items = _joined(_json_pieces(column.flatten()))
        lists = pyarrow.ListArray.from_arrays(np.append(0, ends).astype(np.int32), items)
        pieces = ["[", kernels.binary_join(lists, ","), "]"]
    else:
        return [pyarrow.array([as_json(cell) for cell in as_list(column)], pyarrow.string())]
    if column.null_count:
        return [kernels.if_else(column.is_valid(), _joined(pieces), "null")]
    return pieces


def _escaped(column: Any) -> Any:
    """Arrow's `replace_substring` would search each string by itself, for each character."""
    content, offsets = _content(column), _offsets(column)
    codes = np.frombuffer(content, np.uint8)
    places = quotes_and_controls(codes)
    if b"\\" in content:
        places = np.sort(np.append(places, np.flatnonzero(codes == ord("\\"))), kind="stable")
    if not len(places):
        return column
    for code in np.bincount(codes[places]).nonzero()[0][::-1]:  # The backslash comes first.
        content = content.replace(bytes([code]), _ESCAPES[code])
    growth, offsets = np.append(0, _GROWTH[codes[places]].cumsum()), offsets - offsets[0]
    offsets = (offsets + growth[np.searchsorted(places, offsets)]).astype(np.int32)
    return pyarrow.StringArray.from_buffers(
        len(column), *map(pyarrow.py_buffer, (offsets, content))
    )


def csv_lines(columns: Sequence[Any], delimiter: str) -> bytes:
    """A column is an Arrow array or a list."""
    pieces = [piece for column in columns for piece in (_csv_cells(column, delimiter), delimiter)]
    return _content(_joined([*pieces[:-1], "\r\n"]))


def _csv_cells(column: Any, delimiter: str) -> Any:
    """A leading apostrophe makes a spreadsheet show a formula as text. Numbers need none."""
    kind = getattr(column, "type", pyarrow.null())
    if pyarrow.types.is_integer(kind) or pyarrow.types.is_float64(kind):
        printed = _joined(_json_pieces(column))
        return kernels.if_else(kernels.equal(printed, "null"), "", printed)
    if not pyarrow.types.is_string(kind):
        column = pyarrow.array([as_text(cell) for cell in as_list(column)], pyarrow.string())
    column = column.fill_null("")
    if (is_formula := kernels.match_substring_regex(column, _FORMULA)).true_count:
        is_number = kernels.match_substring_regex(column, f"^({NUMBER.pattern})$")
        inert = _joined(["'", column])
        column = kernels.if_else(kernels.and_not(is_formula, is_number), inert, column)
    if (needs_quotes := kernels.match_substring_regex(column, f'[{delimiter}"\r\n]')).true_count:
        quoted = _joined(['"', kernels.replace_substring(column, '"', '""'), '"'])
        column = kernels.if_else(needs_quotes, quoted, column)
    return column


def _joined(pieces: list[Any]) -> Any:
    merged: list[Any] = []
    for piece in pieces:
        is_run = merged and isinstance(piece, str) and isinstance(merged[-1], str)
        merged.append(merged.pop() + piece if is_run else piece)
    return kernels.binary_join_element_wise(*merged, "") if len(merged) > 1 else merged[0]


def _content(strings: Any) -> bytes:
    start, end = _offsets(strings)[[0, -1]]
    return bytes(memoryview(strings.buffers()[2])[start:end]) if start < end else b""


def _offsets(strings: Any) -> Array:
    offsets = np.frombuffer(strings.buffers()[1] if len(strings) else bytes(4), np.int32)
    return offsets[strings.offset :][: len(strings) + 1] if len(strings) else offsets
