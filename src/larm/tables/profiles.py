"""What cells look like: numbers, dates, ticks, labels or prose."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from larm.tables.table import is_blank

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
# A date, a time or an e-mail address.
STAMP = re.compile(
    r"(\d{1,4}([-/.])(\d\d?|\w{3})\2\d{1,4}|\d\d?:\d\d|\w{3,9} \d\d?, \d{4}|\d\d? \w{3,9} \d{4})"
    r"([T ,]*[\d:.]+)?( ?([AaPp][Mm]|[A-Z]{1,4}|[-+][\d:]+)){0,3}|[^@\s]+@[^@\s]+\.\w+"
)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]{2,}")
_TICKS = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "x", "✓", "✔"), True)
_TICKS |= dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), False)


def is_ticked(cell: Any) -> bool | None:
    """Of a column that stands for one label. None if the cell says neither."""
    return False if is_blank(cell) else _TICKS.get(str(cell).strip().lower())


class Profile:
    """What a column's cells look like."""

    def __init__(self, cells: Iterable[Any]) -> None:
        self.values = [str(cell).strip()[:200] for cell in cells if not is_blank(cell)]
        self.distinct = set(self.values)

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]], at: int) -> Self:
        return cls(row[at] for row in rows if at < len(row))

    @property
    def varies(self) -> bool:
        return len(self.distinct) > 1

    @property
    def is_ticks(self) -> bool:
        return None not in map(is_ticked, self.distinct)

    @property
    def is_numeric(self) -> bool:
        return bool(self.values) and all(map(NUMBER.fullmatch, self.distinct))

    @property
    def is_stamps(self) -> bool:
        return bool(self.values) and all(map(STAMP.fullmatch, self.distinct))

    @property
    def repeats(self) -> bool:
        """As labels do: a few values, many times."""
        count = len(self.values)
        return len(self.distinct) <= (count / 2 if count > 20 else count - 1)

    @cached_property
    def words(self) -> float:
        """The mean number of words. A path or an address without a space counts as one."""
        sample = [] if self.is_stamps else self.values[:200]
        counts = (
            len(_WORD.findall(v)) if " " in v or not v.isascii() else len(_WORD.findall(v)[:1])
            for v in sample
        )
        return sum(counts) / max(len(sample), 1)

    @property
    def is_prose(self) -> bool:
        return self.words >= 6 or (self.words >= 2 and not self.repeats)
