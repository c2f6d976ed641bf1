"""Calibrate a trained reader's stop and probabilities on its held-out rows."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.readers.batch import read
from larm.readers.loop import NO_LIMIT, Readings, Rule, Trace, never_stop
from larm.readers.protocol import HeldOut, TrainingSet
from larm.stopping.ladder import Ladder
from larm.stopping.probabilities import Temperature, fit_temperature
from larm.stopping.thresholds import Asks, choose_thresholds, first_stops
from larm.tensors import frozen
from larm.threads import thread_count
from larm.words.texts import Texts

_TOLERANCES = np.r_[0, 1:10, 10:100:10, 100:2000:100, 2000:10_000:500, 10_000:50_001:2500] / 100_000
# One temperature serves all tolerances, so it is fitted where these three stop.
_TEMPERATURE_TOLERANCES = (0, 0.01, 0.05)
_MOST_TEMPERATURE_SCORES = 500_000


class Calibration(NamedTuple):
    ladder: Ladder
    temperature: Temperature


def calibrate(held_out: list[HeldOut], data: TrainingSet, default_class: int) -> Calibration:
    rows = np.concatenate([part.rows for part in held_out])
    labels, lengths = data.labels[rows], np.diff(data.corpus.starts)[rows]
    stride = held_out[0].reader.stride

    def read_under(thresholds: Floats, asks: Asks | None = None) -> Readings:
        rule = Rule(frozen(thresholds), default_class, NO_LIMIT)
        return _read_held_out(held_out, data.texts, rule, asks)

    starts = np.r_[0, np.cumsum(lengths // stride)]
    asks = Asks(np.zeros(starts[-1], np.float32), np.zeros(starts[-1], np.int32), starts)
    whole = read_under(never_stop(data.classes).thresholds, asks)
    ladder = _build_ladder(asks, whole.choices, labels, lengths, stride, data.classes)

    stops = _join([read_under(ladder.thresholds[ladder.rung(t)]) for t in _TEMPERATURE_TOLERANCES])
    sample = np.arange(0, len(stops.scores), 1 + stops.scores.size // _MOST_TEMPERATURE_SCORES)
    sampled_rows = rows[sample % len(rows)]
    temperature = fit_temperature(
        stops.scores[sample],
        stops.evidence[sample],
        stops.scores[sample, data.labels[sampled_rows]],
        data.weights[sampled_rows],
    )
    return Calibration(ladder, temperature)


def _build_ladder(
    asks: Asks, whole_choices: Ints, labels: Ints, lengths: Ints, stride: int, classes: int
) -> Ladder:
    asks_per_text = np.diff(asks.starts)
    is_wrong = asks.choices != np.repeat(labels, asks_per_text)
    is_loss = is_wrong & np.repeat(whole_choices == labels, asks_per_text)
    thresholds = choose_thresholds(asks, is_loss, labels, classes, _TOLERANCES)
    accuracies, shares_read = np.empty(len(_TOLERANCES)), np.ones(len(_TOLERANCES))
    for rung in range(len(_TOLERANCES)):
        stops = first_stops(asks, thresholds[rung])
        early = stops >= 0
        right = np.count_nonzero(~is_wrong[stops[early]]) + np.sum(
            (whole_choices == labels)[~early]
        )
        accuracies[rung] = right / len(labels)
        words_read = np.where(early, (stops - asks.starts[:-1] + 1) * stride, lengths)
        shares_read[rung] = words_read.sum() / lengths.sum() if lengths.any() else 1
    return Ladder(_TOLERANCES, frozen(thresholds), accuracies, shares_read)


def _read_held_out(
    held_out: list[HeldOut], texts: Texts, rule: Rule, asks: Asks | None
) -> Readings:
    """Each part by its own reader, in order; `asks`, if given, is filled in."""
    parts, first = [], 0
    for reader, rows in held_out:
        trace = asks and Trace(asks.stop_scores, asks.choices, asks.starts[first:][: len(rows)])
        parts.append(read(reader, texts[rows], rule, thread_count(None), trace))
        first += len(rows)
    return _join(parts)


def _join(parts: list[Readings]) -> Readings:
    return Readings(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
