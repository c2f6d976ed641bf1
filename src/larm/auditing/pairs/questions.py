"""Does the longer response win in this data? Does a model like length more than the labels do?

`lengths` has a row for each pair: the chosen response's length, and the rejected one's.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.auditing.data_question import GAIN, ONE_CLASS_ACCURACY, UNSETTLED_GAIN, spread
from larm.auditing.pairs.preferences import Preferences
from larm.auditing.statistics import Estimate, mean_share

_LEAST_PAIRS = 10
_RATIOS = (1, 1.1, 1.3, 2, 4, np.inf)  # the bands' edges: the longer length over the shorter
# Set on pref_pandalm, with the models of benchmarks/pairs.py.
_SUSPECT_LIKING, _FAIL_LIKING, _FAIL_BEYOND_LABELS = 0.10, 0.25, 0.20
_STRICTER = 10  # To fail, the interval must be clear of zero at 99.9%.


def examine_pairs(lengths: Ints) -> dict[str, Any]:
    is_longer, differs = lengths[:, 0] > lengths[:, 1], lengths[:, 0] != lengths[:, 1]
    wins = _share(is_longer[differs])
    bands = [(band, _share(is_longer[rows], len(_RATIOS) - 1)) for band, rows in _bands(lengths)]
    finding, alone = "unknown", None
    if wins:
        alone = _either_way(wins)
        # Small and large differences may pull in opposite directions.
        limits = [(wins, 0.5 + GAIN / 2), *((share, ONE_CLASS_ACCURACY) for _, share in bands)]
        if any(s and (e := _either_way(s)).low > 0.5 and e.value >= least for s, least in limits):
            finding = "predictive"
        elif alone.high < 0.5 + UNSETTLED_GAIN / 2:
            finding = "none"
    return {
        "finding": finding,
        "rows": len(lengths),
        "equal": int(np.sum(~differs)),
        "longer_wins": _as_dict(wins),
        "bands": [band | {"longer_wins": _as_dict(share)} for band, share in bands],
        "balanced_accuracy": _as_dict(alone),
        "chance": 0.5,
        "overlap": None,
        "classes": [
            {"label": name, "rows": len(lengths), **spread(column)}
            for name, column in zip(("chosen", "rejected"), lengths.T, strict=True)
        ],
    }


def examine_preferences(found: Preferences, lengths: Ints) -> dict[str, Any]:
    lengths, agreement = lengths[found.rows], found.agreement
    is_longer, is_shorter = lengths[:, 0] > lengths[:, 1], lengths[:, 0] < lengths[:, 1]
    picks = _share(np.concatenate([agreement[is_longer], 1 - agreement[is_shorter]]))
    wins = _share(is_longer[is_longer | is_shorter])
    sides = agreement[is_longer], agreement[is_shorter]
    finding, liking = "unknown", _liking(*sides)
    if liking and picks and wins:
        is_beyond_labels = (picks.value - wins.value) * liking.value > 0
        finding = _finding(liking, _liking(*sides, _STRICTER), is_beyond_labels)
    return {
        "finding": finding,
        "rows": len(agreement),
        "accuracy": _mean(agreement),
        "chosen_longer": _as_dict(_share(sides[0])),
        "chosen_shorter": _as_dict(_share(sides[1])),
        "liking": _as_dict(liking),
        "picks_longer": _as_dict(picks),
        "longer_wins": _as_dict(wins),
        "picks_first": None if found.first_place is None else _as_dict(_share(found.first_place)),
        "bands": [
            band
            | {
                "accuracy": _mean(agreement[rows]),
                "chosen_longer": _as_dict(_share(agreement[rows & is_longer])),
                "chosen_shorter": _as_dict(_share(agreement[rows & is_shorter])),
            }
            for band, rows in _bands(lengths)
        ],
        "truncation": found.truncation,
        "gap_tests": [],  # These three are a classifier's; readers of its JSON find them empty.
        "probes": [],
        "other_labels": {},
    }


def _liking(if_longer: Floats, if_shorter: Floats, tests: int = 1) -> Estimate | None:
    """Accuracy where the chosen response is the longer, less that where it is the shorter.

    Agreeing with the labels, or erring at random, leaves it at 0 however they lean.
    """
    totals = [len(if_longer), len(if_shorter)]
    if min(totals) < _LEAST_PAIRS:
        return None
    picks = mean_share(np.array([if_longer.sum(), (1 - if_shorter).sum()]), totals, tests)
    return Estimate(*(round(2 * share - 1, 12) for share in picks))


def _finding(liking: Estimate, strictly: Estimate | None, is_beyond_labels: bool) -> str:
    # Where length goes with quality, a sound but imperfect model shows some liking too. It picks
    # the longer response no more often than the labels do, so that case has the higher limit.
    limit = _FAIL_BEYOND_LABELS if is_beyond_labels else _FAIL_LIKING
    if abs(liking.value) >= limit and strictly and strictly.low * strictly.high > 0:
        return "relies"
    if abs(liking.value) >= _SUSPECT_LIKING and liking.low * liking.high > 0:
        return "suspected"
    return "none" if max(-liking.low, liking.high) < _FAIL_LIKING else "unknown"


def _bands(lengths: Ints) -> Iterator[tuple[dict[str, Any], Bools]]:
    shorter, longer = np.sort(lengths).T
    ratios = np.divide(longer, shorter, out=np.where(longer, np.inf, 1), where=shorter > 0)
    for low, high in pairwise(_RATIOS):
        if (rows := (low < ratios) & (ratios <= high)).any():
            up_to = high if high < np.inf else None
            yield {"ratio_over": low, "ratio_up_to": up_to, "rows": int(rows.sum())}, rows


def _share(hits: Floats | Bools, tests: int = 1) -> Estimate | None:
    if len(hits) < _LEAST_PAIRS:
        return None
    return mean_share(np.array([hits.sum()]), [len(hits)], tests)


def _either_way(wins: Estimate) -> Estimate:
    """The accuracy of the better rule: always the longer, or always the shorter."""
    return wins if wins.value >= 0.5 else Estimate(1 - wins.value, 1 - wins.high, 1 - wins.low)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _as_dict(estimate: Estimate | None) -> dict[str, float] | None:
    return estimate._asdict() if estimate else None
