"""Labelled rows on disk, which come back in random parts, and a sample of them in memory."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from larm.arrays import Hashes, Ints
from larm.training.on_disk.scratch import Scratch

# Sizes are in words, and a row counts for some more: short texts bring character n-grams.
ROW_WORDS = 40
PART, SAMPLE = 3_000_000, 5_000_000
_BUCKETS = 2048  # Up to so many parts are no larger than they should be.
_PARTS_PER_WRITE = 4

Row: TypeAlias = tuple[str, Any]  # a text and its answer


class Buckets:
    """Each row goes to a random bucket, since a file may be sorted by its labels.

    The sample is the distinct texts with the lowest digests. So every copy of one is known by its
    digest, and can be held out with it.
    """

    def __init__(self, disk: Scratch[list[Row]], rng: np.random.Generator) -> None:
        self._disk, self._rng = disk, rng
        self._waiting: list[list[Row]] = [[] for _ in range(_BUCKETS)]
        self._places: list[Ints] = []  # for each write, each bucket's place
        self._sample: dict[int, tuple[int, Row]] = {}  # by digest, with its size
        self._size = self._size_written = 0
        self.highest_digest = 2**64 - 1  # that the sample takes

    def add(self, rows: list[Row], digests: Hashes, lengths: Ints) -> None:
        sizes = lengths + ROW_WORDS
        for at in np.flatnonzero(digests <= self.highest_digest).tolist():
            self._sample.setdefault(int(digests[at]), (int(sizes[at]), rows[at]))
        buckets = self._rng.integers(_BUCKETS, size=len(rows)).tolist()
        for bucket, row in zip(buckets, rows, strict=True):
            self._waiting[bucket].append(row)
        self._size += int(sizes.sum())
        if self._size - self._size_written > _PARTS_PER_WRITE * PART:
            self._write()

    def finish(self) -> tuple[list[Row], Hashes]:
        """The sample, and its digests, which ascend."""
        self._write()
        return [row for _, row in self._sample.values()], np.array([*self._sample], np.uint64)

    def __len__(self) -> int:
        return min(-(-self._size // PART), _BUCKETS)

    def __iter__(self) -> Iterator[list[Row]]:
        for first, end in pairwise(np.linspace(0, _BUCKETS, len(self) + 1).astype(int)):
            places = np.concatenate([places[first:end] for places in self._places]).tolist()
            if rows := [row for place in places for row in self._disk.get(place)]:
                yield rows

    def _write(self) -> None:
        self._places.append(np.array([self._disk.put(bucket) for bucket in self._waiting]))
        self._waiting, self._size_written = [[] for _ in range(_BUCKETS)], self._size
        digests = sorted(self._sample)
        sizes = np.cumsum([self._sample[digest][0] for digest in digests])
        if (count := 1 + int(sizes.searchsorted(SAMPLE))) < len(digests):
            self.highest_digest = digests[count - 1]
        self._sample = {digest: self._sample[digest] for digest in digests[:count]}
