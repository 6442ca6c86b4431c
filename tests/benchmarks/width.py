"""Every public call, through every kind of input, on a small and a large table."""

import itertools
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import owa_lib as owa

from .common import grouped_table, timed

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
