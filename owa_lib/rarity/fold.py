"""One train/test split, fitted under every shape: all at once where that is possible."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import validate_data

from .._encoding import Encoded
from .._models import Rows, fit_last, reseeded
from .._runtime import serial_blas
from .._scoring import Outputs, ask
from .._tables import take_rows
from .._validation import Matrix, check_classes
from ._newton import batched_logistic, can_batch

JITTER = 1e-3  # of a weight: too little to matter, but enough to tip a learner that is on an edge


class Line(NamedTuple):
    """A solved logistic regression, which answers without scikit-learn's checks on each call."""

    coef: np.ndarray
    intercept: float
    classes: np.ndarray

    def decision_function(self, X: Matrix) -> np.ndarray:
        """Return the log-odds."""
        return X @ self.coef + self.intercept

    def predict(self, X: Matrix) -> np.ndarray:
        """Return the likelier class."""
        return self.classes[(self.decision_function(X) > 0).astype(int)]

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """Return each class's probability."""
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def as_model(self, learner: Any, X: Any) -> Any:
        """Return a copy of `learner` as if it had found this line, on training rows `X`."""
        model = copy(learner)
        model.coef_, model.intercept_ = self.coef[None], np.array([self.intercept])
        model.classes_ = self.classes
        validate_data(model, X, skip_check_array=True)
        return model


class LastClass(DummyClassifier):
    """The limit of any model whose weights leave one class only. Many solvers would just fail."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores that favour that class."""
        chances = self.predict_proba(X)
        return chances[:, 1] - 0.5 if chances.shape[1] == 2 else chances


@dataclass
class Fold:
    """One split as the last step sees it, with a row of weights for each shape."""

    front: list[Any]  # the steps before the last, fitted
    learner: Any  # the last step, unfitted
    train: Rows
    test: Rows
    numbers: Encoded  # the training rows and the test rows
    measure: Any  # of rarity, from `fit_ordering`; None if the ordering is a user's function
    order: np.ndarray  # the training rows' rarity
    weights: np.ndarray

    @cached_property
    def weighted_classes(self) -> np.ndarray:
        """Whether each shape gives each class some weight. Regression has no such columns."""
        if not is_classifier(self.learner):
            return np.empty((len(self.weights), 0), dtype=bool)
        classes, codes = check_classes(self.train.y)
        return self.weights @ (codes[:, None] == np.arange(len(classes))) > 0

    @property
    def starved(self) -> np.ndarray:
        """Whether each shape leaves a class with no weight."""
        return np.asarray(~self.weighted_classes.all(axis=1))

    @cached_property
    def lines(self) -> dict[int, Line]:
        """The shapes that could be solved together, exactly, by their positions."""
        matrix, shapes = self.numbers.reference, np.flatnonzero(~self.starved)
        as_given = self.numbers.names is None  # or else the learner sees other columns than we do
        n_classes = self.weighted_classes.shape[1]
        if not (len(shapes) and as_given and can_batch(self.learner, matrix, n_classes)):
            return {}
        classes, codes = check_classes(self.train.y)
        with serial_blas():  # these products are too small to share between threads
            found = batched_logistic(matrix, codes == 1, self.weights[shapes], self.learner.C)
        if found is None:
            return {}
        coefs, intercepts = found
        return {int(k): Line(coefs[i], intercepts[i], classes) for i, k in enumerate(shapes)}

    def model(self, shape: int) -> Any:
        """Return the last step, fitted under one shape."""
        if shape in self.lines:
            return self.lines[shape].as_model(self.learner, self.train.X)
        model = LastClass() if self.weighted_classes[shape].sum() == 1 else clone(self.learner)
        return fit_last(model, self.train._replace(weights=self.weights[shape]))

    def answer(self, shape: int, methods: list[str]) -> Outputs:
        """Return what one shape's model says of the test rows."""
        if shape in self.lines:
            return ask(self.lines[shape], self.numbers.rows, methods)
        return ask(self.model(shape), self.test.X, methods)

    def answer_afresh(self, shape: int, methods: list[str], rng: np.random.Generator) -> Outputs:
        """Return the same from a new fit, changing only what should not matter.

        That is the learner's seeds, the order of the rows, and the weights' last digits.
        """
        if shape in self.lines:  # an exact solution has no luck in it
            return self.answer(shape, methods)
        order = rng.permutation(len(self.train.y))
        weights = self.weights[shape, order] * rng.uniform(1 - JITTER, 1 + JITTER, len(order))
        rows = Rows(take_rows(self.train.X, order), self.train.y[order], weights)
        return ask(fit_last(reseeded(self.learner, rng), rows), self.test.X, methods)
