"""What a step did to a shard: its counts, and a sample of its scores. Shards' counts add up."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from larm.arrays import Array
from larm.corpus import scoring
from larm.corpus.scoring import has_score

_STATUSES = {
    "partial": [scoring.PARTIAL],
    "empty": [scoring.EMPTY],
    "no_evidence": [scoring.NO_EVIDENCE],
    "bad": [scoring.BAD, scoring.MISPLACED],
    "scored": [scoring.WHOLE, scoring.PARTIAL],
}
CHECKS = {
    "checked": [scoring.BOTH_DROP, scoring.GAINED, scoring.LOST, scoring.BOTH_KEEP],
    "differing": [scoring.GAINED, scoring.LOST],
    "kept_whole": [scoring.LOST, scoring.BOTH_KEEP],
    "lost": [scoring.LOST],
}
SAMPLED = ("number", "score", "length", "is_kept")


class StepCounter:
    def __init__(self, shard: str, sample_size: int) -> None:
        self.counts, self._size = Counter[str](), sample_size
        self._lots = np.random.default_rng(zlib.crc32(shard.encode(errors="replace")))
        self._sample, self._highest = [np.empty((0, 1 + len(SAMPLED)))], 1.0

    def add(self, marks: Array, numbers: Sequence[int]) -> None:
        statuses = np.bincount(marks["status"], minlength=scoring.BAD + 1).tolist()
        checks = np.bincount(marks["check"], minlength=scoring.BOTH_KEEP + 1).tolist()
        self.counts.update(
            rows=len(marks) - statuses[scoring.UNSEEN],
            kept=int(marks["is_kept"].sum()),
            characters=int(marks["length"].sum(dtype=int)),
            characters_kept=int(marks["length"][marks["is_kept"]].sum(dtype=int)),
            unread=int(marks["unread"].sum(dtype=int)),
            **{name: sum(statuses[code] for code in own) for name, own in _STATUSES.items()},
            **{name: sum(checks[code] for code in own) for name, own in CHECKS.items()},
        )
        # Each row draws a lot, and the lowest lots win.
        lots = self._lots.random(len(marks))
        columns = np.column_stack([lots, numbers, *(marks[name] for name in SAMPLED[1:])])
        self._sample.append(columns[has_score(marks) & (lots < self._highest)])
        if sum(map(len, self._sample)) > 2 * self._size or len(self._sample) > 100:
            self._keep_winners()

    def to_stored(self) -> dict[str, Any]:
        self._keep_winners()
        return {"counts": self.counts, "sample": self._sample[0][:, 1:].tolist()}

    def _keep_winners(self) -> None:
        sample = np.vstack(self._sample)
        self._sample = [sample[np.argsort(sample[:, 0])[: self._size]]]
        if len(sample) > self._size:
            self._highest = self._sample[0][-1, 0]
