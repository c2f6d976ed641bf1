"""From cells to labels or scores, in the forms in which people save them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from larm.errors import InputError, notice
from larm.labels import MOST_LABELS_OF_A_TEXT, Label, LabelMatcher
from larm.labels.joined import printed_list, refuse_joined
from larm.tables.batches import Batch, ticked
from larm.tables.columns import Chooser
from larm.tables.profiles import NUMBER, is_ticked
from larm.tables.table import Table, is_blank

_MADE_INERT = ("'-", "'+", "'=", "'@")  # how labels start that predict kept from being formulas
_ESCAPES = {r"\n": "\n", r"\r\n": "\n", r"\r": "\r", r"\\n": r"\n", r"\t": "\t", "tab": "\t"}
_RANGE = re.compile(r"\[-?[\d.]+, ?-?[\d.]+\]")  # no list, if all are like it
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


class LabelReader:
    """Gives each row its label, or None. From the first batch with several on, it gives tuples."""

    def __init__(
        self,
        table: Table,
        chooser: Chooser,
        names: Sequence[str],
        separator: str | None,
        classes: list[Label] | None,
        are_lists: bool,
    ) -> None:
        if separator == "":
            raise InputError("--multi-label takes what stands between labels, such as '|'")
        self._chooser, self._names, self._classes = chooser, names, {*(classes or ())}
        self._known = classes or []
        self._separator = _ESCAPES.get(separator or "", separator)
        self._are_lists = are_lists or bool(separator)
        self._are_ticks = len(names) > 1 and _stand_for_labels(names, chooser)
        self._counts, self._has_several = Counter[Label](), False
        self._is_many_hot = False
        self._class_names = table.class_names.get(names[0]) if len(names) == 1 else None
        self._renamed: dict[Any, Label] = {}
        if len(names) == 1:
            printed = {n for n in chooser.profile(names[0]).distinct if printed_list(n) is not None}
            if all(map(_RANGE.fullmatch, printed)) and [1, 0] not in [*map(printed_list, printed)]:
                self._classes |= printed
            sample = [*map(self._opened, chooser.cells(names[0]))]
            lists = [cell for cell in sample if isinstance(cell, list)]
            self._is_many_hot = (
                len({len(cell) for cell in lists}) == 1
                and all(item in (0, 1) for cell in lists for item in cell)
                and (len(lists[0]) > 2 or [1, 0] in lists)
            )
        if classes and self._class_names:
            self._renamed = _names_if_known(self._class_names, classes)

    def look_ahead(self, batches: Iterable[Batch]) -> None:
        """Whether an empty cell counts depends on whether a later row has several labels."""
        for batch in batches:
            if not self._are_lists:
                self._sets(batch)

    def read(self, batch: Batch) -> list[Any]:
        sets = self._sets(batch)
        self._counts.update(chain.from_iterable(filter(None, sets)))
        return sets if self._are_lists else [own[0] if own else None for own in sets]

    def finish(self) -> None:
        """Refuse joined labels that a model lacks, or that the given separator did not split."""
        if self._known or (self._separator and not self._has_several):
            matcher = LabelMatcher(self._known)
            unknown = {n: count for n, count in self._counts.items() if matcher.position(n) is None}
            refuse_joined(Counter(unknown), self._known)

    def _sets(self, batch: Batch) -> list[tuple[Label, ...] | None]:
        columns = [self._read_column(batch, name) for name in self._names]
        sets = columns[0]
        if len(columns) > 1:
            sets = [(*dict.fromkeys(n for own in row for n in own or ()),) for row in zip(*columns)]  # noqa: B905
            has_none = self._are_ticks and () in sets
            self._are_lists = self._are_lists or has_none
        sizes = [len(own or ()) for own in sets]
        if (most := max(sizes, default=0)) > 1:
            where = batch.where(sizes.index(most))
            if most > MOST_LABELS_OF_A_TEXT:
                raise InputError(
                    f"{where} has {most:,} labels; the most is {MOST_LABELS_OF_A_TEXT}"
                )
            if not self._are_lists:
                notice(f"{where} has several labels, so this is multi-label data")
            self._are_lists = self._has_several = True
        return sets

    def _read_column(self, batch: Batch, name: str) -> list[tuple[Label, ...] | None]:
        found, known = [], dict[str, tuple[Label, ...] | None]()
        for row, cell in enumerate(batch.cells(name)):
            try:
                if type(cell) is not str:
                    found.append(self._labels(cell, name))
                else:
                    found.append(
                        known.get(cell) or known.setdefault(cell, self._labels(cell, name))
                    )
            except ValueError as error:
                problem = f"has {error} in {name!r}, in {batch.unit} {batch.numbers[row]:,}"
                raise self._chooser.unsettled(problem, "--label") from None
        return found

    def _labels(self, cell: Any, name: str) -> tuple[Label, ...] | None:
        """Among lists, an empty cell or a bare fastText line is a text that has no label."""
        if self._are_ticks:
            if (is_set := is_ticked(cell)) is None:
                raise ValueError(f"{cell!r:.40}, which is neither yes nor no,")
            return (name,) if is_set else ()
        if is_blank(cell := self._opened(cell)):
            return () if cell == "" or self._separator else None
        if self._is_many_hot and isinstance(cell, list):
            cell = [at for at, is_set in enumerate(cell) if is_set]
        if cell == -1 and self._class_names:
            return None
        items = [
            item for item in (cell if isinstance(cell, list) else [cell]) if not is_blank(item)
        ]
        if any(isinstance(item, dict | list) for item in items):
            raise ValueError("an object as its label")
        labels = (item if isinstance(item, int | float) else str(item).strip() for item in items)
        return (*dict.fromkeys(self._renamed.get(label, label) for label in labels),)

    def _opened(self, cell: Any) -> Any:
        """As a list, if it is one in any form."""
        if isinstance(cell, bytes):
            cell = cell.decode(errors="backslashreplace")
        if isinstance(cell, str) and self._chooser.is_own_output and cell.startswith(_MADE_INERT):
            cell = cell[1:]
        if isinstance(cell, str) and cell not in self._classes:
            if (items := printed_list(cell, self._separator)) is not None:
                return items
            return cell.split(self._separator) if self._separator else cell
        return cell if (keys := ticked(cell)) is None else keys


def _stand_for_labels(names: Sequence[str], chooser: Chooser) -> bool:
    """Whether each column is one label's. Otherwise, like tag1 and tag2, they hold labels."""
    profiles = [*map(chooser.profile, names)]
    if len({re.sub(r"[\W\d_]", "", name) for name in names}) == 1:
        return all(profile.is_ticks for profile in profiles)
    return any(profile.is_numeric or (profile.values and profile.is_ticks) for profile in profiles)


def _names_if_known(names: list[str], classes: list[Label]) -> dict[Any, Label]:
    """The file's names for its class numbers, if a model knows those better than the numbers."""
    matcher = LabelMatcher(classes)
    by_number, by_name = (
        sum(matcher.position(label) is not None for label in kind)
        for kind in (range(len(names)), names)
    )
    if by_name < max(by_number, 1):
        return {}
    notice("Class numbers were matched by the names in the file's metadata")
    return dict(enumerate(names))


class ScoreReader:
    """Gives each row its number, or None. The column's own cells show what 1,234 means."""

    def __init__(self, table: Table, chooser: Chooser, name: str) -> None:
        self._source, self._name = table.source, name
        cells = [cell.strip() for cell in chooser.cells(name) if isinstance(cell, str)]
        sure = "".join(
            c for c in cells if NUMBER.fullmatch(c) and not _MAY_BE_THOUSANDS.fullmatch(c)
        )
        is_european = table.delimiter == ";" and not all("." in cell for cell in cells if cell)
        self._marks = {*sure} & {".", ","} or {"," if is_european else "."}

    def read(self, batch: Batch) -> list[Any]:
        scores = list[float | None]()
        for row, cell in enumerate(batch.cells(self._name)):
            try:
                scores.append(None if is_blank(cell) else self._number(cell))
            except ValueError as error:
                self._source.bad_row(
                    f"{batch.where(row)}: {self._name!r} is {cell!r:.40}, {error}."
                )
                scores.append(None)
        return scores

    def _number(self, cell: Any) -> float:
        text = str(cell).strip().replace("\u2212", "-")
        if isinstance(cell, str) and (match := _MAY_BE_THOUSANDS.fullmatch(text)):  # noqa: SIM102
            if self._marks != {match[1]}:
                raise ValueError(
                    "which may be a fraction or thousands: write one decimal mark only"
                )
        if not NUMBER.fullmatch(text) or math.isinf(number := float(text.replace(",", "."))):
            raise ValueError("which is no number: mend or empty that cell")
        return number
