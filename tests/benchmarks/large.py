"""Every public call that takes a table, once each, on three kinds of large input."""

import time
import warnings

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

import owa_lib as owa

from .common import grouped_table


def census(n=300_000):
    """A raw frame under boosted trees. The linear learners get it scaled and one-hot."""
    data = owa.datasets.fetch("acs_income")
    frame, y, groups = data.data[:n], data.target[:n], data.sensitive_features["race"][:n]
    numbers = sparse.hstack(
        [
            StandardScaler().fit_transform(frame.select_dtypes("number")),
            *(
                sparse.eye_array(50).tocsr()[frame[c].cat.codes]
                for c in frame.select_dtypes("category")
            ),
        ],
        format="csr",
    )
    return frame, numbers, y, groups, HistGradientBoostingClassifier(max_iter=50, random_state=0)


def embeddings(n=10_000, d=768):
    X, y, groups, _ = grouped_table(n, 32, 4)
    rng = np.random.default_rng(0)
    X = (X @ rng.normal(size=(32, d)) / 6 + rng.normal(0, 0.3, (n, d))).astype(np.float32)
    return X, X, y, groups, LogisticRegression()


def text(n=10_000, d=20_000, words=40):
    rng = np.random.default_rng(0)
    chance = 1 / np.arange(1, d + 1)
    columns = rng.choice(d, n * words, p=chance / chance.sum())
    X = normalize(
        sparse.csr_array((np.ones(n * words), (np.arange(n).repeat(words), columns)), (n, d))
    )
    y = X @ rng.normal(size=d) + rng.logistic(0, 0.2, n)
    return X, X, (y > np.median(y)) * 1, rng.integers(4, size=n), LogisticRegression()


def calls(raw, numbers, y, groups, model):
    fitted = owa.OWAClassifier(model, phi=owa.Identity()).fit(raw, y).estimator_
    scores = fitted.decision_function(raw)

    def grouped(learner, X=numbers):
        return lambda: learner.fit(X, y, sensitive_features=groups)

    return {
        "the model alone": lambda: model.fit(raw, y),
        "density_scores": lambda: owa.density_scores(numbers),
        "neighbour_scores": lambda: owa.neighbour_scores(numbers),
        "OWAClassifier": lambda: owa.OWAClassifier(model).fit(raw, y),
        "OWASearchCV": lambda: owa.OWASearchCV(model, random_state=0).fit(raw, y),
        "screen (2 folds)": lambda: owa.screen(model, raw, y, cv=2),
        "audit": lambda: owa.audit(fitted, raw, y, sensitive_features=groups),
        "rare_features": lambda: owa.rare_features(raw),
        "find_slices": lambda: owa.find_slices(fitted, raw, y, random_state=0),
        "audit_ranking": lambda: owa.audit_ranking(y, scores, groups),
        "MinMaxRankerCV": grouped(owa.MinMaxRankerCV(model, random_state=0), raw),
        "MinMaxRanker": grouped(owa.MinMaxRanker()),
        "MinMaxRegressor": grouped(owa.MinMaxRegressor()),
        "OnlineMinMaxRanker": grouped(owa.OnlineMinMaxRanker(random_state=0)),
        "ActiveSamplingClassifier": grouped(owa.ActiveSamplingClassifier(random_state=0)),
    }


def measure():
    warnings.simplefilter("ignore")
    for small in (embeddings(600, 20), text(600, 200)):  # so that no time goes on compiling
        for call in calls(*small).values():
            call()
    for make in (census, embeddings, text):
        table = make()
        size = "{:,} × {:,}".format(*table[0].shape)
        for work, call in calls(*table).items():
            if (make, work) == (text, "MinMaxRegressor"):  # which refuses so many columns
                continue
            start = time.perf_counter()
            call()
            seconds = time.perf_counter() - start
            yield {"work": work, "input": make.__name__, "size": size, "seconds": seconds}
