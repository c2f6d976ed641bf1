"""Measure a watching model: what it finds, how soon, and how often it cries wolf."""

from typing import Any

import numpy as np

from larm.base.arrays import Array, Bools, Ints
from larm.length.statistics import length_bands
from larm.model.model import Model
from larm.model.verdicts import Verdicts


def measure_alarms(
    model: Model, verdicts: Verdicts, lengths: Ints, truth: Array
) -> dict[str, Any] | None:
    if not (watched := set(model.info()["watch"])):
        return None
    is_watched = np.array([label in watched for label in truth])
    has_fired = verdicts.reasons == "alarm"
    found, others = is_watched & has_fired, ~is_watched
    words = verdicts.words_read[found]
    return {
        "recall": _share(has_fired[is_watched]),
        "false_alarms": _share(has_fired[others]),
        "median_words_read": float(np.median(words)) if found.any() else None,
        "share_read": float(words.sum() / lengths[found].sum()) if found.any() else None,
        "false_alarms_by_length": [
            band | {"false_alarms": _share(has_fired[others][rows])}
            for band, rows in length_bands(lengths[others])
        ],
    }


def _share(is_counted: Bools) -> float | None:
    return float(is_counted.mean()) if len(is_counted) else None
