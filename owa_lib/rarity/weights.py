"""From rows to weights: order them by rarity, then apply a shape."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._encoding import encode
from .._validation import Matrix, check_aligned, check_choice, check_vector
from ..aggregation import owa_weights, rank_weights, tied_blocks
from ..shapes import Shape
from .density import Density, DensityOptions
from .neighbours import Neighbours
from .within import ClassDensity

Ordering = str | Callable[[Any, Any], Any]
Measure = Density | Neighbours | ClassDensity


def check_shape(phi: Shape) -> None:
    """Refuse an invalid shape before any long work."""
    owa_weights(1000, phi)


def call_ordering(ordering: Callable, X: Any, y: Any) -> np.ndarray:
    """Score the rows by a user's own function, and check what it returns."""
    given = ordering(X, y)
    scores = check_vector(given, "The result of ordering")
    check_aligned(X=X, ordering=given if isinstance(given, pd.Series) else scores)
    return scores


def fit_ordering(name: Any, X: Matrix, y: Any, options: DensityOptions) -> Measure:
    """Fit one of the library's orderings, to score the rows of `X` and then others."""
    check_choice(name, "ordering, unless a function,", ["density", "knn", "class_density"])
    if name == "class_density":
        return ClassDensity(X, y, options)
    return Density(X, options) if name == "density" else Neighbours(X, options)


def ordering_scores(X: Any, y: Any, ordering: Ordering, options: DensityOptions) -> np.ndarray:
    """Score the rows of any table, rarest lowest."""
    if callable(ordering):
        return call_ordering(ordering, X, y)
    return fit_ordering(ordering, encode(X).reference, y, options).own_scores()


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
    X : array-like, frame or sparse matrix of shape (n, d)
        The training rows. Dates count as numbers. A category, or a gap, counts as a column of 0
        and 1 for each of its common values.
    phi : callable
        The shape, such as ``PiecewiseLinear(5, 0.1)``.
    y : array-like of shape (n,), optional
        The target, for an `ordering` that needs it.
    ordering : {"density", "knn", "class_density"} or callable, default="density"
        What makes a row rare: low `density_scores`, as in the paper; a distant tenth neighbour
        (`neighbour_scores`); low density among the rows of its own class; or a low value of your
        own ``ordering(X, y)``, which returns one number a row. With "class_density", a two-valued
        column counts for more the less it varies within the class, and strays that stand apart
        (see `OWASearchCV`) are the rarest of all.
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
