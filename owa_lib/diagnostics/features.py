"""Which features make rows rare."""

from typing import Any

import numpy as np
import pandas as pd

from .._scaling import medians, shift
from .._validation import check_number
from ..rarity.density import density_scale, density_scores
from ..rarity.weights import rarest
from ._steps import seen_as_numbers


def rare_features(
    X: Any, *, model: Any = None, reference: Any = None, rare: float = 0.1, **density: Any
) -> pd.DataFrame:
    """Find which features set the rarest rows apart.

    Rare rows lie farther from the centre of the data than the rest. That excess of squared
    distance is a sum over the features, and each feature's share of it is reported.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n, d)
        The rows. Each value of a category is a feature, such as "region = north", and so are a
        column's gaps, such as "age is missing". The means of these features are shares of rows.
    model : fitted estimator or Pipeline, optional
        If given, the features are those that its last step sees.
    reference, **density
        As in `audit`.
    rare : float, default=0.1
        The share of the rows that are rare.

    Returns
    -------
    DataFrame
        A row for each feature, largest share first: feature, share, and its mean and standard
        deviation among the rare rows and the others.

    Examples
    --------
    >>> import numpy as np
    >>> from owa_lib import rare_features
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> X[:50, 2] += 20
    >>> rare_features(X, rare=0.05)["feature"][0]
    'x2'
    """
    check_number(rare, "rare", 0, 1, above=True)
    matrix, reference, names = seen_as_numbers(model, X, reference)
    chosen = rarest(density_scores(matrix, reference, **density), rare)
    if chosen.all():
        raise ValueError("No row is rarer than another at this share. Lower rare, or add features.")
    base = matrix if reference is None else reference
    Z = density_scale(base, density.get("standardize", True))(matrix)
    sides = np.array([chosen / chosen.sum(), ~chosen / (~chosen).sum()])
    excess = np.maximum([1, -1] @ (sides @ (Z * Z)), 0)
    centre = medians(matrix)
    centred = shift(matrix, centre)
    means = sides @ centred
    deviations = np.sqrt(np.maximum(sides @ (centred * centred) - means**2, 0))
    table = pd.DataFrame(
        {
            "feature": names,
            "share": excess / (excess.sum() or 1),
            "rare_mean": means[0] + centre,
            "other_mean": means[1] + centre,
            "rare_std": deviations[0],
            "other_std": deviations[1],
        }
    )
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
