"""Centring and scaling that treat dense and sparse matrices alike, and keep sparse ones sparse."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from ._validation import Matrix, check_features

ROUNDING = 4 * np.finfo(float).eps


def medians(X: Matrix) -> np.ndarray:
    """Return each column's lower median.

    As a centre it beats the mean three ways: integers stay exact, outliers cannot drag it, and it
    is zero unless half the column is filled, so a sparse matrix at most doubles.
    """
    middle = (X.shape[0] - 1) // 2
    if not sparse.issparse(X):
        columns = X.T.copy()
        columns.sort()  # partition is slower where values repeat
        return columns[:, middle].copy()
    centre = np.zeros(X.shape[1])
    half_filled = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > middle)
    if len(half_filled):
        centre[half_filled] = medians(X[:, half_filled].toarray())
    return centre


def shift(X: Matrix, centre: np.ndarray) -> Matrix:
    """Return a new matrix, ``X - centre``."""
    if not sparse.issparse(X):
        return np.subtract(X, centre, order="C")
    if not centre.any():
        return sparse.csr_array(X, copy=True)
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])


def entries(X: Matrix) -> tuple[np.ndarray, Any]:
    """Return the stored values, and an index that lines a per-column vector up with them."""
    return (X.data, X.indices) if sparse.issparse(X) else (X, slice(None))


def divide(X: Matrix, scale: np.ndarray) -> Matrix:
    """Divide the columns of `X` by `scale`, in place."""
    values, column = entries(X)
    values /= scale[column]
    return X


def deviations(centred: Matrix, centre: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, or 0 where it is constant up to rounding."""
    n = centred.shape[0]
    if sparse.issparse(centred):
        squares = centred.power(2).sum(axis=0)
    else:
        squares = np.einsum("ij,ij->j", centred, centred)
    # No cancellation here: a mean lies within one standard deviation of the median.
    deviation = np.sqrt(np.maximum(squares / n - (centred.sum(axis=0) / n) ** 2, 0))
    return np.where(deviation > ROUNDING * np.abs(centre), deviation, 0.0)


def unit_variance(X: Matrix, standardize: bool = True) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """Return ``(X - centre) / scale``, the centre and the scale.

    A constant column teaches nothing, so its scale is infinite and its coefficient comes out as 0.
    """
    centre = medians(X)
    Z = shift(X, centre)
    deviation = deviations(Z, centre)
    scale = np.where(deviation > 0, deviation if standardize else 1.0, np.inf)
    return divide(Z, scale), centre, scale


class UnitScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scale columns to unit variance about their median, with one result for dense and sparse."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the centre and the scale."""
        _, self.centre_, self.scale_ = unit_variance(check_features(self, X, reset=True))
        return self

    def transform(self, X: Any) -> Matrix:
        """Centre and scale a copy of `X`."""
        return divide(shift(check_features(self, X, reset=False), self.centre_), self.scale_)
