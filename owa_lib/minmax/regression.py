"""Socially fair regression: least squares for the worst-off group."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from .._runtime import progress, serial_blas
from .._scaling import unit_variance
from .._validation import (
    Matrix,
    check_aligned,
    check_choice,
    check_features,
    check_number,
    check_target,
    unchanged_on_error,
)
from .groups import by_cell, groups_for_fit
from .linear import LinearModel

MAX_NUMBERS = 3e7  # groups × features²; the solver holds a few arrays of this size


def _triangles(Z: Matrix, y: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Shrink each group's rows of (Z, 1, y) to a triangle that has the same sums of squares."""
    width, sizes = Z.shape[1] + 2, np.bincount(codes)
    triangles, block = np.zeros((len(sizes), width, width)), max(512, 4 * width)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    parts = [(g, r[k : k + block]) for g, r in enumerate(members) for k in range(0, len(r), block)]
    for group, rows in progress(parts, "regression"):
        part = Z[rows].toarray() if sparse.issparse(Z) else Z[rows]
        part = np.column_stack([part, np.ones(len(rows)), y[rows]])
        triangles[group] = np.linalg.qr(np.vstack([triangles[group], part]), mode="r")
    return triangles


def _minimax(A: np.ndarray, b: np.ndarray, tol: float) -> tuple[np.ndarray, float]:
    """Minimise the largest ``|A[g] @ x - b[g]|²``, about 1 at x = 0. Return x and a lower bound.

    Newton's method follows the barrier ``top / mu - Σ log(top - loss)`` as mu falls.
    """
    grams, d = A.swapaxes(1, 2) @ A, A.shape[2]
    x, top, mu, bound = np.zeros(d), 2.0, 1 / len(A), 0.0

    def losses(x: np.ndarray) -> np.ndarray:
        return np.sum((A @ x - b) ** 2, axis=1)

    def barrier(x: np.ndarray, top: Any) -> float:
        room = top - losses(x)
        return top / mu - np.log(room).sum() if room.min() > 0 else np.inf

    for _ in range(500):
        pull = 1 / (top - losses(x))
        slopes = np.column_stack([2 * np.einsum("gij,gi->gj", A, A @ x - b), -np.ones(len(A))])
        gradient, hessian = pull @ slopes, (slopes.T * pull**2) @ slopes
        gradient[-1] += 1 / mu
        curvature = np.tensordot(pull, grams, 1)
        hessian[:d, :d] += 2 * curvature
        step = -np.linalg.solve(hessian, gradient)
        decrement, t, value = -gradient @ step, 1.0, barrier(x, top)
        if decrement > 1e-4:
            while barrier(x + t * step[:d], top + t * step[d]) > value - t * decrement / 4:
                t /= 2
            x, top = x + t * step[:d], float(top + t * step[d])
            continue
        # The max is at least any mix of the losses, and so at least that mix's own minimum.
        best_for_mix = x - np.linalg.solve(curvature, gradient[:d] / 2)
        bound = max(bound, pull @ losses(best_for_mix) / pull.sum())
        if losses(x).max() - bound <= tol * bound or mu < 1e-13:
            break
        mu /= 10
    return x, bound


class MinMaxRegressor(RegressorMixin, LinearModel):
    """Linear regression, with no penalty, that minimises the worst group's error.

    Parameters
    ----------
    loss : {"mse", "norm"}, default="mse"
        Each group's mean squared error, or the plain norm of its residuals, as the slides print
        it. The norm grows with a group's size, so it makes the largest group look worst.
    tol : float, default=1e-6
        Stop once the objective is proved to be within this share of the optimum.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
    intercept_ : float
    objective_ : float
        The worst group's loss.
    gap_ : float
        ``objective_ - gap_`` is at most the optimum.
    risks_ : Series
        Each group's loss on the training rows.

    Examples
    --------
    >>> from owa_lib import MinMaxRegressor
    >>> X, y = [[0], [0], [0], [0]], [0, 0, 0, 4]
    >>> model = MinMaxRegressor().fit(X, y, sensitive_features=["a", "a", "a", "b"])
    >>> model.predict([[0]]).round(3)
    array([2.])
    """

    def __init__(self, *, loss: str = "mse", tol: float = 1e-6) -> None:
        self.loss = loss
        self.tol = tol

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """Solve for the coefficients. The arguments are those of `MinMaxRanker.fit`."""
        check_choice(self.loss, "loss", ["mse", "norm"])
        check_number(self.tol, "tol", 0, above=True)
        check_aligned(X=X, y=y, sensitive_features=sensitive_features)
        X, y = check_features(self, X, reset=True), check_target(y, labels=False)
        groups, codes = groups_for_fit(sensitive_features, len(y))
        if len(groups) * X.shape[1] ** 2 > MAX_NUMBERS:
            raise ValueError(
                f"{len(groups)} groups × {X.shape[1]}² features is over the limit of "
                f"{MAX_NUMBERS:,.0f}. Merge groups or drop features."
            )
        Z, centre, scale = unit_variance(X)
        divisors = np.bincount(codes) if self.loss == "mse" else np.ones(len(groups))
        with serial_blas():
            triangles = _triangles(Z, y - y.mean(), codes) / np.sqrt(divisors)[:, None, None]
            # Whiten, and start from least squares, so that the barrier sees numbers near 1.
            A, b = triangles[..., :-1], triangles[..., -1]
            U, spectrum, directions = np.linalg.svd(np.concatenate(A), full_matrices=False)
            kept = spectrum > 1e-11 * spectrum[0]
            A, x = U[:, kept].reshape(*b.shape, -1), b.ravel() @ U[:, kept]
            unit, bound = np.linalg.norm(b - A @ x, axis=1).max(), 0.0
            exact = unit <= 1e-10 * np.linalg.norm(b)
            if not exact:
                change, bound = _minimax(A, (b - A @ x) / unit, self.tol)
                x, bound = x + unit * change, bound * unit**2
        theta = (x / spectrum[kept]) @ directions[kept]
        risks = np.bincount(codes, (Z @ theta[:-1] + theta[-1] - (y - y.mean())) ** 2) / divisors
        if self.loss == "norm":
            risks, bound = np.sqrt(risks), np.sqrt(bound)
        self.coef_ = theta[:-1] / scale
        self.intercept_ = float(theta[-1] + y.mean() - centre @ self.coef_)
        self.risks_, self.objective_ = by_cell(risks, groups), float(risks.max())
        self.gap_ = max(self.objective_ - float(bound), 0.0)
        if self.gap_ > self.tol * self.objective_ and not exact:
            message = f"Stopped at a gap of {self.gap_:.2g}, short of tol={self.tol:g}. Raise tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target. No groups are needed."""
        return self._linear(X)
