"""`find_slices` beside SliceLine on the census, and alone on small and wide tables.

Both start from the raw frame and the same predictions, take the errors as the loss, allow three
conditions, and run on one thread. SliceLine needs categories, so its time includes cutting each
column of numbers into deciles. With quartiles it is slower, since more of its bins are large
enough to be crossed. It is asked for one slice, which lets it prune most.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sliceline.slicefinder import Slicefinder, is_numba_available
from threadpoolctl import threadpool_limits

import owa_lib as owa

ROWS, FRESH, TARGET = 300_000, 10_000, 5
ALPHAS = (0.95, 1.0)  # SliceLine's weight on the error. At its default, 0.6, it finds nothing here.


class Predicted(ClassifierMixin, BaseEstimator):
    """Repeats predictions, so that neither side is timed on making them."""

    classes_ = np.array([0, 1])

    def __init__(self, labels):
        self.labels = labels

    def predict(self, X):
        return self.labels


def clocked(work, runs=1):
    """Return the least processor time of some runs, and the result."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def deciles(X, reference):
    def cut(name):
        if X[name].dtype == "category":
            return X[name].cat.codes
        return np.quantile(reference[name], np.arange(1, 10) / 10).searchsorted(X[name])

    return np.column_stack([cut(name) for name in X])


def sliceline(X, y, predicted, smallest, alpha):
    """Return SliceLine's first slice, as a function that marks the rows of any table."""
    finder = Slicefinder(alpha=alpha, k=1, max_l=3, min_sup=smallest, verbose=False)
    values = finder.fit(deciles(X, X), 1.0 * (y != predicted)).top_slices_[0]
    used = pd.notna(values)
    return lambda rows: (deciles(rows, X)[:, used] == values[used]).all(axis=1)


def census():
    data = owa.datasets.fetch("acs_income")
    order = np.random.default_rng(0).permutation(len(data.target))
    X, y = data.data.iloc[order], data.target.to_numpy()[order]
    train, fresh = slice(ROWS + FRESH, None), slice(ROWS, ROWS + FRESH)
    predicted = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train]).predict(X)
    wrong = (predicted != y)[fresh]

    def judge(rule):
        """Return a slice's share of rows that neither side has seen, and its error on them."""
        inside = rule(X[fresh])
        return float(inside.mean()), float(wrong[inside].mean())

    assert is_numba_available()
    sliceline(X[:2000], y[:2000], predicted[:2000], 100, 1.0)  # first calls are reported apart
    # SliceLine's time and memory grow fast as the smallest slice shrinks: at 1% of 300,000 rows it
    # needs over 8 GiB. At 10%, most deciles are too small to be crossed at all.
    for n, share in [(ROWS, 0.05), (ROWS, 0.1), (ROWS // 10, 0.01)]:
        table, model, smallest = (X[:n], y[:n]), Predicted(predicted[:n]), int(share * n)
        ours = partial(owa.find_slices, model, *table, random_state=0)
        ours_s, found = clocked(partial(ours, min_count=smallest, max_slices=1), runs=3)
        defaults_s, _ = clocked(ours, runs=2)
        peers = [clocked(partial(sliceline, *table, predicted[:n], smallest, a)) for a in ALPHAS]
        ours_share, ours_error = judge(found["rule"][0])
        peer_share, peer_error = max((judge(rule) for _, rule in peers), key=lambda pair: pair[1])
        yield {
            "work": "find_slices",
            "size": f"{n:,} census rows, slices of {share:.0%} or more",
            "peer": "sliceline",
            "target": TARGET,
            "ours_s": ours_s,
            "peer_s": min(seconds for seconds, _ in peers),
            "defaults_s": defaults_s,  # ten slices, of as few as 30 subjects
            "error": float(wrong.mean()),
            "ours_share": ours_share,
            "ours_error": ours_error,
            "peer_share": peer_share,
            "peer_error": peer_error,
        }


def shapes():
    for n, d in [(500, 10), (8000, 10), (8000, 200), (8000, 2000), (1_000_000, 20)]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, d))
        y = rng.random(n) < np.where((X[:, 0] > 0.76) & (X[:, 1] > 0.76), 0.5, 0.1)
        work = partial(owa.find_slices, Predicted(np.zeros(n)), X, y.astype(int), random_state=0)
        yield {"work": "find_slices", "rows": n, "columns": d, "seconds": clocked(work)[0]}


def measure():
    with threadpool_limits(1):
        for kind, part in {"speed": census, "shape": shapes}.items():
            yield from ({"kind": kind, **row} for row in part())
