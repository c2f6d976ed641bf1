"""Each text's chance of being asked about. It sets what a run costs, never what it promises."""

import numpy as np

from larm.arrays import Floats
from larm.cascade.ledger import Ledger

# The lowest chance falls as the allowed errors grow, since the bound then needs fewer checks.
_FLOOR, _EARLY_FLOOR, _LOWEST_FLOOR, _HIGHEST_FLOOR = 0.5, 8, 0.02, 0.6
_RISE = 7  # how quickly the chance rises from there, as a text's risk nears the cut
_RESERVE = 2  # seen errors that the credit should be able to bear
_FASTEST = 2  # times the allowed rate: a long good run is no licence for a bad stretch
_CUTS = np.geomspace(0.002, 2, 80)[:, None]


def lowest_chance(allowed: float) -> float:
    """The share of all texts that is asked at random, when so many errors are allowed."""
    allowed = max(allowed, 1)
    floor = max(_FLOOR * allowed ** (-1 / 3), _EARLY_FLOOR / allowed)
    return min(max(floor, _LOWEST_FLOOR), _HIGHEST_FLOOR)


def most_credit(allowed: float) -> float:
    """What is saved beyond this is not spent, so that drift shows soon after a long good run."""
    return 1.5 * _FASTEST * _RESERVE / lowest_chance(allowed)


def chances(
    risks: Floats, recent: Floats, correction: float, ledger: Ledger, credit: float, rate: float
) -> Floats:
    """Texts above a cut in risk are asked about for certain.

    The cut is the highest at which recent texts would use up errors at about the allowed `rate`:
    more slowly when the credit runs low.

    Args:
        risks: For each text, the model's own probability that it errs.
        correction: The errors that checks have lately shown, over those that the risks foretold.
        credit: The errors that are allowed so far, beyond the ledger's bound.
    """
    floor = lowest_chance(rate * ledger.answers)
    trial = _below(recent, _CUTS, floor)
    spending = correction * np.mean(recent * trial * ledger.costs(trial, floor), axis=1)
    affordable = _CUTS[spending <= rate * min(credit * floor / _RESERVE, _FASTEST)]
    if credit <= 0 or not len(affordable):
        return np.ones(len(risks))
    return np.where(risks < 1, _below(risks, affordable.max(), floor), 1)


def _below(risks: Floats, cut: Floats, floor: float) -> Floats:
    """Checking a likely error more often makes the bound tighter, and teaches more."""
    nearness = (risks / cut).clip(0, 1 - 1e-9)
    return np.asarray(np.minimum(floor * np.sqrt(1 + _RISE * nearness / (1 - nearness)), 1))
