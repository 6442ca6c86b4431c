"""The two models under the head: the user's classifier, and a light model of the groups."""

from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from .._models import front_steps, seeds_of, transform
from .._runtime import map_jobs
from .._tables import TreeColumns, take_rows
from .._validation import naming_the_cause
from .cells import Cells

MAX_COLUMNS = 100  # that the group model reads: it grows a tree for each group in every round
SQUEEZE = 1e-3  # keeps the log-odds of a forest's unanimous vote finite


def prepare(estimator: Any, seed: int) -> Any:
    """Return a fresh copy of the classifier, or the default one, with no seed left to chance."""
    if estimator is None:
        trees = HistGradientBoostingClassifier(
            max_iter=150, max_leaf_nodes=15, early_stopping=False
        )
        estimator = make_pipeline(TreeColumns(), trees)
    scoring = hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
    if isinstance(estimator, type) or not scoring:
        raise ValueError(
            f"estimator must be a classifier with decision_function or predict_proba, such as "
            f"LogisticRegression(), got {estimator!r}."
        )
    model = clone(estimator)
    seeds = {name: seed for name, value in seeds_of(model).items() if value is None}
    return model.set_params(**seeds) if seeds else model


def fit_plain(model: Any, X: Any, y: np.ndarray) -> Any:
    """Fit the classifier. If a pipeline fails, the raw table is no clue to the cause."""
    with nullcontext() if isinstance(model, Pipeline) else naming_the_cause(X):
        return model.fit(X, y)


def plain_scores(model: Any, X: Any, pos_label: Any) -> np.ndarray:
    """Return a fitted classifier's scores, higher for `pos_label`, as log-odds if it has any."""
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), dtype=float)
        scores = scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores.ravel()
    else:
        chances = np.asarray(model.predict_proba(X), dtype=float)[:, 1]
        scores = logit(SQUEEZE + (1 - 2 * SQUEEZE) * chances)
    if not np.isfinite(scores).all():
        raise ValueError(
            "estimator gave scores that are NaN or infinite. Check X and its settings."
        )
    return scores if model.classes_[1] == pos_label else -scores


def seen_by(model: Any, X: Any) -> Any:
    """Return what the last step of a fitted pipeline sees, and so no column that it drops."""
    model = getattr(model, "best_estimator_", model)  # a search may hold the pipeline
    # A sampler of imbalanced-learn acts in fit alone.
    return transform([step for step in front_steps(model) if hasattr(step, "transform")], X)


class GroupModel:
    """P(group | x, class), from a few rounds of boosting that take the class as one more column."""

    def __init__(self, n_groups: int, seed: int) -> None:
        self.n_groups = n_groups
        self.columns = TreeColumns(MAX_COLUMNS, MAX_COLUMNS)
        self.trees = HistGradientBoostingClassifier(
            max_iter=20,
            learning_rate=0.3,
            max_leaf_nodes=15,
            l2_regularization=10,  # else a small group's first steps are huge
            early_stopping=False,
            random_state=seed,
        )

    def fit(self, X: Any, positive: np.ndarray, codes: np.ndarray) -> Self:
        """Learn the groups that occur in `codes`."""
        self.present = np.unique(codes)
        if len(self.present) > 1:
            table = self.columns.fit(X, codes).transform(X)
            self.trees.fit(table.assign(positive=positive.astype(float)), codes)
        return self

    def membership(self, X: Any, n: int) -> np.ndarray:
        """Return the chances for `n` rows, by class (the negative first), row and group."""
        chances = np.zeros((2, n, self.n_groups))
        if len(self.present) == 1:
            chances[:, :, self.present] = 1
            return chances
        table = self.columns.transform(X)
        for side in (0, 1):
            chances[side][:, self.present] = self.trees.predict_proba(
                table.assign(positive=float(side))
            )
        return chances


def _fit_fold(
    model: Any,
    group_model: GroupModel | None,
    X: Any,
    y: np.ndarray,
    cells: Cells,
    held: np.ndarray,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fit copies of the models on the other rows, and apply them to those `held` out."""
    train, test = (take_rows(X, np.flatnonzero(rows)) for rows in (~held, held))
    model = fit_plain(clone(model), train, y[~held])
    scores = plain_scores(model, test, y[cells.positive.argmax()])
    if group_model is None:
        return scores, None
    seen = seen_by(model, train)
    fitted = deepcopy(group_model).fit(seen, cells.positive[~held], cells.codes[~held])
    return scores, fitted.membership(seen_by(model, test), len(scores))


def cross_fit(
    model: Any,
    group_model: GroupModel | None,
    X: Any,
    y: np.ndarray,
    cells: Cells,
    folds: np.ndarray,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each row's plain score and membership, by models fitted on the other folds."""
    held = [folds == fold for fold in np.unique(folds)]
    if any(len(np.unique(cells.positive[~rows])) < 2 for rows in held):
        raise ValueError("cv leaves a fold with one class to train on. Pass a number of folds.")
    work = partial(_fit_fold, model, group_model, X, y, cells)
    scores, memberships = zip(*map_jobs(work, held, "folds", n_jobs), strict=True)
    back = folds.argsort(kind="stable").argsort()
    membership = np.concatenate(memberships, axis=1)[:, back] if group_model else None
    return np.concatenate(scores)[back], membership
