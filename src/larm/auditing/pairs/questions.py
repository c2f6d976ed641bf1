"""Does the longer response win in this data? Does a model like length more than the labels do?

`lengths` has a row for each pair: the chosen response's length, and the rejected one's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.auditing.data_question import GAIN, ONE_CLASS_ACCURACY, UNSETTLED_GAIN, ClassLengths
from larm.auditing.driver import Finding, Findings
from larm.auditing.pairs.preferences import Preferences
from larm.auditing.statistics import Estimate, mean_share, share_of

_LEAST_PAIRS = 10
_RATIOS = (1, 1.1, 1.3, 2, 4, np.inf)  # the bands' edges: the longer length over the shorter
# Set on pref_pandalm, with the models of benchmarks/pairs.py.
_SUSPECT_LIKING, _FAIL_LIKING, _FAIL_BEYOND_LABELS = 0.10, 0.25, 0.20
_STRICTER = 10  # To fail, the interval must be clear of zero at 99.9%.
_MANY_CUT, _MANY_TIES = 0.2, 0.5  # of the pairs: too many for an all-clear


@dataclass(frozen=True)
class RatioBand:
    ratio_over: float
    ratio_up_to: float | None
    rows: int


@dataclass(frozen=True)
class PairBand(RatioBand):
    longer_wins: Estimate | None


@dataclass(frozen=True)
class PreferenceBand(RatioBand):
    accuracy: float | None
    chosen_longer: Estimate | None
    chosen_shorter: Estimate | None


@dataclass(frozen=True)
class PairFindings(Findings):
    equal: int
    longer_wins: Estimate | None
    bands: list[PairBand]
    balanced_accuracy: Estimate | None  # of the better rule: always the longer, or the shorter
    classes: list[ClassLengths]
    chance: float = 0.5


@dataclass(frozen=True)
class PreferenceFindings(Findings):
    accuracy: float | None
    chosen_longer: Estimate | None
    chosen_shorter: Estimate | None
    liking: Estimate | None
    picks_longer: Estimate | None
    longer_wins: Estimate | None
    picks_first: Estimate | None
    bands: list[PreferenceBand]
    ties: int
    cut_alike: int


def examine_pairs(lengths: Ints) -> PairFindings:
    is_longer, differs = lengths[:, 0] > lengths[:, 1], lengths[:, 0] != lengths[:, 1]
    wins, tests = _share(is_longer[differs]), len(_RATIOS) - 1
    bands = [PairBand(*band, _share(is_longer[rows], tests)) for band, rows in _bands(lengths)]
    # Small and large differences may pull in opposite directions.
    limits = [(wins, 0.5 + GAIN / 2), *((band.longer_wins, ONE_CLASS_ACCURACY) for band in bands)]
    finding: Finding = "unknown"
    if any(s and s.clearance(0.5) > 0 and _either_way(s).value >= least for s, least in limits):
        finding = "predictive"
    elif wins and _either_way(wins).high < 0.5 + UNSETTLED_GAIN / 2:
        finding = "none"
    classes = [*map(ClassLengths.of, ("chosen", "rejected"), lengths.T)]
    alone = _either_way(wins) if wins else None
    return PairFindings(finding, len(lengths), int(np.sum(~differs)), wins, bands, alone, classes)


def examine_preferences(given: Preferences, lengths: Ints) -> PreferenceFindings:
    def accuracies(rows: Bools) -> tuple[float | None, Estimate | None, Estimate | None]:
        overall = float(agreement[rows].mean()) if rows.any() else None
        return overall, _share(agreement[rows & is_longer]), _share(agreement[rows & is_shorter])

    lengths, agreement = lengths[given.rows], given.agreement
    is_longer, is_shorter = lengths[:, 0] > lengths[:, 1], lengths[:, 0] < lengths[:, 1]
    sides = agreement[is_longer], agreement[is_shorter]
    picks, wins = _share(np.r_[sides[0], 1 - sides[1]]), _share(is_longer[is_longer | is_shorter])
    ties, count, liking = int(np.sum(agreement == 0.5)), len(agreement), _liking(*sides)
    finding: Finding = "unknown"
    if liking and picks and wins:
        is_beyond_labels = (picks.value - wins.value) * liking.value > 0
        finding = _finding(liking, _liking(*sides, _STRICTER), is_beyond_labels)
    # A function that truncates by itself shows only in its ties. A judge's are changes of mind.
    is_tied = given.first_place is None and ties > _MANY_TIES * count
    is_blind = given.cut_alike > _MANY_CUT * (count + given.cut_alike) or is_tied
    return PreferenceFindings(
        "unknown" if is_blind and finding == "none" else finding,
        count,
        *accuracies(np.ones(count, bool)),
        liking,
        picks,
        wins,
        None if given.first_place is None else _share(given.first_place),
        [PreferenceBand(*band, *accuracies(rows)) for band, rows in _bands(lengths)],
        ties,
        given.cut_alike,
    )


def _liking(if_longer: Floats, if_shorter: Floats, tests: int = 1) -> Estimate | None:
    """Accuracy where the chosen response is the longer, less that where it is the shorter.

    Agreeing with the labels, or erring at random, leaves it at 0 however they lean.
    """
    totals = [len(if_longer), len(if_shorter)]
    if min(totals) < _LEAST_PAIRS:
        return None
    picks = mean_share(np.array([if_longer.sum(), (1 - if_shorter).sum()]), totals, tests)
    return Estimate(*(round(2 * share - 1, 12) for share in (picks.value, picks.low, picks.high)))


def _finding(liking: Estimate, strictly: Estimate | None, is_beyond_labels: bool) -> Finding:
    # Where length goes with quality, a sound but imperfect model shows some liking too. It picks
    # the longer response no more often than the labels do, so that case has the higher limit.
    limit = _FAIL_BEYOND_LABELS if is_beyond_labels else _FAIL_LIKING
    if abs(liking.value) >= limit and strictly and strictly.clearance() > 0:
        return "relies"
    if abs(liking.value) >= _SUSPECT_LIKING and liking.clearance() > 0:
        return "suspected"
    return "none" if max(-liking.low, liking.high) < _FAIL_LIKING else "unknown"


def _bands(lengths: Ints) -> Iterator[tuple[tuple[float, float | None, int], Bools]]:
    shorter, longer = np.sort(lengths).T
    ratios = np.divide(longer, shorter, out=np.where(longer, np.inf, 1), where=shorter > 0)
    for low, high in pairwise(_RATIOS):
        if (rows := (low < ratios) & (ratios <= high)).any():
            yield (low, high if high < np.inf else None, int(rows.sum())), rows


def _share(hits: Floats | Bools, tests: int = 1) -> Estimate | None:
    return share_of(hits, tests) if len(hits) >= _LEAST_PAIRS else None


def _either_way(wins: Estimate) -> Estimate:
    return wins if wins.value >= 0.5 else Estimate(1 - wins.value, 1 - wins.high, 1 - wins.low)
