"""Rows that lack a text in the chosen column, and hold one in another."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import filterfalse, islice

from larm.tables.batches import Batch, Record, lookup, paths_in
from larm.tables.columns import LIKE_A_BODY, MOST_PATHS, TEASER_NAMES, TEXT_NAMES
from larm.tables.profiles import Profile
from larm.tables.table import simplified

_STRAY_WORDS, _USUAL_ROWS = 12, 20


def stray_texts(record: Record, is_missing: bool) -> Iterator[str]:
    """Where a row without a text may hold one after all. Beside an empty cell, only names count."""
    for path in islice(paths_in(record), MOST_PATHS):
        key, cell = simplified(path.rpartition(".")[2]), lookup(record, path)
        if isinstance(cell, str) and key not in TEASER_NAMES and not cell.startswith("<"):
            words, is_named = Profile([cell]).words, key in TEXT_NAMES or LIKE_A_BODY.search(key)
            if (is_named and words >= 3) or (is_missing and words >= _STRAY_WORDS):
                yield path


def misplaced_texts(
    batch: Batch, paths: Sequence[str], texts: list[str], rows: list[int]
) -> Iterator[tuple[int, str]]:
    """Those of these textless rows that have their text in another field, and what to do."""
    # A field that is filled beside a text too does not take its place.
    usual = batch.take([row for row, text in enumerate(texts) if text][:_USUAL_ROWS])
    is_usual, textless = cache(lambda path: any(usual.cells(path))), batch.take(rows)
    cells = zip(*map(textless.cells, paths), strict=True)
    for row, record, own in zip(rows, textless.records, cells, strict=True):
        if other := next(filterfalse(is_usual, stray_texts(record, "" not in own)), None):
            advice = " ".join(f"--text {path}" for path in (*paths, other))
            problem = f"its text seems to be in {other!r}. If so, say {advice}."
            yield row, f"{batch.where(row)} has no {paths[0]!r}, and {problem}"
