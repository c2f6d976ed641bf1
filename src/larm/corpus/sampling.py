"""Calibrate stopping for the decision to keep, on texts from across the shards."""

import heapq
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from larm.corpus.batch import Batch, Fields, Parsed, ShardError
from larm.corpus.formats import format_of
from larm.corpus.scoring import Scorer
from larm.corpus.shards import Shard
from larm.engine.thresholds import rows_needed
from larm.errors import warn
from larm.tasks import Progress

_MOST_SHARDS, _MOST_BYTES_READ, _MOST_BYTES_HELD = 256, 1_000_000_000, 150_000_000
_FEWEST_TEXTS, _MOST_TEXTS, _LOSSES = 5000, 200_000, 50


def sampled_shards(shards: Sequence[Shard]) -> list[Shard]:
    places = random.Random(0).sample(range(len(shards)), min(len(shards), _MOST_SHARDS))
    return [shards[at] for at in sorted(places)]


def with_stopping(
    scorer: Scorer,
    shards: Sequence[Shard],
    fields: Fields,
    tolerance: float,
    top: float | None,
    progress: Progress,
) -> Scorer:
    # Under --top, a text on the wrong side pushes another one across.
    share = tolerance if top is None else tolerance / 2
    wanted = min(max(_FEWEST_TEXTS, round(_LOSSES / share)), _MOST_TEXTS)
    sample = _sample(shards, fields, wanted, progress)
    texts = [text for text in sample if text and not text.isspace()]
    if len(texts) < (needed := rows_needed(share)):
        warn(
            f"reading whole texts: a tolerance of {tolerance:g} takes {needed:,} texts to "
            f"calibrate, and the sample has {len(texts):,}"
        )
        return scorer
    progress("Calibrating", 0, 0)
    criterion = scorer.criterion
    if top is not None:
        scores = np.nan_to_num(scorer.score(Parsed(sample, {})).marks["score"])
        criterion = replace(criterion, min_score=max(float(np.quantile(scores, 1 - top)), 1e-300))
    return Scorer(criterion.stopping(texts, share))


def _sample(shards: Sequence[Shard], fields: Fields, wanted: int, progress: Progress) -> list[str]:
    """Each row draws a lot, and the lowest lots win. Only rows that may win are parsed."""
    lots, held, size, highest = np.random.default_rng(0), list[tuple[float, str]](), 0, 1.0
    for batch in _batches(shards, progress):
        drawn = lots.random(len(batch))
        rows = np.flatnonzero(drawn < highest)
        with suppress(ShardError):
            parsed = batch.parse(fields, rows.tolist()) if len(rows) else Parsed([], {})
            for at, (lot, text) in enumerate(zip(drawn[rows].tolist(), parsed.texts, strict=True)):
                if parsed.problems.get(at, "") is not None:  # A blank line is no row.
                    heapq.heappush(held, (-lot, text))
                    size += sys.getsizeof(text)
        while len(held) > wanted or size > _MOST_BYTES_HELD:
            negated, text = heapq.heappop(held)
            highest, size = -negated, size - sys.getsizeof(text)
    return [text for _, text in held]


def _batches(shards: Sequence[Shard], progress: Progress) -> Iterator[Batch]:
    """The same share of each shard, from its start: a compressed file has no other way in."""
    total = sum(shard.size for shard in shards)
    share, done = min(1, _MOST_BYTES_READ / max(total, 1)), 0
    for shard in shards:
        with suppress(ShardError):  # It is named when its turn comes.
            for batch in format_of(shard.path).read(shard.path):
                yield batch
                progress("Sampling", done + batch.position, round(share * total))
                if batch.position > share * shard.size:
                    break
        done += round(share * shard.size)
