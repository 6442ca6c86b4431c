"""Every public call, through every kind of input, on a small and a large table.

`races` sets density and the neighbour search beside scikit-learn on wide and on sparse rows.
"""

import itertools
import warnings
from functools import partial

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import owa_lib as owa

from .common import grouped_table, timed
from .peers import race

PHI = owa.PiecewiseLinear(5, 0.1)


def table_calls(X, y, g, target, piped):
    def fit(model, y, groups=None):
        given = {} if groups is None else {"sensitive_features": groups}
        if piped:
            model = make_pipeline("passthrough", model)
            given = {f"{model.steps[-1][0]}__{key}": value for key, value in given.items()}
        return lambda: model.fit(X, y, **given).predict(X)

    plain = make_pipeline("passthrough", LogisticRegression()) if piped else LogisticRegression()
    plain.fit(X, y)
    return {
        "density_scores": lambda: owa.density_scores(X),
        "neighbour_scores": lambda: owa.neighbour_scores(X),
        "rarity_weights": lambda: owa.rarity_weights(X, PHI),
        "OWAClassifier": fit(owa.OWAClassifier(), y),
        "OWARegressor": fit(owa.OWARegressor(), target),
        "OWASearchCV": fit(owa.OWASearchCV(random_state=0), y),
        "sweep (3 folds)": lambda: owa.pareto_front(owa.sweep(plain, X, y, cv=3)),
        "screen (3 folds)": lambda: owa.screen(plain, X, y, cv=3),
        "audit": lambda: owa.audit(plain, X, y, sensitive_features=g),
        "rare_features": lambda: owa.rare_features(X, model=plain),
        "MinMaxRanker": fit(owa.MinMaxRanker(), y, g),
        "fairness_front": lambda: owa.fairness_front(X, y, g),
        "MinMaxRegressor": fit(owa.MinMaxRegressor(), target, g),
        "OnlineMinMaxRanker": fit(owa.OnlineMinMaxRanker(random_state=0), y, g),
        "ActiveSamplingClassifier": fit(owa.ActiveSamplingClassifier(random_state=0), y, g),
    }


def stream_calls(X, y, g):
    rows = [X.iloc[i] if hasattr(X, "iloc") else X[[i]] for i in range(200)]
    points = itertools.cycle(zip(rows, y[:200], strict=True))
    validation = X[:2000], y[:2000], g[:2000]
    model = owa.OnlineMinMaxRanker
    return {"fit_stream": lambda: model().fit_stream(lambda _: next(points), validation)}


def vector_calls(y, g, scores):
    weights = owa.owa_weights(len(y), PHI)
    return {
        "group_auc": lambda: owa.group_auc(y, scores, g),
        "worst_group_auc": lambda: owa.worst_group_auc(y, scores, g, "within"),
        "pairwise_hinge": lambda: owa.pairwise_hinge(y, scores),
        "owa": lambda: owa.owa(scores, weights),
        "rank_weights": lambda: owa.rank_weights(scores, PHI),
        "worst_case_distribution": lambda: owa.worst_case_distribution(scores, PHI),
        "choquet_integral": lambda: owa.choquet_integral(scores, lambda rows: PHI(rows.mean())),
    }


def measure():
    warnings.filterwarnings("ignore", "These cells")
    for n in (700, 15_000):
        X, y, codes, target = grouped_table(n, 6, 3, seed=1)
        X = np.c_[np.exp(X / 2), np.eye(24)[np.random.default_rng(1).integers(24, size=n)]]
        names = pd.Series(np.array(["north", "south", "east"])[codes])
        frame = pd.DataFrame(X).add_prefix("x")
        inputs = {
            "array": (X, codes),
            "frame, text groups": (frame, names),
            "sparse": (sparse.csr_array(X), codes),
            "pipeline": (frame, names),
        }
        for form, (table, groups) in inputs.items():
            calls = table_calls(table, y, groups, target, form == "pipeline")
            if form != "pipeline":
                calls |= stream_calls(table, y, groups)
            if form in ("array", "frame, text groups"):
                calls |= vector_calls(y, groups, target if form == "array" else pd.Series(target))
            for work, call in calls.items():
                yield {"work": work, "rows": n, "input": form, "seconds": timed(call, 0.6)[0]}


def texts(n, d, zipf):
    """Draw TF-IDF rows of 30 words, which are equally common or follow Zipf's law."""
    chance = 1 / np.arange(1, d + 1) if zipf else np.ones(d)
    words = np.random.default_rng(0).choice(d, 30 * n, p=chance / chance.sum())
    counts = sparse.csr_matrix((np.ones(30 * n), (np.repeat(np.arange(n), 30), words)), (n, d))
    return TfidfTransformer().fit_transform(counts)


def sklearn_density(X, n_jobs):
    """Two passes over scikit-learn's chunks of distances, which are quickest when small."""

    def row_sums(term):
        chunks = pairwise_distances_chunked(
            X, reduce_func=lambda D, _: term(D).sum(axis=1), working_memory=16, n_jobs=n_jobs
        )
        return np.concatenate(list(chunks))

    n = X.shape[0]
    mean = row_sums(lambda D: D).sum() / n / (n - 1)
    return (n - row_sums(lambda D: np.minimum(D, mean, out=D)) / mean - 1) / (n - 1)


def sklearn_neighbours(X):
    return -NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(X).kneighbors()[0][:, -1]


def races():
    agree = partial(assert_allclose, rtol=1e-6, atol=1e-10)
    even, zipf = texts(6000, 8000, zipf=False), texts(6000, 8000, zipf=True)
    for work, X in {"density, sparse text": even, "density, sparse Zipf text": zipf}.items():
        ours = partial(owa.density_scores, X, standardize=False)
        rivals = {
            "pairwise_distances_chunked": partial(sklearn_density, X, 1),
            "pairwise_distances_chunked, threads": partial(sklearn_density, X, -1),
        }
        yield race(work, "6,000 × 8,000", 2, ours, rivals, agree)
    dense = np.random.default_rng(0).normal(size=(10_000, 30))
    for work, X in {"neighbours, sparse Zipf text": zipf, "neighbours, dense": dense}.items():
        ours = partial(owa.neighbour_scores, X, standardize=False)
        rivals = {"NearestNeighbors": partial(sklearn_neighbours, X)}
        yield race(work, "{:,} × {:,}".format(*X.shape), 1, ours, rivals, agree)
