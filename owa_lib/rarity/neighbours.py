"""The distance to a near neighbour as a score of how common a row is."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._validation import check_matrix, check_number
from .density import density_scale


def neighbour_scores(X: Any, y: Any = None, *, k: int = 10, standardize: bool = True) -> np.ndarray:
    """Score how common each row is by minus the distance to its k-th nearest neighbour.

    This is ``ordering="knn"``. For another k, pass ``partial(neighbour_scores, k=30)``. The search
    is exact, so with many features its time grows with the square of the rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows to score.
    y : ignored
        Present so that this function can serve as an `ordering`.
    k : int, default=10
        Which neighbour; the farthest if there are fewer.
    standardize : bool, default=True
        As in `density_scores`.

    Returns
    -------
    ndarray of shape (n,)
        Lowest for the rarest row.

    Examples
    --------
    >>> from owa_lib import neighbour_scores
    >>> neighbour_scores([[0], [1], [9]], k=1, standardize=False)
    array([-1., -1., -8.])
    """
    check_number(k, "k", 1, integer=True)
    X = check_matrix(X)
    if X.shape[0] == 1:
        return np.zeros(1)
    Z = density_scale(X, standardize)(X)
    search = NearestNeighbors(n_neighbors=min(k, X.shape[0] - 1)).fit(Z)
    # The search's own distances come from inner products, whose rounding would break ties.
    gaps = Z - Z[search.kneighbors(return_distance=False)[:, -1]]
    return -np.sqrt((gaps * gaps).sum(axis=1))
