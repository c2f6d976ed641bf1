"""What a column's cells look like."""

import re
from collections.abc import Sequence
from typing import Any

from larm.tables.table import is_blank

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]{2,}")


class Profile:
    def __init__(self, rows: Sequence[list[Any]], at: int) -> None:
        cells = (row[at] for row in rows if at < len(row))
        self.values = [str(cell).strip()[:200] for cell in cells if not is_blank(cell)]
        self.distinct = set(self.values)

    @property
    def is_numeric(self) -> bool:
        return bool(self.values) and all(map(NUMBER.fullmatch, self.distinct))

    @property
    def repeats(self) -> bool:
        """As labels do: a few values, many times."""
        count = len(self.values)
        return len(self.distinct) <= (count / 2 if count > 20 else count - 1)

    @property
    def words(self) -> float:
        """The mean number of words. A path or an address without a space counts as one."""
        sample = self.values[:200]
        counts = (
            len(_WORD.findall(v)) if " " in v or not v.isascii() else len(_WORD.findall(v)[:1])
            for v in sample
        )
        return sum(counts) / max(len(sample), 1)

    @property
    def is_prose(self) -> bool:
        return self.words >= 6 or (self.words >= 2 and not self.repeats)
