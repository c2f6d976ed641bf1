"""Keep the tolerance on texts that are longer than those it was calibrated on.

The end of a long text is right more often than that of a short one, so the same stop loses more.
A batch knows each text's length, and asks for a higher stop score while much of a long one is left.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.native.compiler import helper

_USUAL_SHARE = 0.7  # of texts, which are read as if there were no guard
_LONG, _VERY_LONG = 2, 15  # times the mean length
_MOST_MARGIN = 3.0  # Losses fall exponentially with the threshold, so this serves any length.
_MARGINS = np.linspace(0, _MOST_MARGIN, 61)
_EXTRA_READING = 0.04  # as a share of the usual texts' words


class LengthGuard(NamedTuple):
    """A threshold grows by a margin, times the share of the text that is left.

    The margin rises with the logarithm of the text's characters, through three lengths.
    """

    usual: float = np.inf  # up to here, it is 0
    long: float = np.inf
    very_long: float = np.inf  # from here, it is the most
    margin: float = 0.0  # of a long text


@helper
def margin_for(guard: LengthGuard, characters: int) -> float:
    if characters <= guard.usual:
        return 0.0
    if characters <= guard.long:
        share = np.log(characters / guard.usual) / np.log(guard.long / guard.usual)
        return float(guard.margin * share)
    share = min(np.log(characters / guard.long) / np.log(guard.very_long / guard.long), 1.0)
    return float(guard.margin + (_MOST_MARGIN - guard.margin) * share)


def margins_for(guard: LengthGuard, characters: Ints) -> Floats:
    """`margin_for`, for many texts."""
    margins = 0, guard.margin, _MOST_MARGIN
    return np.asarray(np.interp(np.log(characters.clip(1)), np.log(guard[:3]), margins))


def fit_guard(characters: Ints, share_read: Callable[[LengthGuard | None], float]) -> LengthGuard:
    """The strictest under which texts of these lengths are read little further than without one.

    Where lengths vary little, a long text stands out, and the guard can be steep at no cost.
    """
    mean = max(float(characters.mean()), 1.0)
    usual = float(np.clip(np.quantile(characters, _USUAL_SHARE), 1, 0.9 * _LONG * mean))
    guards = [LengthGuard(usual, _LONG * mean, _VERY_LONG * mean, m) for m in _MARGINS.tolist()]
    return guards[
        max(bisect_right(guards, share_read(None) + _EXTRA_READING, key=share_read) - 1, 0)
    ]
