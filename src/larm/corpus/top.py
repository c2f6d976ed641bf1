"""The exact top share of a corpus, from its shards' stored marks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Floats
from larm.corpus.scoring import MARK, has_score
from larm.files import open_file

_ROWS_AT_ONCE = 1 << 16


class Cutoff(NamedTuple):
    """What to keep of one shard."""

    score: float  # all above it
    ties: int  # and the first so many that equal it

    def apply(self, marks: Array) -> "Cutoff":
        """Set which of these rows are kept. Returns the cutoff for the shard's later rows."""
        scores = np.where(has_score(marks), marks["score"], np.nan)
        tied = np.flatnonzero(scores == self.score)[: self.ties]
        marks["is_kept"] = scores > self.score
        marks["is_kept"][tied] = True
        return self._replace(ties=self.ties - len(tied))


def find_cutoffs(
    files: Sequence[str], steps: int, rows: int, share: float
) -> tuple[list[Cutoff], int]:
    """Cutoffs that keep this share of the last step's rows, and how many rows have just that score.

    Of equal scores, the earlier win.
    """
    scores, size = np.empty(rows), 0
    for some in (some for file in files for some in _scores(file, steps)):
        scores[size : size + len(some)] = some
        size += len(some)
    if not (count := min(round(share * rows), size)):
        return [Cutoff(float(np.finfo(float).max), 0)] * len(files), 0
    scores[:size].partition(size - count)
    cutoff = float(scores[size - count])
    ties, cutoffs = int(np.count_nonzero(scores[size - count : size] == cutoff)), []
    for file in files:
        own = sum(int(np.count_nonzero(s == cutoff)) for s in _scores(file, steps)) if ties else 0
        cutoffs.append(Cutoff(cutoff, min(ties, own)))
        ties -= cutoffs[-1].ties
    return cutoffs, int(np.count_nonzero(scores[:size] == cutoff))


def _scores(path: str, steps: int) -> Iterator[Floats]:
    with open_file(path) as file:
        while content := file.read(_ROWS_AT_ONCE * steps * MARK.itemsize):
            marks = np.frombuffer(content, MARK)[steps - 1 :: steps]
            yield marks["score"][has_score(marks)]
