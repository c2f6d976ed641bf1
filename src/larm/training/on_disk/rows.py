"""Labelled rows on disk, which come back in random parts, and a sample of them in memory."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Array, Hashes, Ints
from larm.labels import (
    MOST_CLASSES,
    NO_LABEL,
    Columns,
    Label,
    as_classes,
    check_class_count,
    is_list,
    padded,
)
from larm.tables.label_cells import of_one_type
from larm.tables.reading import Labelled
from larm.text.texts import as_texts
from larm.text.tokenizer import digests_of, tokenize
from larm.training.on_disk.scratch import Scratch

# Sizes are in words, and a row counts for some more: short texts bring character n-grams.
ROW_WORDS = 40
PART, SAMPLE = 3_000_000, 5_000_000
_BUCKETS = 2048  # Up to so many parts are no larger than they should be.
_PARTS_PER_WRITE = 4

Row: TypeAlias = tuple[str, tuple[Label, ...]]


class Part(NamedTuple):
    texts: list[str]
    truth: Ints  # (texts, width): positions among the classes, padded with NO_LABEL


class Rows:
    """Each row goes to a random bucket, since a file may be sorted by its labels.

    The sample is the distinct texts with the lowest digests. So every copy of one is known by its
    digest, and can be held out with it.
    """

    def __init__(self, disk: Scratch[list[Row]], rng: np.random.Generator) -> None:
        self._disk, self._rng = disk, rng
        self._waiting: list[list[Row]] = [[] for _ in range(_BUCKETS)]
        self._places: list[Ints] = []  # for each write, each bucket's place
        self._sample: dict[int, tuple[int, Row]] = {}  # by digest, with its size
        self._uses = Counter[Label]()
        self._size = self._size_written = self._without_labels = self.count = 0
        self.highest_digest = 2**64 - 1  # that the sample takes
        self.are_lists, self.columns = False, Columns()

    def add(self, batch: Labelled) -> None:
        self.are_lists, self.columns = is_list(batch.labels[0]), batch.columns
        labels = batch.labels if self.are_lists else [*zip(batch.labels)]
        rows, corpus = [*zip(batch.texts, labels, strict=True)], tokenize(as_texts(batch.texts))
        digests, sizes = digests_of(corpus), np.diff(corpus.starts) + ROW_WORDS
        self._uses.update(chain.from_iterable(labels))
        self._without_labels += labels.count(())
        if len(self._uses) > MOST_CLASSES:
            check_class_count(self._uses, self._uses.total())
        for at in np.flatnonzero(digests <= self.highest_digest).tolist():
            self._sample.setdefault(int(digests[at]), (int(sizes[at]), rows[at]))
        buckets = self._rng.integers(_BUCKETS, size=len(rows)).tolist()
        for bucket, row in zip(buckets, rows, strict=True):
            self._waiting[bucket].append(row)
        self.count, self._size = self.count + len(rows), self._size + int(sizes.sum())
        if self._size - self._size_written > _PARTS_PER_WRITE * PART:
            self._write()

    def finish(self) -> tuple[Array, Ints]:
        """The classes, and how many rows have each, and lastly none."""
        self._write()
        typed = of_one_type([*self._uses])
        position = {label: at for at, label in enumerate(sorted(set(typed)))}
        if typed:
            check_class_count(position, self._uses.total())
        self._code = {own: position[label] for own, label in zip(self._uses, typed, strict=True)}
        counts = np.zeros(len(position) + 1, np.int64)
        counts[NO_LABEL] = self._without_labels
        np.add.at(counts, np.array([*self._code.values()], int), [*self._uses.values()])
        return as_classes([*position]), counts

    def sample(self) -> tuple[Part, Hashes]:
        """With its digests, which ascend."""
        rows = [row for _, row in self._sample.values()]
        return self._encoded(rows), np.array([*self._sample], np.uint64)

    def __len__(self) -> int:
        return min(-(-self._size // PART), _BUCKETS)

    def __iter__(self) -> Iterator[Part]:
        for first, end in pairwise(np.linspace(0, _BUCKETS, len(self) + 1).astype(int)):
            places = np.concatenate([places[first:end] for places in self._places]).tolist()
            if rows := [row for place in places for row in self._disk.get(place)]:
                yield self._encoded(rows)

    def _write(self) -> None:
        self._places.append(np.array([self._disk.put(bucket) for bucket in self._waiting]))
        self._waiting, self._size_written = [[] for _ in range(_BUCKETS)], self._size
        digests = sorted(self._sample)
        sizes = np.cumsum([self._sample[digest][0] for digest in digests])
        if (count := 1 + int(sizes.searchsorted(SAMPLE))) < len(digests):
            self.highest_digest = digests[count - 1]
        self._sample = {digest: self._sample[digest] for digest in digests[:count]}

    def _encoded(self, rows: list[Row]) -> Part:
        codes = np.array([self._code[label] for _, own in rows for label in own], np.int32)
        sizes = np.array([len(own) for _, own in rows])
        return Part([text for text, _ in rows], padded(codes, sizes))
