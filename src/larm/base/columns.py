"""Columns of values, whichever library or file they come from."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from larm.base.errors import InputTypeError

_ADVICE = {
    "texts": 'pass the text column, as in frame["text"], or join several into one',
    "labels": "pass one label for each text; multi-label classification is not offered",
}


class Columns(NamedTuple):
    """The columns of a file that hold the text and the label. A model remembers them."""

    text: tuple[str, ...] = ()
    label: str | None = None


def one_column(given: Any, what: str) -> Any:
    """`given` as something to iterate over. A table of one column becomes that column."""
    if isinstance(given, str | bytes):
        raise InputTypeError(f"{what} must be a list, not one string: wrap it in brackets, [...]")
    if isinstance(given, Mapping | Set):
        raise InputTypeError(f"{what} must be in order: pass a list, not a {type(given).__name__}")
    shape = getattr(given, "shape", (0,))
    if not shape or not (hasattr(given, "__iter__") or hasattr(given, "__getitem__")):
        raise InputTypeError(f"{what} must be a list, a Series or an array, not {given!r:.40}")
    if hasattr(given, "toarray"):
        raise InputTypeError(f"{what} must be given as they are, not as a sparse matrix")
    if len(shape) == 1:
        return given
    if shape[1:] != (1,):
        raise InputTypeError(
            f"{what} must be one column, but this {type(given).__name__} has the shape "
            f"{tuple(shape)}: {_ADVICE.get(what, 'pass that column')}"
        )
    if hasattr(given, "column"):  # Arrow
        return given.column(0)
    return getattr(given, "iloc", given)[:, 0]
