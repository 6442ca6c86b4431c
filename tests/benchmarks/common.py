"""The clock, and the tables that the benchmarks share."""

import time

import numpy as np


def timed(work, budget=1.5):
    """Return the best time of up to seven runs that fit in `budget` seconds, and the result."""
    times = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def grouped_table(n, d, n_groups, seed=0):
    """Draw X, labels, groups and a numeric target; the groups' rules partly agree."""
    rng = np.random.default_rng(seed)
    X, groups = rng.normal(size=(n, d)), rng.integers(n_groups, size=n)
    rules = (rng.normal(size=d) + 0.7 * rng.normal(size=(n_groups, d))) * 2 / np.sqrt(d)
    target = rng.logistic(size=n)
    for group, rule in enumerate(rules):
        target[groups == group] += X[groups == group] @ rule
    return X, (target > 0.5).astype(int), groups, target
