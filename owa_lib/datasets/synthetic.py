"""Tables in which a model that is good on average fails a few rows."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._validation import check_choice, check_number


def make_rare_clusters(
    n_samples: int = 1000,
    *,
    spread: str = "std",
    minority_share: float = 0.05,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw the paper's Example 1: two balanced classes, each with a small, distant cluster.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    spread : {"std", "variance"}, default="std"
        How to read the diagonals of the paper's matrices. They are printed as covariances, but
        the paper's results appear only if they are standard deviations.
    minority_share : float, default=0.05
        The chance that a row belongs to a small cluster.
    random_state : int, RandomState or None
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
        0 or 1.
    minority : ndarray of bool of shape (n_samples,)
        True in the small clusters.

    Examples
    --------
    >>> from owa_lib import datasets
    >>> X, y, minority = datasets.make_rare_clusters(random_state=0)
    >>> X.shape, int(minority.sum())
    ((1000, 2), 54)
    """
    check_number(n_samples, "n_samples", 1, integer=True)
    check_choice(spread, "spread", ["std", "variance"])
    check_number(minority_share, "minority_share", 0, 1)
    rng = check_random_state(random_state)
    y = rng.randint(2, size=n_samples)
    minority = rng.uniform(size=n_samples) < minority_share
    means = np.where(minority[:, None], [16, 6], [1, 1]) + y[:, None] * [-1, 1]
    diagonal = np.where(minority[:, None], [1, 0.5], [3, 0.5])
    return rng.normal(means, diagonal if spread == "std" else np.sqrt(diagonal)), y, minority


def make_spurious(
    n_samples: int = 10_000, *, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw a task with a tempting shortcut, in the manner of hair colour in the CelebA photographs.

    The label is blond hair. The first feature is a noisy view of the hair, and the second a clear
    view of sex. Since few men are blond, a model that minimises the mean loss leans on the second.

    Parameters
    ----------
    n_samples : int, default=10_000
        Number of rows.
    random_state : int, RandomState or None
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
        1 for blond.
    groups : ndarray of shape (n_samples,)
        "dark woman", "dark man", "blond woman" or "blond man": 44%, 41%, 14% and 1% of the rows.

    Examples
    --------
    >>> from owa_lib import datasets
    >>> X, y, groups = datasets.make_spurious(random_state=0)
    >>> print((groups == "blond man").mean().round(2))
    0.01
    """
    check_number(n_samples, "n_samples", 1, integer=True)
    rng = check_random_state(random_state)
    kind = rng.choice(4, size=n_samples, p=[0.44, 0.41, 0.14, 0.01])
    y, man = np.divmod(kind, 2)
    X = rng.normal(np.column_stack([2 * y - 1, 2 * man - 1]), [0.8, 0.3])
    return X, y, np.array(["dark woman", "dark man", "blond woman", "blond man"])[kind]
