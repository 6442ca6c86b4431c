"""A linear ranker for a table, fair to the worst-off cell, with a proof that it is optimal."""

import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from .._runtime import serial_blas
from .._scaling import unit_variance
from .._validation import check_number, unchanged_on_error
from .certified import Solver
from .groups import MAX_GROUPS, by_cell, check_pairs, check_triple, groups_for_fit, name_cells
from .linear import LinearRanker, best_threshold
from .metrics import worst_group_auc
from .pairs import Hinge, Pairs


class MinMaxRanker(LinearRanker):
    """A linear score that ranks well for every group, solved to a proved gap.

    A cell pairs the positives of one group with the negatives of one group, and its risk H is
    their mean hinge loss, which is at least 1 − AUC. The ranker minimises::

        fairness * max(H) + (1 - fairness) * (mean hinge of all the cells' pairs) + alpha/2 * |θ|²

    Parameters
    ----------
    pairs : {"all", "within"}, default="all"
        Every cell (at most 500 groups), or only those that compare a group with itself.
    fairness : float, default=0.5
        From 0, the pooled risk alone, to 1, the worst cell alone.
    alpha : float, default=1e-3
        Strength of the penalty; above 0.
    tol : float, default=1e-4
        Stop once the objective is proved to be within this of the optimum. Lower it to pin down
        what the objective hardly sees, such as the cells across groups under ``pairs="within"``.
    min_count : int, default=10
        A cell with fewer rows on either side would make the max fit noise. It stays in the pooled
        term and leaves the max, with a warning.
    standardize : bool, default=True
        Let `alpha` and the objective refer to unit-variance features.
    max_iter : int, default=5000
        Give up, with a warning and the true gap, after this many steps.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
        In the units of X.
    intercept_ : float
        Puts 0 at the best balanced accuracy on the training rows.
    objective_ : float
        At `coef_`.
    gap_ : float
        ``objective_ - gap_`` is at most the optimum.
    risks_ : DataFrame
        Each cell's H on the training rows, laid out like `group_auc`. With over 500 groups, a
        Series of the cells within groups.
    classes_ : ndarray of shape (2,)
        The second is positive.
    n_iter_ : int
        Steps taken.

    Examples
    --------
    >>> from owa_lib import MinMaxRanker, datasets, worst_group_auc
    >>> X, y, groups = datasets.make_gaussian_groups().sample(3000, random_state=0)
    >>> ranker = MinMaxRanker().fit(X, y, sensitive_features=groups)
    >>> ranker.gap_ <= 1e-4, worst_group_auc(y, ranker.decision_function(X), groups) > 0.7
    (True, True)
    """

    def __init__(
        self,
        *,
        pairs: str = "all",
        fairness: float = 0.5,
        alpha: float = 1e-3,
        tol: float = 1e-4,
        min_count: int = 10,
        standardize: bool = True,
        max_iter: int = 5000,
    ) -> None:
        self.pairs = pairs
        self.fairness = fairness
        self.alpha = alpha
        self.tol = tol
        self.min_count = min_count
        self.standardize = standardize
        self.max_iter = max_iter

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """Solve for the score.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            Training rows.
        y : array-like of shape (n,)
            Two classes.
        sensitive_features : array-like of shape (n,) or (n, k), optional
            Each row's group; several columns give their intersections. Left out, it warns, and
            the rows are one group.

        Returns
        -------
        self
        """
        return next(self._path(X, y, sensitive_features, [self.fairness]))

    def _guarded(self, pairs: Pairs, groups: list) -> np.ndarray:
        """Mark the cells that are large enough for the max."""
        guarded = pairs.smaller_side >= self.min_count
        if not guarded.any():
            raise ValueError(
                f"No cell has min_count={self.min_count} rows of each class. Lower min_count, or "
                "merge the groups of sensitive_features."
            )
        if not guarded.all():
            warnings.warn(
                f"These cells have under min_count={self.min_count} rows on a side, so they are "
                f"left out of the max: {name_cells(~guarded, groups)}.",
                stacklevel=5,
            )
        return guarded

    def _path(self, X: Any, y: Any, sensitive_features: Any, values: Sequence) -> Iterator[Self]:
        """Fit at each value of fairness in turn, each from the answer before."""
        for fairness in values:
            check_number(fairness, "fairness", 0, 1)
        check_number(self.alpha, "alpha", 0, above=True)
        check_number(self.tol, "tol", 0, above=True)
        check_number(self.min_count, "min_count", 1, integer=True)
        check_number(self.max_iter, "max_iter", 1, integer=True)
        X, classes, positive = self._check_table(X, y, sensitive_features)
        groups, codes = groups_for_fit(sensitive_features, len(positive))
        check_pairs(self.pairs, len(groups))
        pairs = Pairs(positive, codes, len(groups), self.pairs == "within")
        guarded = self._guarded(pairs, groups)
        reported = Pairs(positive, codes, len(groups), len(groups) > MAX_GROUPS)
        Z, centre, scale = unit_variance(X, self.standardize)
        solver = Solver(Z, pairs, guarded, self.alpha)
        for fairness in values:
            self.fairness = fairness
            with serial_blas():  # threads would change the rounding, and with it the path
                result = solver.solve(fairness, self.tol, self.max_iter)
            self.objective_, self.gap_, self.n_iter_ = result
            scores = Z @ solver.theta
            self.classes_, self.coef_ = classes, solver.theta / scale
            self.intercept_ = -best_threshold(scores, positive) - float(centre @ self.coef_)
            self.risks_ = by_cell(Hinge(reported, scores).risks(), groups)
            if self.gap_ > self.tol:
                warnings.warn(
                    f"Stopped at a gap of {self.gap_:.2g}, above tol={self.tol:g}. Raise max_iter "
                    "or alpha, or keep standardize=True.",
                    ConvergenceWarning,
                    stacklevel=4,
                )
            yield self


def fairness_front(
    X: Any,
    y: Any,
    sensitive_features: Any,
    *,
    fairness: Sequence[float] = (0, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1),
    test: tuple[Any, Any, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit a `MinMaxRanker` at each value of `fairness`, each starting from the one before.

    Parameters
    ----------
    X, y, sensitive_features
        As in `MinMaxRanker.fit`.
    fairness : sequence of float
        The values to try, each from 0 to 1.
    test : tuple (X, y, sensitive_features), optional
        The rows on which AUC is measured; by default the training rows, which flatter.
    **options
        Other parameters of `MinMaxRanker`.

    Returns
    -------
    DataFrame
        A row for each value: fairness, overall_auc, worst_auc (over the cells that `pairs` names),
        objective, gap, and the fitted model.

    Examples
    --------
    >>> from owa_lib import datasets, fairness_front
    >>> X, y, groups = datasets.make_gaussian_groups().sample(3000, random_state=0)
    >>> front = fairness_front(X, y, groups, fairness=[0, 1])
    >>> front["worst_auc"].is_monotonic_increasing
    True
    """
    if np.ndim(fairness) != 1 or not len(fairness):
        raise ValueError(f"fairness must be a list of values from 0 to 1, got {fairness!r}.")
    X_test, y_test, groups_test = check_triple(test or (X, y, sensitive_features), "test")
    rows = [
        {
            "fairness": model.fairness,
            "overall_auc": model.score(X_test, y_test),
            "worst_auc": worst_group_auc(
                y_test, model.decision_function(X_test), groups_test, model.pairs
            ),
            "objective": model.objective_,
            "gap": model.gap_,
            "model": deepcopy(model),
        }
        for model in MinMaxRanker(**options)._path(X, y, sensitive_features, list(fairness))
    ]
    return pd.DataFrame(rows)
