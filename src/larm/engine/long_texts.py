"""Keep the tolerance on texts that are longer than those it was calibrated on.

The end of a long text is right more often than that of a short one, so the same stop loses more.
A batch knows each text's length, and asks for a higher stop score while much of a long one is left.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.native.compiler import helper

_USUAL_SHARE = 0.7  # of texts, which are read as if there were no guard
_LONG, _VERY_LONG = 2, 20  # times the mean length
_MOST_MARGIN = 3.0  # Losses fall exponentially with the threshold, so this serves any length.
_MARGINS = np.linspace(0, _MOST_MARGIN, 151)
_EXTRA_READING = 0.045  # as a share of the usual texts' words


class LengthGuard(NamedTuple):
    """A threshold grows by a margin, times the share of the text that is left.

    The margin rises with the logarithm of the text's bytes in UTF-8, through three lengths.
    """

    usual: float = np.inf  # up to here, it is 0
    long: float = np.inf
    very_long: float = np.inf  # here it is the most. A longer text counts as this long
    margin: float = 0.0  # of a long text


@helper
def margin_for(guard: LengthGuard, size: int) -> float:
    if size <= guard.usual:
        return 0.0
    if size <= guard.long:
        share = np.log(size / guard.usual) / np.log(guard.long / guard.usual)
        return float(guard.margin * share)
    share = np.log(size / guard.long) / np.log(guard.very_long / guard.long)
    return float(guard.margin + (_MOST_MARGIN - guard.margin) * share)


def margins_for(guard: LengthGuard, sizes: Ints) -> Floats:
    """`margin_for`, for many texts."""
    margins = 0, guard.margin, _MOST_MARGIN
    return np.asarray(np.interp(np.log(sizes.clip(1)), np.log(guard[:3]), margins))


def fit_guard(
    sizes: Ints,
    extra_reading: Callable[[LengthGuard], float],
    holds: Callable[[LengthGuard], bool],
) -> LengthGuard:
    """The mildest under which the tolerance holds on long texts, if that costs usual ones little.

    Where lengths vary little, a long text stands out, and the guard can be steep at no cost.
    """
    mean = max(float(sizes.mean()), 1.0)
    usual = float(np.clip(np.quantile(sizes, _USUAL_SHARE), 1, 0.9 * _LONG * mean))
    guards = [LengthGuard(usual, _LONG * mean, _VERY_LONG * mean, m) for m in _MARGINS.tolist()]
    guards = guards[: max(bisect_right(guards, _EXTRA_READING, key=extra_reading), 1)]
    return guards[min(bisect_left(guards, True, key=holds), len(guards) - 1)]
