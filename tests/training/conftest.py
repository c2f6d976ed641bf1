import numpy as np
import pytest
from helpers import Rows


@pytest.fixture(scope="session")
def ratings(train):
    return rated(train, 800, seed=0)


@pytest.fixture(scope="session")
def new_ratings(train):
    return rated(train, 400, seed=1)


def rated(rows, count, seed):
    """Texts of five short passages. The score is how many of them are about sport."""
    rng, is_sport = np.random.default_rng(seed), np.array(rows.labels) == "sports"
    passages = [" ".join(text.split()[:12]) + "." for text in rows.texts]
    scores = rng.integers(6, size=count).tolist()
    sport, others = np.flatnonzero(is_sport), np.flatnonzero(~is_sport)
    chosen = [rng.permutation([*rng.choice(sport, n), *rng.choice(others, 5 - n)]) for n in scores]
    return Rows([" ".join(passages[row] for row in own) for own in chosen], scores)
