"""Several labels that were saved as one."""

import re
from collections import Counter
from collections.abc import Iterable

from larm.errors import InputError
from larm.labels.matching import LABEL_PREFIX, match_key
from larm.labels.values import Label

# Names rarely hold the first, and often the last: "card" and "fee" may well make "card fee".
_PLAIN_SEPARATORS = (*"\n\r\t|;,\uff5c\uff1b\uff0c\u3001", r"\n", LABEL_PREFIX)
_COMPOUNDING = ("_", ":", "-")
_WEAK_SEPARATORS = (" and ", " ", *_COMPOUNDING)
_SEPARATORS = (*_PLAIN_SEPARATORS, "::", *"#+&/^~\u2022\u00b7", *_WEAK_SEPARATORS)
_LIST = re.compile(r"""(?s)\[(.*)\]|\{(.*)\}|c?\((\s*['"].*|\s*)\)|set\(()\)""")
_ITEM = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,;\n]+))\s*(?::\s*([\w.]+))?\s*[,;]?""")
_NUMBERS = re.compile(r"[\d\s.,-]*\d[\d\s.,-]*")


def printed_list(cell: str, separator: str | None = None) -> list[Label] | None:
    """The items of a list, a set or a many-hot object as some language prints it; else None."""
    if not (match := _LIST.fullmatch(cell.strip())):
        return None
    inside = match[match.lastindex or 0].strip()
    if _NUMBERS.fullmatch(inside):
        return [*map(_whole, inside.replace(",", " ").split())]
    if separator and not {*inside} & {*"'\""}:
        return [*inside.split(separator)]
    items = _ITEM.findall(inside)
    return ["".join(name) for *name, tick in items if tick.lower() not in ("0", "0.0", "false")]


def _whole(number: str) -> Label:
    match = re.fullmatch(r"(-?\d{1,18})(\.0*)?", number)
    return int(match[1]) if match else number


def refuse_joined(
    counts: Counter[Label], classes: Iterable[Label] = (), are_lists: bool = False
) -> None:
    """A class for each combination would be a wrong model. `classes` are known besides."""
    names = {name: count for name, count in counts.items() if isinstance(name, str)}
    known = {match_key(name) for name in (*counts, *classes)}
    for separator in _PLAIN_SEPARATORS if are_lists else _SEPARATORS:
        pieces = {name: name.split(separator) for name in names if separator in name}
        split = {name: [*filter(None, map(match_key, own))] for name, own in pieces.items()}
        split = {name: parts for name, parts in split.items() if len(set(parts)) > 1}
        joined = [name for name, parts in split.items() if known.issuperset(parts)]
        if not (joined or are_lists) and separator in _PLAIN_SEPARATORS:
            # Unlike the levels of a hierarchy, tags stand both first and later.
            firsts = {parts[0] for parts in split.values()}
            tags = firsts & {part for parts in split.values() for part in parts[1:]}
            joined = [name for name, parts in split.items() if not tags.isdisjoint(parts)]
            joined = joined if len(joined) > 0.75 * len(split) else []
        if separator == "-":  # "1-2" is a range.
            joined = [name for name in joined if not _NUMBERS.fullmatch(name)]
        if separator in _COMPOUNDING and len(joined) < 0.75 * len(split):
            continue  # Among many compound names, some are made of others.
        if len(joined) > (2 if separator in _WEAK_SEPARATORS else 0):
            remedy = f"split them with --multi-label {separator!r}, or in Python give lists"
            if are_lists:
                remedy = f"split the lists at {separator!r} too, or save them with one separator"
            raise InputError(
                f"{sum(map(names.__getitem__, joined)):,} rows have labels such as "
                f"{joined[0]!r:.60}, which look like several: {remedy}. If each is one class, "
                "state all the classes with --classes"
            )
