"""Random tables for the tests of density and of neighbours."""

import numpy as np


def heavy(n, d, seed=0):
    return np.random.default_rng(seed).standard_t(2, size=(n, d))


def clustered(n, d, seed=0):
    rng = np.random.default_rng(seed)
    which = rng.choice(6, n, p=[0.6, 0.25, 0.1, 0.03, 0.015, 0.005])
    return rng.normal(0, 4, (6, d))[which] + rng.normal(size=(n, d))


def words(n, d, binary=False, seed=0):
    """Draw rows like short texts, some of them empty: a few columns are common, and most rare."""
    rng = np.random.default_rng(seed)
    used = rng.random((n, d)) < 0.7 / np.arange(1, d + 1)
    return used * (1.0 if binary else rng.exponential(size=(n, d)))
