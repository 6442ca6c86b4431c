"""One train/test split, fitted under every shape: the work that sweeps and searches repeat."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import validate_data

from .._models import (
    check_takes_weights,
    fit_front,
    front_steps,
    last_step,
    row_scores,
    target_variance,
    transform,
)
from .._runtime import serial_blas
from .._validation import check_aligned, check_classes, check_matrix, check_target
from ..aggregation import ladder, share_among_ties, tied_blocks
from ..shapes import Shape
from ._newton import batched_logistic, can_batch
from .density import Density, DensityOptions
from .weights import Ordering, check_shape, ordering_scores


@dataclass
class Outcome:
    """What one split gives, with a row or an entry for each shape."""

    density: np.ndarray  # of the test rows, under the training rows
    starved: np.ndarray  # whether the shape left a class with no weight
    scores: np.ndarray  # `row_scores` of the test rows
    models: list[Any]  # the fitted last steps, if they were asked for
    seen: Any  # the test rows as those steps see them, if they were asked for


class Trials:
    """A checked problem, ready to be fitted on any split."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        shapes: Sequence[Shape],
        ordering: Ordering,
        options: DensityOptions,
    ) -> None:
        check_takes_weights(estimator)
        self.shapes = [] if callable(shapes) else list(shapes)
        if not self.shapes:
            raise ValueError("shapes must be a list of at least one shape.")
        for phi in self.shapes:
            check_shape(phi)
        check_aligned(X=X, y=y)
        self.estimator, self.ordering, self.options = estimator, ordering, options
        self.classifier = is_classifier(estimator)
        self.X = X
        if not isinstance(estimator, Pipeline):
            matrix = check_matrix(X)
            self.X = X if hasattr(X, "columns") else matrix
        elif hasattr(X, "tocsr"):
            self.X = X.tocsr()
        self.y = check_target(y, labels=self.classifier)
        if self.classifier:
            check_classes(self.y)
        self._ladders = np.empty(0)
        self.variance = target_variance(self.y, self.classifier)

    def splits(self, cv: Any, groups: Any, random_state: Any) -> list[tuple[Any, Any]]:
        """List the splits. A number of folds is shuffled, since tables often come sorted."""
        if groups is not None and not hasattr(cv, "split"):
            raise ValueError("groups needs a splitter that uses them as cv, like GroupKFold.")
        if isinstance(cv, Integral):
            folds = StratifiedKFold if self.classifier else KFold
            cv = folds(cv, shuffle=True, random_state=random_state)
        rows = np.arange(len(self.y))
        splitter = check_cv(cv, self.y, classifier=self.classifier)
        return [(rows[a], rows[b]) for a, b in splitter.split(self.X, self.y, groups)]

    def _rows(self, index: np.ndarray) -> Any:
        return self.X[index] if isinstance(self.X, np.ndarray) else _safe_indexing(self.X, index)

    def run(self, split: tuple[np.ndarray, np.ndarray], keep_models: bool = False) -> Outcome:
        """Fit every shape on the training rows, and score it on the test rows."""
        train, test = split
        y = self.y[train]
        model = clone(self.estimator)
        seen, seen_test = fit_front(model, self._rows(train), y), self._rows(test)
        seen_test = transform(front_steps(model), seen_test)
        matrix, matrix_test = check_matrix(seen), check_matrix(seen_test)

        density = Density(matrix, self.options)
        if self.ordering == "density":
            order = density.own_scores()
        else:
            order = ordering_scores(seen, y, self.ordering, self.options)
        ladders = self._ladders
        if ladders.shape != (len(self.shapes), len(train)):  # most splits are of one size
            ladders = self._ladders = np.array([ladder(len(train), phi) for phi in self.shapes])
        weights = share_among_ties(tied_blocks(order), ladders)

        last, models = last_step(model), [None] * len(weights)
        predicted = np.empty((len(weights), len(test)), dtype=y.dtype)
        starved = lone = np.zeros(len(weights), dtype=bool)
        todo = np.arange(len(weights))
        if self.classifier:
            classes, codes = check_classes(y)
            fed = (weights @ (codes[:, None] == np.arange(len(classes))) > 0).sum(axis=1)
            starved, lone = fed < len(classes), fed == 1
            if can_batch(last, matrix, len(classes)) and not lone.all():
                with serial_blas():  # these products are too small to share between threads
                    solution = batched_logistic(matrix, codes == 1, weights[~lone], last.C)
                if solution is not None:
                    coef, intercept = solution
                    positive = matrix_test @ coef.T + intercept > 0
                    predicted[~lone] = classes[positive.T.astype(int)]
                    todo = np.flatnonzero(lone)
                    for k, i in enumerate(np.flatnonzero(~lone) if keep_models else ()):
                        models[i] = _as_fitted(last, coef[k], intercept[k], classes, seen)
        for i in todo:
            # With one class left, a model's limit is to predict it; many solvers would just fail.
            step = DummyClassifier() if lone[i] else clone(last)
            step.fit(seen, y, sample_weight=weights[i])
            predicted[i] = step.predict(seen_test)
            models[i] = step if keep_models else None
        scores = row_scores(predicted, self.y[test], self.variance)
        kept = seen_test if keep_models else None
        return Outcome(density.scores(matrix_test), starved, scores, models, kept)


def _as_fitted(model: Any, coef: np.ndarray, intercept: float, classes: np.ndarray, X: Any) -> Any:
    model = copy(model)
    model.coef_, model.intercept_, model.classes_ = coef[None], np.array([intercept]), classes
    validate_data(model, X, skip_check_array=True)
    return model


def check_mask(rare_mask: Any) -> np.ndarray:
    """Return the mask of a known minority as booleans."""
    mask = np.asarray(rare_mask)
    if mask.ndim != 1 or pd.isna(mask).any() or not np.isin(mask, [0, 1]).all() or not mask.any():
        raise ValueError("rare_mask must hold True or False for each row, and at least one True.")
    return mask.astype(bool)


def draw_seed(random_state: Any) -> int:
    """Fix one integer seed, so that jobs share no generator and their order cannot matter."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return check_random_state(random_state).randint(2**31 - 1)
