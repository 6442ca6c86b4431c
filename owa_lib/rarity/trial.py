"""A problem and its splits, prepared for every shape: the work that sweeps and searches share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from .._encoding import encode, is_plain
from .._folds import Split, find_subjects, list_splits
from .._models import (
    Rows,
    fit_front,
    front_steps,
    has_sampler,
    last_step,
    reads_raw_tables,
    transform,
    weighable_clone,
)
from .._tables import is_frame, take_rows
from .._validation import Matrix, check_aligned, check_classes, check_matrix, check_target, n_rows
from ..aggregation import ladder, share_among_ties, tied_blocks
from ..shapes import Shape
from ._newton import can_batch
from .density import Density, DensityOptions
from .estimators import check_readable
from .fold import Fold
from .weights import Ordering, call_ordering, check_shape, fit_ordering
from .within import ClassDensity


def check_shapes(shapes: Any) -> list[Shape]:
    """Return the argument `shapes` as a list of valid shapes."""
    shapes = [] if callable(shapes) else list(shapes)
    if not shapes:
        raise ValueError("shapes must be a list of at least one shape.")
    for phi in shapes:
        check_shape(phi)
    return shapes


def _indexable(estimator: Any, X: Any) -> Any:
    """Check `X` as far as the estimator allows, and return it in a form that gives rows quickly."""
    if hasattr(X, "tocsr"):
        return X.tocsr() if reads_raw_tables(estimator) else check_matrix(X)
    if isinstance(estimator, Pipeline) or (reads_raw_tables(estimator) and not is_plain(X)):
        return X
    matrix = check_matrix(X)
    return X if is_frame(X) else matrix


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
        groups: Any,
    ) -> None:
        self.estimator, self.shapes = weighable_clone(estimator), check_shapes(shapes)
        check_aligned(X=X, y=y)
        self.ordering, self.options = ordering, options
        self.X = _indexable(estimator, X)
        self.y = check_target(y, labels=is_classifier(estimator))
        self.classes = check_classes(self.y)[0] if is_classifier(estimator) else None
        if self.classes is None and self.y.min() == self.y.max():
            raise ValueError("y is constant, so no regression can be scored on it.")
        self.groups, self.subjects = groups, find_subjects(self.X, groups, y=self.y)
        self._ladders = np.empty(0)

    def splits(self, cv: Any, seed: int) -> list[Split]:
        """List the splits, none of which parts a subject."""
        stratify = self.classes is not None
        return list_splits(
            cv, self.X, self.y, self.groups, self.subjects, stratify=stratify, seed=seed
        )

    def rows(self, index: np.ndarray) -> Rows:
        """Select rows by position."""
        X = self.X[index] if isinstance(self.X, np.ndarray) else take_rows(self.X, index)
        return Rows(X, self.y[index])

    def can_batch(self, split: Split) -> bool:
        """Tell whether all shapes can be solved at once, so that trying many costs little."""
        if self.classes is None:
            return False
        model = clone(self.estimator)
        seen = fit_front(model, self.rows(split[0])).X
        return can_batch(last_step(model), encode(seen).reference, len(self.classes))

    def _weights(self, rarity: np.ndarray) -> np.ndarray:
        """Return a row of weights for each shape."""
        ladders = self._ladders
        if ladders.shape != (len(self.shapes), len(rarity)):  # most splits are of one size
            ladders = self._ladders = np.array([ladder(len(rarity), phi) for phi in self.shapes])
        return share_among_ties(tied_blocks(rarity), ladders)

    def _order(self, train: Rows, matrix: Matrix) -> tuple[Any, np.ndarray]:
        """Fit the ordering, and score the training rows by it."""
        if callable(self.ordering):
            return None, call_ordering(self.ordering, train.X, train.y)
        measure = fit_ordering(self.ordering, matrix, train.y, self.options)
        return measure, measure.own_scores()

    def prepare(self, split: Split, order: np.ndarray | None = None) -> Fold:
        """Do what all shapes share: preprocess, measure rarity, and give out the weights.

        The `order` of an earlier fold of this split saves measuring rarity again.
        """
        model, test = clone(self.estimator), self.rows(split[1])
        train = fit_front(model, self.rows(split[0]))
        front = front_steps(model)
        test = test._replace(X=transform(front, test.X))
        check_readable(model, train.X)
        numbers, measure = encode(train.X, test.X), None
        if order is None or has_sampler(model):  # a sampler may draw other rows this time
            measure, order = self._order(train, numbers.reference)
        weights = self._weights(order)
        return Fold(front, last_step(model), train, test, numbers, measure, order, weights)

    def density(self, fold: Fold) -> np.ndarray:
        """Score the test rows by their density under the training rows, whatever the ordering."""
        density = fold.measure
        if not isinstance(density, Density):
            density = Density(fold.numbers.reference, self.options)
        return density.scores(fold.numbers.rows)

    def rarity(self, fold: Fold, split: Split) -> np.ndarray:
        """Score the test rows as the ordering does, rarest lowest."""
        if callable(self.ordering):
            # A user's function ranks only the rows that it is given, so it gets both sides at once.
            both = np.union1d(*split)
            X, y, _ = self.rows(both)
            scores = call_ordering(self.ordering, transform(fold.front, X), y)
            return scores[both.searchsorted(split[1])]
        if isinstance(fold.measure, ClassDensity):
            return fold.measure.scores(fold.numbers.rows, fold.test.y)
        return fold.measure.scores(fold.numbers.rows)


def _are_positions(given: np.ndarray, n: int) -> bool:
    """Tell some of the positions below `n` from a mask of 0 and 1, whose values repeat."""
    if given.ndim != 1 or given.dtype.kind not in "iu" or not 0 < len(given) < n:
        return False
    return given.min() >= 0 and given.max() < n and len(np.unique(given)) == len(given)


def check_mask(rare_mask: Any, X: Any) -> np.ndarray | None:
    """Return a known minority, given as a mask or as positions in `X`, as a mask."""
    if rare_mask is None:
        return None
    given, n = np.asarray(rare_mask), n_rows(X)
    if _are_positions(given, n):
        return np.bincount(given, minlength=n) > 0
    check_aligned(X=X, rare_mask=rare_mask)
    binary = given.ndim == 1 and not pd.isna(given).any() and np.isin(given, [0, 1]).all()
    if not (binary and given.any()):
        raise ValueError(
            "rare_mask must hold True or False for each row, and at least one True; or else the "
            "rows' positions."
        )
    return given.astype(bool)


def draw_seed(random_state: Any) -> int:
    """Fix one integer seed, so that jobs share no generator and their order cannot matter."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return check_random_state(random_state).randint(2**31 - 1)
