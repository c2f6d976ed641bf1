import numpy as np
import pytest

from larm.cascade.ledger import Ledger


@pytest.mark.parametrize(
    "error_rates", [[0.05] * 20, [0.0] * 15 + [0.6] * 5], ids=["steady", "drifting"]
)
def test_the_bound_holds_at_every_look_and_is_not_slack(error_rates):
    rng, broken, ratios = np.random.default_rng(0), 0, []
    for _ in range(100):
        ledger, unseen, is_broken = Ledger(), 0, False
        for rate in error_rates:
            chances = rng.uniform(0.05, 0.3, 300)
            is_error, is_check = rng.random(300) < rate, rng.random(300) < chances
            ledger.enter(0.05, chances[is_error & is_check])
            unseen += np.sum(is_error & ~is_check)
            is_broken |= unseen > ledger.bound()
        broken += is_broken
        ratios.append((ledger.unseen / unseen, ledger.bound() / unseen))
    assert broken <= 5
    estimate, bound = np.mean(ratios, axis=0)
    assert estimate == pytest.approx(1, abs=0.05)
    assert bound < 1.8
