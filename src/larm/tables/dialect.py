"""Guess how a delimited file is written."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from larm.errors import InputError
from larm.tables.columns import names_a_column
from larm.tables.profiles import Profile
from larm.tables.table import MOST_CELL_CHARACTERS, Source

ONE_COLUMN = "\x1f"  # a delimiter that no text has
_DELIMITERS = ("\t", ",", ";", "|")
_QUOTES = ('"', "'", "none", "backslash")
_SENTENCE = re.compile(r"[.!?:]\s*$|^ \S+ ")
_ESCAPED = re.compile(r'\\(["\\])')
_SPACED_NAMES = re.compile(r'"[\w.]+"( "[\w.]+")+\s*')  # as R's write.table gives them


class Dialect(NamedTuple):
    delimiter: str
    quote: str = '"'  # one of _QUOTES; with "backslash", \" stands for a quote inside quotes
    skips_spaces: bool = False  # between a delimiter and a quote

    def reader(self, lines: Iterable[str]) -> Any:
        csv.field_size_limit(MOST_CELL_CHARACTERS)
        if self.quote == "none":
            return csv.reader(lines, delimiter=self.delimiter, quoting=csv.QUOTE_NONE)
        if self.quote == "backslash":
            lines = (_ESCAPED.sub(lambda m: '""' if m[1] == '"' else m[1], line) for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar="'" if self.quote == "'" else '"',
            skipinitialspace=self.skips_spaces,
            strict=True,
        )


class Trial(NamedTuple):
    """How well a dialect reads the head of a file."""

    has_header: bool  # one with a known name
    fit: float  # the share of the lines that are in rows of the usual width
    dialect: Dialect
    rows: list[list[str]]  # those rows


def guess_dialect(head: list[str], source: Source) -> Trial:
    """The best trial. Its delimiter is ONE_COLUMN if no other splits the lines evenly."""
    delimiter = {"tab": "\t", r"\t": "\t"}.get(source.delimiter or "", source.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in "\"'\r\n"):
        raise InputError(f"--delimiter takes one character, or tab, not {delimiter!r}")
    if source.quote not in (None, *_QUOTES):
        raise InputError(f"--quote takes one of {' '.join(_QUOTES)}, not {source.quote!r}")
    if delimiter is None and head and _SPACED_NAMES.fullmatch(head[0]):
        delimiter = " "
    trials = [_best_quote(head, d, source) for d in ([delimiter] if delimiter else _DELIMITERS)]
    best = max(trials, key=lambda t: (t.has_header, t.fit, not _is_punctuation(t)))
    if delimiter or best.has_header:
        return best
    single = _try(head, Dialect(ONE_COLUMN, source.quote or '"'), source)
    if source.is_labelled:
        return best if _has_columns(best, head) else single
    is_said = source.is_called_csv
    is_even = best.fit >= (0.6 if is_said else 0.9) and (is_said or len(best.rows) > 1)
    is_one_column = (single.has_header and single.fit > 0.5) or _is_punctuation(best)
    return best if is_even and not is_one_column else single


def _has_columns(trial: Trial, head: list[str]) -> bool:
    """Sentences hold commas too, but no labels at their ends."""
    if trial.fit == 1 or (trial.fit >= 0.5 and not _is_punctuation(trial)):
        return True
    rows = [line.split(trial.dialect.delimiter) for line in head if line.strip()]
    ends = [[cells[0], cells[-1]] for cells in rows if len(cells) > 1]
    return len(ends) > 0.8 * len(rows) and any(
        profile.repeats or profile.is_numeric
        for profile in (Profile.of(ends, 0), Profile.of(ends, 1))
    )


def _best_quote(head: list[str], delimiter: str, source: Source) -> Trial:
    spaced = re.compile(rf'{re.escape(delimiter)} +"[^"]*"({re.escape(delimiter)}|\s*$)')
    skips_spaces = sum(bool(spaced.search(line[:10_000])) for line in head) > len(head) / 2
    best = _try(head, Dialect(delimiter, source.quote or '"', skips_spaces), source)
    if source.quote or not any(delimiter in line for line in head):
        return best
    text = "".join(line[:10_000] for line in head)

    def quoted_cells(quote: str) -> int:
        edge = re.escape(delimiter) + r"\r\n"
        return len(
            re.findall(
                f"(?<![^{edge}]){quote}[^{quote}]*(?:{quote}{quote}[^{quote}]*)*+{quote}(?![^{edge}])",
                text,
            )
        )

    # Another quote needs evidence of its own, or any broken file would pass as one without quotes.
    singles, doubles = quoted_cells("'"), quoted_cells('"')
    others = {"none": delimiter == "\t", "'": singles > doubles, "backslash": '\\"' in text}
    for quote in (quote for quote, is_possible in others.items() if is_possible):
        other = _try(head, Dialect(delimiter, quote), source)
        is_all_quoted = quote == "'" and singles >= len(other.rows) > 1
        if other.fit > best.fit or (other.fit == best.fit and is_all_quoted):
            best = other
    return best


def _try(head: list[str], dialect: Dialect, source: Source) -> Trial:
    rows = [(cells, lines) for cells, lines in _parse(head, dialect) if cells != []]
    least = 1 if dialect.delimiter == ONE_COLUMN else 2
    widths = Counter(len(cells) for cells, _ in rows if cells and len(cells) >= least)
    if not widths:
        return Trial(False, 0, dialect, [])
    width = widths.most_common(1)[0][0]
    first = next(cells for cells, _ in rows if cells and len(cells) >= least)
    has_header = names_a_column(first, source) and (
        len(first) == width or not any(c[:1] == " " for c in first)
    )
    # A plain line may be a text that starts with a name.
    if not (source.is_labelled or source.is_called_csv):
        has_header = has_header and not any(map(_SENTENCE.search, first))
    fitting = [(cells, lines) for cells, lines in rows if cells and len(cells) == width]
    fit = sum(lines for _, lines in fitting) / sum(lines for _, lines in rows)
    return Trial(has_header, fit, dialect, [cells for cells, _ in fitting])


def _parse(head: list[str], dialect: Dialect) -> Iterator[tuple[list[str] | None, int]]:
    """Each record's cells, or None if it is broken, and its number of lines."""
    reader, done = dialect.reader(head), 0
    while done < len(head):
        try:
            cells = next(reader)
        except csv.Error:
            if reader.line_num == len(head) > 100 and head[-1].endswith(("\n", "\r")):
                return  # The head may end inside a cell.
            cells = None
        yield cells, reader.line_num - done
        done = reader.line_num


def _is_punctuation(trial: Trial) -> bool:
    """A comma that a space follows in every row belongs to a sentence."""
    later = [cell for cells in trial.rows for cell in cells[1:]]
    spaced = sum(cell[:1] == " " for cell in later)
    return trial.dialect.delimiter in ",;" and spaced > 0.8 * len(later)
