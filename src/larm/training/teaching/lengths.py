"""Keep length from telling the class among texts that are learnt uncropped."""

import numpy as np

from larm.arrays import Floats, Ints
from larm.training.teaching.student import SoftLabels

_BANDS, _FEWEST_IN_BAND = 5, 100
# True labels include the hard texts, which pull more than a reader's own surest answers do.
_SPARE_WEIGHT = 0.1
_MOST_FACTOR = 2  # A class that is all but absent from a band is mostly there by mistake.


def length_bands(lengths: Ints, like: Ints) -> Ints:
    """Each length's fifth of the lengths `like`. Few texts make fewer bands."""
    count = min(_BANDS, 1 + len(like) // _FEWEST_IN_BAND)
    return np.asarray(np.quantile(like, np.arange(1, count) / count).searchsorted(lengths))


def reweighed(examples: SoftLabels, bands: Ints, shares: Floats) -> SoftLabels:
    """So that the classes have the same shares in every band."""
    own = _totals(examples, bands, shares)
    factors = np.minimum(own.sum(axis=1, keepdims=True) * shares / own, _MOST_FACTOR)
    return _weighed(examples, bands, factors)


def filling(found: SoftLabels, spare: SoftLabels, bands: Ints, shares: Floats) -> SoftLabels:
    """The spare examples that make up for what each band lacks of a class.

    Unlabelled texts may be just those that the labelled ones left over, with the opposite gap.
    """
    own = _totals(found, bands, shares)
    lacking = (own / shares.clip(1e-6)).max(axis=1, keepdims=True) * shares - own
    factors = _SPARE_WEIGHT * (lacking / _totals(spare, bands, shares)).clip(0, 1)
    return _weighed(spare, bands, factors)


def _totals(examples: SoftLabels, bands: Ints, shares: Floats) -> Floats:
    table = np.full((_BANDS, len(shares)), 1e-9)
    np.add.at(table, (bands[examples.rows], examples.labels), examples.weights)
    return table


def _weighed(examples: SoftLabels, bands: Ints, factors: Floats) -> SoftLabels:
    examples = examples.weighed(factors[bands[examples.rows], examples.labels])
    return examples.where(examples.weights > 1e-6)
