"""Numbers among scores that are no score: marks for a missing one, and slips of the hand."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from larm.arrays import Bools, Floats
from larm.errors import InputError, notice
from larm.labels.cleaning import listed
from larm.labels.placeholders import MARKS

_MARKS = *MARKS, 99, 999, 9999
_GAP = 5  # times the range of the other scores
_FEWEST_ROWS, _FEWEST_GRADES, _GRADES_OF_A_SCALE = 20, 3, 5


def limits_of(scores: Floats, has_scale: bool = False) -> tuple[float, float]:
    """Beyond these lie only marks, or up to a hundredth of the rows, and far from the rest.

    A -1 beside 0 may be a mark or a grade. Only a scale that is known already can tell.
    """
    plain = np.sort(scores[~np.isin(scores, _MARKS)])
    ends = max(len(plain) // 100, len(plain) >= _FEWEST_ROWS)
    if len(core := np.unique(plain[ends : len(plain) - ends])) < _FEWEST_GRADES:
        return -np.inf, np.inf
    values = np.unique(scores)
    low, high = -_reach(-values[::-1], -core[::-1]), _reach(values, core)
    lowest, *others = values[(values >= low) & (values <= high)].tolist()
    if lowest in _MARKS and lowest < 0 <= others[0] and len(others) >= _GRADES_OF_A_SCALE:
        if lowest == -1 and not has_scale:
            raise InputError(
                f"{np.count_nonzero(scores == -1):,} scores are -1, and no other is negative. If "
                "that marks a missing score, leave those empty, or give None. If it is the lowest "
                "grade, add 1 to every score"
            )
        low = 0
    return low, high


def are_usual(scores: Floats, known: Collection[float] = ()) -> Bools:
    """A line says which are not. Scores within the range of `known` ones are."""
    limits = [*limits_of(scores, has_scale=len(known) > 0), *known]
    is_usual = (scores >= min(limits)) & (scores <= max(limits))
    announce_strays(scores[~is_usual], "rows")
    return is_usual


def announce_strays(strays: Floats, rows: str) -> None:
    if len(strays):
        named = listed(Counter(f"{score:g}" for score in strays))
        notice(f"Skipped {len(strays):,} {rows} whose score lies off the others' scale: {named}")


def _reach(values: Floats, core: Floats) -> float:
    """Into the first wide gap above the core. Both ascend."""
    above = values[values >= core[-1]]
    reaches = above + _GAP * (above - core[0])
    return float(reaches[(np.r_[above[1:], np.inf] > reaches).argmax()])
