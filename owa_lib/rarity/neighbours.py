"""The distance to a near neighbour as a score of how common a row is."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._validation import Matrix, check_matrix, check_number
from .density import DensityOptions, Reference
from .nearest import nearest_rows


def _priority_sample(reference: Reference, random_state: Any) -> np.ndarray:
    """Return how many rows each one stands for in a random sample; 0 if it is left out.

    This is the priority sampling of Duffield, Lund and Thorup (2007). Density's evenly spread
    sample would not do: its rows keep apart, so each would look rarer than the rows left out.
    """
    counts, size = reference.counts, reference.sample_size
    if size == len(counts):
        return counts
    importance = reference.importance()
    priority = importance / (1 - check_random_state(random_state).uniform(size=len(counts)))
    threshold = np.sort(priority)[-size - 1]
    return np.where(priority > threshold, counts / np.minimum(importance / threshold, 1), 0)


class Neighbours:
    """A reference with its scale, to score its own rows and then others."""

    def __init__(self, reference: Matrix, options: DensityOptions, k: int = 10) -> None:
        check_number(k, "k", 1, integer=True)
        self.k, self.reference = k, Reference(reference, options)
        weights = _priority_sample(self.reference, options.random_state)
        self.taken = weights > 0
        self.sample, self.weights = self.reference.rows[self.taken], weights[self.taken]
        # In a thin sample one row may stand for all k neighbours, and one distance is noisy.
        self.needed = k * np.sqrt(len(weights) / len(self.weights))

    def _distances(self, Z: Matrix | None, needed: np.ndarray) -> np.ndarray:
        """Return how far each row of `Z`, or of the sample, must go to meet `needed` other rows."""
        others = len(self.weights) - (Z is None)
        if others == 0:
            return np.zeros(1)
        nearest = nearest_rows(Z, self.sample, min(self.k, others))
        enough = np.cumsum(self.weights[nearest], axis=1) >= needed[:, None]
        enough[:, -1] = True  # never beyond the k-th sample row, or the farthest one
        last = nearest[np.arange(len(nearest)), enough.argmax(axis=1)]
        # The search's own distances come from inner products, whose rounding would break ties.
        gaps = (self.sample if Z is None else Z) - self.sample[last]
        return np.where(needed > 0, np.sqrt((gaps * gaps).sum(axis=1)), 0)

    def own_scores(self) -> np.ndarray:
        """Score each reference row by minus the distance to its k-th neighbour among the others."""
        reference, taken = self.reference, self.taken
        needed = self.needed - (reference.counts - 1)  # a row's copies are its first neighbours
        distances = np.empty(len(needed))
        distances[taken] = self._distances(None, needed[taken])
        if not taken.all():
            distances[~taken] = self._distances(reference.rows[~taken], needed[~taken])
        return -distances[reference.position]

    def scores(self, X: Matrix) -> np.ndarray:
        """Score new rows by minus the distance to their k-th neighbour in the reference."""
        rows, position = self.reference.queries(X)
        return -self._distances(rows, np.full(rows.shape[0], self.needed))[position]


def neighbour_scores(
    X: Any,
    y: Any = None,
    *,
    k: int = 10,
    standardize: bool = True,
    max_reference: int | None = 20_000,
    random_state: Any = 0,
) -> np.ndarray:
    """Score how common each row is by minus the distance to its k-th nearest neighbour.

    This is ``ordering="knn"``. For another k, pass ``partial(neighbour_scores, k=30)``.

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
    max_reference : int or None, default=20_000
        With more distinct rows, neighbours are sought in a sample of this many, whatever their
        order, so that time grows linearly. A sampled row counts for all the rows that it stands
        for, and k grows by √(distinct rows / `max_reference`) to steady the order. None keeps the
        search exact.
    random_state : int, RandomState or None, default=0
        Seeds that sample.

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
    # The kernel and its bandwidth play no part here.
    options = DensityOptions("triangle", "mean", standardize, max_reference, random_state)
    return Neighbours(check_matrix(X), options, k).own_scores()
