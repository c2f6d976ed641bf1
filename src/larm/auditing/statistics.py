"""Shares and correlations with intervals, and balanced views of unbalanced classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from larm.arrays import Bools, Floats, Ints

_OUTSIDE_INTERVAL = 0.01  # Intervals hold 99%: an audit may run on every commit.
_BANDS = 5


@dataclass(frozen=True, order=True)
class Estimate:
    value: float
    low: float
    high: float

    def clearance(self, level: float = 0) -> float:
        """How far the whole interval is from a level: below 0 if it holds it."""
        return max(self.low - level, level - self.high)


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


def share_of(hits: Floats | Bools, tests: int = 1) -> Estimate:
    return mean_share(np.array([hits.sum()]), [len(hits)], tests)


def mean_of(values: Floats) -> Estimate:
    """Of values whose mean lies between -1 and 1."""
    value, margin = values.mean(), -ndtri(_OUTSIDE_INTERVAL / 2) * values.std() / len(values) ** 0.5
    return Estimate(*np.clip([value, value - margin, value + margin], -1, 1).tolist())


def correlation_terms(first: Floats | Ints, second: Floats | Ints) -> Floats:
    """A term for each row: their mean is Spearman's correlation, and their spread its error."""
    from scipy.stats import rankdata  # It is slow to import.

    x, y = (rankdata(own) - (len(own) + 1) / 2 for own in (first, second))
    x, y = x / (x.std() or 1), y / (y.std() or 1)
    return np.asarray(x * y + np.mean(x * y) * (1 - (x**2 + y**2) / 2))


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
