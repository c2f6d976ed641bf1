"""Look at a corpus before it is filtered: where its text is, and where reading may stop."""

import heapq
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from larm.corpus.recipe import Step
from larm.corpus.scoring import Scorer, mark_batch
from larm.corpus.shards import Shard
from larm.engine.thresholds import rows_needed
from larm.errors import InputError, notice, warn
from larm.tables.appending import refuse_taken
from larm.tables.batches import Batch, as_list
from larm.tables.columns import Chooser, announce_columns
from larm.tables.opening import open_table
from larm.tables.table import Source
from larm.tasks import Progress

_MOST_SHARDS, _MOST_BYTES_READ, _MOST_BYTES_HELD = 256, 1_000_000_000, 150_000_000
_FEWEST_TEXTS, _MOST_TEXTS, _LOSSES = 5000, 200_000, 50


def choose_text(
    shards: Sequence[Shard], reading: Source, step: Step, remembered: Sequence[str]
) -> tuple[str, ...]:
    """From the first shard that settles it. Faults that all would have are refused here, once."""
    unsettled = None
    for shard in shards:
        try:
            with open_table(replace(reading, path=shard.path)) as table:
                if not table.head:
                    continue
                chooser, first = Chooser(table), next(table.batches)
        except (InputError, OSError):
            continue  # It is named when its turn comes.
        refuse_taken(first, step.fields)
        try:
            return _text_in(chooser, step.text, remembered)
        except InputError as error:
            if unsettled:  # One shard may lack the text. Two show a mistake.
                break
            unsettled = error
    if unsettled:
        raise unsettled
    return tuple(step.text) or ("text",)


def _text_in(chooser: Chooser, told: Sequence[str], remembered: Sequence[str]) -> tuple[str, ...]:
    """Of several fields that are named, some may be in other rows only."""
    if any(map(chooser.named, told)) and (unseen := [n for n in told if not chooser.named(n)]):
        notice(f"The corpus's first rows have no {' or '.join(map(repr, unseen))}")
        text = tuple(chooser.named(name) or name for name in told)
    else:
        text = chooser.text(told, remembered)
    announce_columns({"text": text})
    return text


def sampled_shards(shards: Sequence[Shard]) -> list[Shard]:
    places = random.Random(0).sample(range(len(shards)), min(len(shards), _MOST_SHARDS))
    return [shards[at] for at in sorted(places)]


def with_stopping(
    scorers: Sequence[Scorer], shards: Sequence[Shard], reading: Source, progress: Progress
) -> Scorer:
    """The last scorer, calibrated on texts from across the shards that the others let through."""
    *earlier, scorer = scorers
    tolerance, top = scorer.step.tolerance, scorer.step.top
    # Under --top, a text on the wrong side pushes another one across.
    share = tolerance if top is None else tolerance / 2
    wanted = min(max(_FEWEST_TEXTS, round(_LOSSES / share)), _MOST_TEXTS)
    sample = _sample(_batches(shards, reading, progress), earlier, scorer.text, wanted)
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
        scores = criterion.judge(texts).scores
        scores = np.sort(scores[~np.isnan(scores)])[::-1][: max(1, round(top * len(sample)))]
        if not len(scores):
            return scorer
        criterion = replace(criterion, min_score=float(scores[-1]) or 1e-300)
    return scorer._replace(criterion=criterion.stopping(texts, share))


def _sample(
    batches: Iterator[Batch], earlier: Sequence[Scorer], paths: Sequence[str], wanted: int
) -> list[str]:
    """Each row draws a lot, and the lowest lots win. Only rows that may win are parsed."""
    lots, held, size, highest = np.random.default_rng(0), list[tuple[float, str]](), 0, 1.0
    for batch in batches:
        drawn = lots.random(len(batch))
        rows = np.flatnonzero(drawn < highest)
        if earlier:
            rows = rows[mark_batch(batch.take(rows.tolist()), earlier)[0]["is_kept"][:, -1]]
        texts = as_list(batch.take(rows.tolist()).texts(paths)[0])
        for lot, text in zip(drawn[rows].tolist(), texts, strict=True):
            heapq.heappush(held, (-lot, text))
            size += sys.getsizeof(text)
        while len(held) > wanted or size > _MOST_BYTES_HELD:
            negated, text = heapq.heappop(held)
            highest, size = -negated, size - sys.getsizeof(text)
    return [text for _, text in held]


def _batches(shards: Sequence[Shard], reading: Source, progress: Progress) -> Iterator[Batch]:
    """The same share of each shard, from its start: a compressed file has no other way in."""
    total = sum(shard.size for shard in shards)
    share, done = min(1, _MOST_BYTES_READ / max(total, 1)), 0
    for shard in shards:
        # A damaged shard is named when its turn comes.
        with (
            suppress(InputError, FileNotFoundError, PermissionError),
            open_table(replace(reading, path=shard.path)) as table,
        ):
            for batch in table.batches:
                yield batch
                progress("Sampling", done + table.position(), round(share * total))
                if table.position() > share * shard.size:
                    break
        done += round(share * shard.size)
