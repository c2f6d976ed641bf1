"""A column of texts, labels or numbers, however a caller holds it."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from larm.errors import InputError, InputTypeError

_ADVICE = {
    "texts": 'pass the text column, as in frame["text"], or join several into one',
    "labels": "pass one label for each text, or for multi-label data a list of names for each, as "
    "MultiLabelBinarizer.inverse_transform gives",
}


class Columns(NamedTuple):
    """The columns of a file that hold the text and the label. A model remembers them."""

    text: tuple[str, ...] = ()
    label: str | tuple[str, ...] | None = None
    separator: str | None = None  # between the labels in a cell


def one_column(given: Any, what: str) -> Any:
    """`given` as something to iterate over. A table of one column becomes that column."""
    if isinstance(given, str | bytes):
        raise InputTypeError(f"{what} must be a list, not one string: wrap it in brackets, [...]")
    if isinstance(given, Mapping | Set):
        raise InputTypeError(f"{what} must be in order: pass a list, not a {type(given).__name__}")
    shape = getattr(given, "shape", (0,))
    if not shape or not (hasattr(given, "__iter__") or hasattr(given, "__getitem__")):
        raise InputTypeError(f"{what} must be a list, a Series or an array, not {given!r:.40}")
    if hasattr(type(given), "toarray"):  # A DataFrame has an attribute for each of its columns.
        raise InputTypeError(f"{what} must be given as they are, not as a sparse matrix")
    if len(shape) == 1:
        return _without_dictionary(given)
    if shape[1:] != (1,):
        raise InputTypeError(
            f"{what} must be one column, but this {type(given).__name__} has the shape "
            f"{tuple(shape)}: {_ADVICE.get(what, 'pass that column')}"
        )
    if hasattr(type(given), "column"):  # Arrow
        return _without_dictionary(given.column(0))
    return getattr(given, "iloc", given)[:, 0]


def _without_dictionary(column: Any) -> Any:
    """On its way to NumPy, a null in an Arrow dictionary column would become some value."""
    is_dictionary = hasattr(type(column), "null_count") and hasattr(
        getattr(column, "type", None), "index_type"
    )
    return column.cast(column.type.value_type) if is_dictionary else column


def check_count(count: int, rows: int, what: str = "labels", row: str = "text") -> None:
    if count != rows:
        raise InputError(f"there are {rows:,} {row}s but {count:,} {what}: give one for each {row}")
