import numpy as np

from larm.engine.boundary import fit_shifts


def test_one_rare_class_leaves_the_boundaries_among_the_common_ones():
    rng, shares = np.random.default_rng(0), np.array([0.33, 0.33, 0.31, 0.03])
    labels = rng.choice(4, 3000, p=shares)
    scores = 2 * np.eye(4)[labels] + rng.normal(size=(3000, 4)) - [0, 0, 0, 3]
    shifts = fit_shifts(scores, labels, np.ones(3000), shares)
    assert np.ptp(shifts[:3]) < 0.02
    assert shifts[3] > 1
