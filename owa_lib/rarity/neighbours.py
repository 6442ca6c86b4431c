"""The distance to a near neighbour as a score of how common a row is."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._validation import Matrix, check_matrix, check_number
from .density import DensityOptions, density_scale


class Neighbours:
    """A reference with its scale, to score its own rows and then others."""

    def __init__(self, reference: Matrix, options: DensityOptions, k: int = 10) -> None:
        check_number(k, "k", 1, integer=True)
        self.k, self.transform = k, density_scale(reference, options.standardize)
        self.rows = self.transform(reference)

    def _scores(self, Z: Matrix | None, k: int) -> np.ndarray:
        search = NearestNeighbors(n_neighbors=k).fit(self.rows)
        nearest = self.rows[search.kneighbors(Z, return_distance=False)[:, -1]]
        # The search's own distances come from inner products, whose rounding would break ties.
        gaps = (self.rows if Z is None else Z) - nearest
        return -np.sqrt((gaps * gaps).sum(axis=1))

    def own_scores(self) -> np.ndarray:
        """Score each reference row against the others."""
        others = self.rows.shape[0] - 1
        return self._scores(None, min(self.k, others)) if others else np.zeros(1)

    def scores(self, X: Matrix) -> np.ndarray:
        """Score new rows against the reference."""
        return self._scores(self.transform(X), min(self.k, self.rows.shape[0]))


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
    options = DensityOptions("triangle", "mean", standardize, None, 0)
    return Neighbours(check_matrix(X), options, k).own_scores()
