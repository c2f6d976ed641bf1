"""How many of the answers differ from the teacher's: a bound that holds at all times at once.

Each text is asked about with a chance p, which is fixed before the draw. If the model would have
erred on it, the error is either seen or else goes out unseen. For a bet b, a gambler multiplies
their wealth by exp(b) for an unseen error and by exp(-price) for a seen one, at the price that
makes this fair. By Ville's inequality, the wealth ever grows twentyfold in at most one run of 20.
So the unseen errors are fewer than would take it there. That assumes nothing about the texts, their
order or the model. The wealth is spread over many bets, since long runs do best with small ones.
"""

from dataclasses import dataclass, field

import numpy as np

from larm.arrays import Bools, Floats

_RISK, _TWO_SIDED = 0.05, 1.96
# The bets and their stakes are part of the folder's format.
_BETS = 0.6 / 1.5 ** np.arange(18)
_STAKES = np.minimum(_BETS / 0.04, 0.04 / _BETS) ** 2
_OPENING = np.log(_RISK * _STAKES / _STAKES.sum())


@dataclass
class Ledger:
    """Its fields' names are keys in the folder."""

    answers: int = 0  # An unsure text is none.
    checks: int = 0  # texts that were asked about by chance
    failed_checks: int = 0
    paid: list[float] = field(default_factory=lambda: [0.0] * len(_BETS))  # for each bet
    unseen: float = 0.0  # the errors that the draws missed, by an unbiased estimate
    variance: float = 0.0  # of that estimate
    mended: int = 0  # such errors that were asked about after all
    most_errors: float = 0.0  # the bound when the model last answered

    def enter(self, lowest_chance: float, seen: Floats) -> None:
        """`seen` holds the chances of the checks that showed an error."""
        paid = self.paid + _prices(seen[:, None], _BETS).sum(axis=0)
        paid[~_are_open(lowest_chance)] = np.inf
        self.paid = paid.tolist()
        self.unseen += float(np.sum((1 - seen) / seen))
        self.variance += float(np.sum((1 - seen) / seen**2))

    def bound(self) -> float:
        """The most errors that have gone out. Checks that failed are taken to be like the rest."""
        wealth = _OPENING - self.paid
        errors = float(np.min(-wealth / _BETS))
        for _ in range(5):  # Newton's steps on a convex curve stay above the root.
            shares = np.exp(wealth + _BETS * errors)
            errors -= float(np.log(shares.sum()) * shares.sum() / (shares @ _BETS))
        return errors * (1 + self.checks) / (1 + self.checks - self.failed_checks) - self.mended

    def costs(self, chances: Floats, lowest_chance: float) -> Floats:
        """About how much the bound rises with an error that is seen at each chance."""
        bounds = np.where(_are_open(0.9 * lowest_chance), (self.paid - _OPENING) / _BETS, np.inf)
        bet = _BETS[bounds.argmin()]
        return np.asarray(_prices(chances, bet) / bet)

    def agreement(self) -> dict[str, float] | None:
        """Only the low end holds under repeated looks. The high end is a normal approximation."""
        if not self.answers:
            return None
        errors = min(max(self.unseen - self.mended, 0), self.most_errors)
        fewest = max(errors - _TWO_SIDED * self.variance**0.5, 0)
        counts = {"value": errors, "low": self.most_errors, "high": fewest}
        return {name: 1 - count / self.answers for name, count in counts.items()}


def _prices(chances: Floats, bets: Floats) -> Floats:
    """They solve (1 - p) exp(b) + p exp(-price) = 1."""
    with np.errstate(divide="ignore"):
        return np.asarray(-np.log((1 - (1 - chances) * np.exp(bets)).clip(0) / chances))


def _are_open(chance: float) -> Bools:
    """At a lower chance, no price would make a bet fair, and its stake is lost."""
    return np.asarray((1 - chance) * np.exp(_BETS) < 1)
