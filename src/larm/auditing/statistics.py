"""Shares with intervals, and balanced views of unbalanced classes."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from larm.arrays import Bools, Floats, Ints

_OUTSIDE_INTERVAL = 0.01  # Intervals hold 99%: an audit may run on every commit.
_BANDS = 5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_share(
    hits: Floats | Ints | list[int], totals: Ints | list[int], tests: int = 1
) -> Estimate:
    """The mean of several shares, with an Agresti-Coull interval that allows for so many tests."""
    hit, total, z = np.asarray(hits), np.asarray(totals), -ndtri(_OUTSIDE_INTERVAL / 2 / tests)
    extra = z**2 / len(hit)
    shrunk = (hit + extra / 2) / (total + extra)
    margin = z * np.sqrt(np.sum(shrunk * (1 - shrunk) / (total + extra))) / len(hit)
    value, low, high = np.mean(hit / total), shrunk.mean() - margin, shrunk.mean() + margin
    return Estimate(float(value), float(np.clip(low, 0, value)), float(np.clip(high, value, 1)))


def balanced_accuracy(is_right: Bools, labels: Ints | Bools, tests: int = 1) -> Estimate:
    """The mean recall of the classes present."""
    _, codes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    return mean_share(np.bincount(codes, is_right).astype(int), totals, tests)


def balanced_quantiles(
    values: Floats | Ints, labels: Ints | Bools, shares: Floats | list[float]
) -> Floats:
    """Quantiles as if every class had as many texts."""
    _, codes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(np.quantile(values, shares, method="inverted_cdf", weights=1 / totals[codes]))


def length_bands(lengths: Ints) -> list[tuple[dict[str, int], Bools]]:
    """Bands that hold about as many texts: each one's description, and its rows."""
    if not len(lengths):
        return []
    edges = np.unique(np.quantile(lengths, np.arange(1, _BANDS) / _BANDS, method="lower"))
    band, bands = edges.searchsorted(lengths), []
    for rows in (band == at for at in np.unique(band)):
        shortest, longest = int(lengths[rows].min()), int(lengths[rows].max())
        bands.append(({"shortest": shortest, "longest": longest, "rows": int(rows.sum())}, rows))
    return bands
