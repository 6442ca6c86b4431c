"""From rows to weights: order them by rarity, then apply a shape."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._validation import (
    Matrix,
    check_aligned,
    check_choice,
    check_classes,
    check_matrix,
    check_target,
    check_vector,
)
from ..aggregation import owa_weights, rank_weights, tied_blocks
from ..shapes import Shape
from .density import Density, DensityOptions
from .neighbours import neighbour_scores

Ordering = str | Callable[[Any, Any], Any]


def check_shape(phi: Shape) -> None:
    """Refuse an invalid shape before any long work."""
    owa_weights(1000, phi)


def _class_density(X: Matrix, y: Any, options: DensityOptions) -> np.ndarray:
    """Score each row by its density's quantile in its own class, so no class is rare as such."""
    labels = None if y is None else np.asarray(y)
    if labels is None or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError('ordering="class_density" needs class labels as y.')
    classes, codes = check_classes(check_target(y, labels=True))
    scores = np.empty(len(codes))
    for code in range(len(classes)):
        rows = codes == code
        density = Density(X[rows], options).own_scores()
        scores[rows] = (rankdata(tied_blocks(density)) - 0.5) / rows.sum()
    return scores


def ordering_scores(X: Any, y: Any, ordering: Ordering, options: DensityOptions) -> np.ndarray:
    """Score the rows, rarest lowest."""
    if callable(ordering):
        given = ordering(X, y)
        scores = check_vector(given, "The result of ordering")
        check_aligned(X=X, ordering=given if isinstance(given, pd.Series) else scores)
        return scores
    check_choice(ordering, "ordering, unless a function,", ["density", "knn", "class_density"])
    if ordering == "knn":
        return neighbour_scores(X, standardize=options.standardize)
    if ordering == "class_density":
        return _class_density(check_matrix(X), y, options)
    return Density(check_matrix(X), options).own_scores()


def rarest(scores: np.ndarray, share: float) -> np.ndarray:
    """Mark the ``ceil(share * n)`` lowest scores, and any that tie with the last of them."""
    blocks = tied_blocks(scores)
    count = max(int(np.ceil(round(share * len(scores), 9))), 1)
    return blocks <= np.partition(blocks, count - 1)[count - 1]


def rarity_weights(
    X: Any,
    phi: Shape,
    *,
    y: Any = None,
    ordering: Ordering = "density",
    kernel: str = "triangle",
    bandwidth: float | str = "mean",
    standardize: bool = True,
    max_reference: int | None = 20_000,
    random_state: Any = 0,
) -> np.ndarray:
    """Compute one weight a row, largest for the rarest, for any framework that takes weights.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The training rows.
    phi : callable
        The shape, such as ``PiecewiseLinear(5, 0.1)``.
    y : array-like of shape (n,), optional
        The target, for an `ordering` that needs it.
    ordering : {"density", "knn", "class_density"} or callable, default="density"
        What makes a row rare: low `density_scores`, as in the paper; a distant tenth neighbour
        (`neighbour_scores`); low density among the rows of its own class; or a low value of your
        own ``ordering(X, y)``, which returns one number a row.
    kernel, bandwidth, standardize, max_reference, random_state
        As in `density_scores`.

    Returns
    -------
    ndarray of shape (n,)
        Weights with mean 1, so a penalty keeps its strength. Tied rows get equal weights.

    Examples
    --------
    >>> from owa_lib import PiecewiseLinear, rarity_weights
    >>> rarity_weights([[0], [1], [2], [9]], PiecewiseLinear(2.5, 0.25))
    array([0.5, 0.5, 0.5, 2.5])
    """
    check_shape(phi)
    check_aligned(X=X, y=y)
    options = DensityOptions(kernel, bandwidth, standardize, max_reference, random_state)
    return rank_weights(ordering_scores(X, y, ordering, options), phi)
