"""From a grid of cells to a table: title rows, the header, blank rows and unnamed columns.

CSV files and spreadsheets share this.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from larm.errors import InputError, notice
from larm.tables.columns import is_id_name, names_a_column
from larm.tables.profiles import NUMBER, STAMP, Profile
from larm.tables.table import (
    HEAD_ROWS,
    MOST_COLUMNS,
    Oddities,
    Source,
    check_width,
    is_blank,
    simplified,
    unique_names,
)

Cells: TypeAlias = list[Any]
Row: TypeAlias = tuple[int, Cells]  # where it starts, from 1, and its cells

_MOST_TITLE_ROWS, _MOST_WIDE_TITLES, _MOST_MORE_HEADERS = 20, 3, 3
# What survey tools and database shells put under the names.
_UNDER_NAMES = re.compile(r'\{"ImportId":.*|(Open-Ended )?Response|-{3,}')
_FOOTER = re.compile(r"\(\d+ rows?(\(s\))?( affected)?\)|\d+ rows? selected\.?|Completion time: .*")
_NO_VALUE = re.compile(r"(?i)\W*(n/?a|nan?|nat|null|none|unknown|missing|anonymous|tbd)?\W*|.*\d.*")


class Layout:
    """Where the table is in a grid, by the grid's first rows."""

    def __init__(self, head: list[Row], source: Source, unit: str, delimiter: str) -> None:
        self._source, self._unit, self._delimiter = source, unit, delimiter
        self.oddities = Oddities()
        filled = [row for row in head[:HEAD_ROWS] if _extent(row[1])]
        if not filled:
            raise InputError(f"{source.name} is empty: it has no rows")
        cells = [row for _, row in filled if not _is_footer(row) or row is filled[0][1]]
        if source.header is not False and _lacks_a_name(cells, source):
            cells[0], first, has_header = ["row", *cells[0]], 0, True
        else:
            first, has_header = _first_row(cells, source)
        where = self._where(filled[first][0])
        if first:
            notice(f"The table starts at {where}; what stands above it was skipped")
        if more := _more_headers(cells[first:], source) if has_header else 0:
            notice(
                f"{self._where(filled[first + more][0])} is the last of {more + 1} header rows; "
                "the first names the columns"
            )
        body = cells[first + has_header + more :]
        width = _width(cells[first] if has_header else [], body)
        check_width(width, where)
        self.header = [*cells[first], *[None] * width][:width] if has_header else None
        self.columns = unique_names(self.header or [None] * width)
        if source.header is None and not self.header:
            notice(f"{where} is data, not a header; --header overrides this")
        elif source.header is None and not names_a_column(cells[first], source):
            notice(f"{where} is the header; --no-header overrides this")
        is_from_top = not (first or has_header) and width == 1  # Blank lines are texts then.
        self.start = 0 if is_from_top else head.index(filled[first + more]) + has_header
        # Cells beyond the last name may be the tail of a text, cut at its delimiters.
        self._may_spill = len(cells[first]) if Profile.of(body, width - 1).is_prose else width
        # Where the last column may be empty, an extra empty field means that others have shifted.
        padded = Counter(map(len, cells[first:])).most_common(1)[0][0]
        self._most_fields = padded if any(_extent(row) < width for row in body) else MOST_COLUMNS

    def regular(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows of exactly the table's width."""
        width, header, note = len(self.columns), self.header, self.oddities.note
        for row in rows:
            number, cells = row
            is_usual = len(cells) == width and cells[0] and cells[-1] and cells[0] != " "
            if is_usual and cells != header:
                yield row
            elif width > 1 and _is_footer(cells):
                note("closing lines of a database's output were skipped", self._where(number))
            elif not (extent := _extent(cells)):
                if width == 1:
                    yield number, [""]
                elif len(cells) >= width:
                    note("rows with only empty cells were skipped", self._where(number))
            elif cells[:width] == header and width > 1:
                note("copies of the header were skipped", self._where(number))
            elif max(self._most_fields, width) >= len(cells) >= width >= extent:
                yield number, cells[:width]
            elif width < extent <= self._may_spill:
                note(
                    f"rows spill into unnamed columns, which were joined to {self.columns[-1]!r}",
                    self._where(number),
                )
                tail = ("" if cell is None else str(cell) for cell in cells[width - 1 : extent])
                yield number, [*cells[: width - 1], self._delimiter.join(tail)]
            else:
                self._source.bad_row(
                    f"{self._where(number)}: {extent if extent > width else len(cells)} fields, "
                    f"where the table has {width}. Put quotes around cells that hold the delimiter "
                    "or a line break, or say how the file is written with --delimiter, --quote or "
                    "--format."
                )

    def _where(self, number: int) -> str:
        return f"{self._source.name}, {self._unit} {number:,}"


def _is_plainly_a_header(cells: Cells, source: Source) -> bool:
    """Two usual names, or one and an id's."""
    names = [c for c in cells[:100] if names_a_column([c], source) or is_id_name(str(c)[:100])]
    return len(set(names)) > 1 and names_a_column(cells, source)


def _lacks_a_name(rows: list[Cells], source: Source) -> bool:
    """R writes a name before each row, and no column name above those."""
    names, *body = rows
    if not body or {len(row) for row in body} != {len(names) + 1} or is_id_name(str(names[0])):
        return False
    ids, last = Profile.of(body, 0), [row[-1] for row in body]
    if len(ids.distinct) < len(body) or all(is_blank(c) or str(c)[0] == " " for c in last):
        return False
    if names_a_column(names, source):
        return not (ids.is_prose or _is_plainly_a_header(body[0], source))
    return ids.is_numeric and not any(" " in str(name) for name in names)


def _more_headers(rows: list[Cells], source: Source) -> int:
    """How many rows under the first belong to the header: questions, ids or rules."""
    count = 0
    for at, cells in enumerate(rows[1 : 1 + _MOST_MORE_HEADERS], 1):
        filled, below = [str(cell) for cell in cells if not is_blank(cell)], rows[at + 1 :]
        marks = sum(bool(_UNDER_NAMES.fullmatch(cell)) for cell in filled)
        if marks == len(filled) > 1 or "Open-Ended Response" in filled:
            count = at
        elif any(NUMBER.fullmatch(cell) or STAMP.fullmatch(cell[:200]) for cell in filled):
            break
        elif at == count + 1 and not source.header and len(filled) > 1:
            typed = rows[at + _MOST_MORE_HEADERS :] or below[-1:]
            stamps, numbers = _names_over_values(cells, typed)
            pairs = zip(cells, rows[0], strict=False)
            echoes = [
                str(name) for cell, name in pairs if simplified(cell) == simplified(name) != ""
            ]
            is_name = stamps or numbers > 1 or (numbers and echoes) or any(map(is_id_name, echoes))
            is_name = is_name or _asks_for_labels(cells, typed)
            count += bool(is_name and not _recurs(cells, below))
    return count


def _asks_for_labels(cells: Cells, below: list[Cells]) -> bool:
    asked = (
        Profile.of(below, at) for at, cell in enumerate(cells[:100]) if str(cell).endswith("?")
    )
    return any(p.values and p.repeats and p.words < 3 and _is_question("?", p) for p in asked)


def _names_over_values(cells: Cells, below: list[Cells]) -> tuple[int, int]:
    """How many of the cells are words above a column of dates or addresses; and of numbers."""
    words = (at for at, cell in enumerate(cells[:100]) if not _NO_VALUE.fullmatch(str(cell)[:200]))
    profiles = [Profile.of(below, at) for at in words if "@" not in str(cells[at])]
    return sum(p.is_stamps for p in profiles), sum(p.is_numeric for p in profiles)


def _is_footer(cells: Cells) -> bool:
    return _extent(cells) == 1 and bool(_FOOTER.fullmatch(str(cells[0])))


def _extent(cells: Cells) -> int:
    """The number of cells up to the last that is filled."""
    return next((at for at in range(len(cells), 0, -1) if not is_blank(cells[at - 1])), 0)


def _first_row(rows: list[Cells], source: Source) -> tuple[int, bool]:
    """Where the table starts, after any title rows, and whether that row is a header."""
    usual = Counter(map(_extent, rows[-HEAD_ROWS // 2 :][::-1])).most_common(1)[0][0]
    for at, cells in enumerate(rows[:_MOST_TITLE_ROWS] if source.header is not False else []):
        if _is_plainly_a_header(cells, source):
            return at, True
        if _recurs(cells, rows[at + 1 :]) or (_extent(cells) == usual and at >= _MOST_WIDE_TITLES):
            break
    first = 0
    for at, cells in enumerate(rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]):
        count = sum(not is_blank(cell) for cell in cells)
        # A title is short of cells, and none of them is a value or a name of the table.
        is_title = (count == 1 < usual or _extent(cells) < usual) and not _recurs(
            cells, rows[at + 1 :]
        )
        is_index_header = count == 1 and is_blank(cells[0]) and _extent(cells) == usual
        is_id = NUMBER.fullmatch(str(cells[0])) and len(cells) == usual
        if (
            not is_title
            or is_id
            or is_index_header
            or (count > 1 and names_a_column(cells, source))
        ):
            break
        first = at + 1
    if source.header is not None:
        return first, source.header
    return first, _is_header(rows[first], rows[first + 1 :], source)


def _recurs(cells: Cells, below: list[Cells]) -> bool:
    return any(
        str(cell).strip() in Profile.of(below, at).distinct for at, cell in enumerate(cells[:100])
    )


def _is_header(cells: Cells, below: list[Cells], source: Source) -> bool:
    if below and [str(cell) for cell in cells] == [str(at) for at in range(len(cells))]:
        return (
            len(cells) > 1
            and Profile.of(below, len(cells) - 1).words + Profile.of(below, 0).words > 1
        )
    named = [(at, str(cell).strip()) for at, cell in enumerate(cells[:100]) if not is_blank(cell)]
    if _recurs(cells, [row for row in below if row != cells]):
        return False
    if names_a_column(cells, source):
        return True
    if any(NUMBER.fullmatch(name) for _, name in named):
        return False
    # A name is unlike its column: a word over dates or numbers, or a stranger over a few values.
    if any(_names_over_values(cells, below[_MOST_MORE_HEADERS:] or below[-1:])):
        return True
    profiles = [Profile.of(below, at) for at, _ in named]
    if any(len(name) > 40 or name.count(" ") > 3 for _, name in named):
        # A form's question may be long, but so may a text beside a rare label.
        return len(named) > 1 and any(
            p.values and not p.is_prose and _is_question(name, p)
            for (_, name), p in zip(named, profiles, strict=True)
        )
    if any(profile.is_numeric or (profile.values and profile.repeats) for profile in profiles):
        return True
    is_in_csv = len(named) > 1 or source.path.lower().endswith((".csv", ".xlsx"))
    return (
        is_in_csv
        and all(" " not in name for _, name in named)
        and any(p.words >= 4 for p in profiles)
    )


def _is_question(name: str, answers: Profile) -> bool:
    if name.endswith(("?", ":")):
        return not any(value.endswith(name[-1]) for value in answers.distinct)
    return answers.repeats and name.count(" ") > 2 + max(v.count(" ") for v in answers.distinct)


def _width(header: Cells, body: list[Cells]) -> int:
    """The columns that count: those with a name, and those that are filled in many rows."""
    extents = sorted(map(_extent, body))
    is_after_text = any(header) and Profile.of(body, _extent(header) - 1).is_prose
    # What follows a text in some rows only is its tail.
    common = extents[int(len(extents) * (0.05 if is_after_text else 0.8))] if extents else 0
    return max(_extent(header), min(common, len(header) or len(body[0])))
