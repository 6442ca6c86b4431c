"""Ordered weighted averages, and their links to the Choquet integral and the likelihood."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from ._validation import check_aligned, check_number, check_vector, check_weights
from .shapes import Identity, Shape


def owa_weights(n: int, phi: Shape) -> np.ndarray:
    """Turn a shape into the weights ``phi(i / n) - phi((i - 1) / n)`` of ranks 1 to n.

    Parameters
    ----------
    n : int
        Number of weights.
    phi : callable
        Non-decreasing on [0, 1], with ``phi(0) == 0`` and ``phi(1) == 1``.

    Returns
    -------
    ndarray of shape (n,)
        Non-negative weights that sum to 1.

    Examples
    --------
    >>> from owa_lib import PiecewiseLinear, owa_weights
    >>> owa_weights(5, PiecewiseLinear(3, 0.2))
    array([0.6, 0.1, 0.1, 0.1, 0.1])
    """
    check_number(n, "n", 1, integer=True)
    if not callable(phi) or isinstance(phi, type):
        raise ValueError(f"phi must be a shape such as PiecewiseLinear(5, 0.1), got {phi!r}.")
    t = np.arange(n + 1) / n
    levels = np.empty(0)
    with suppress(TypeError, ValueError):
        levels = np.asarray(phi(t), dtype=float)
    if levels.shape != t.shape:  # a function of one number, such as math.sqrt
        levels = np.array([phi(share) for share in t], dtype=float)
    if not (abs(levels[0]) <= 1e-9 and abs(levels[-1] - 1) <= 1e-9):
        raise ValueError(
            f"phi must have phi(0) = 0 and phi(1) = 1, got {levels[0]:g} and {levels[-1]:g}."
        )
    weights = levels[1:] - levels[:-1]
    if not weights.min() >= -1e-12:
        raise ValueError("phi must be finite and non-decreasing on [0, 1], or weights go negative.")
    return np.maximum(weights, 0)


def tied_blocks(scores: np.ndarray) -> np.ndarray:
    """Give each score the rank of its block of ties, from 0; rounding error breaks no tie."""
    order = np.argsort(scores)
    ranked = scores[order]
    blocks = np.zeros(len(scores), dtype=np.intp)
    blocks[order[1:]] = np.cumsum(np.diff(ranked) > 1e-12 * np.abs(ranked[1:]))
    return blocks


def ladder(n: int, phi: Shape) -> np.ndarray:
    """Return `owa_weights` scaled to a mean of 1."""
    # Exactly 1 where nothing is weighted: even rounding error can change which way trees split.
    return np.ones(n) if isinstance(phi, Identity) else n * owa_weights(n, phi)


def share_among_ties(blocks: np.ndarray, ladders: np.ndarray) -> np.ndarray:
    """Give each row the mean weight of its block's ranks, under one `ladder` or a stack of them."""
    sizes = np.bincount(blocks)
    totals = np.add.reduceat(ladders, np.cumsum(sizes) - sizes, axis=-1)
    return (totals / sizes).take(blocks, axis=-1)


def rank_weights(scores: ArrayLike, phi: Shape) -> np.ndarray:
    """Give each row the weight of its rank, lowest score first; ties share theirs equally.

    Parameters
    ----------
    scores : array-like of shape (n,)
        One number a row. Scores within a relative 1e-12 tie.
    phi : callable
        The shape.

    Returns
    -------
    ndarray of shape (n,)
        Weights in the order of `scores`, with mean 1.

    Examples
    --------
    >>> from owa_lib import PiecewiseLinear, rank_weights
    >>> rank_weights([0.9, 0.1, 0.8, 0.1], PiecewiseLinear(2.5, 0.25))
    array([0.5, 1.5, 0.5, 1.5])
    """
    blocks = tied_blocks(check_vector(scores, "scores"))
    return share_among_ties(blocks, ladder(len(blocks), phi))


def _check_owa_weights(weights: ArrayLike) -> np.ndarray:
    w = check_weights(weights, "weights")
    if abs(w.sum() - 1) > 1e-6:
        raise ValueError(f"weights must sum to 1, got {w.sum():g}. Divide them by their sum.")
    return w


def owa(values: ArrayLike, weights: ArrayLike) -> float:
    """Compute the ordered weighted average of the paper's equation (2).

    Parameters
    ----------
    values : array-like of shape (n,)
        In any order.
    weights : array-like of shape (n,)
        Non-negative, summing to 1. The first goes to the smallest value.

    Returns
    -------
    float

    Examples
    --------
    >>> from owa_lib import owa
    >>> owa([7, 1, 4], [0.5, 0.5, 0])
    2.5
    """
    v, w = check_vector(values, "values"), _check_owa_weights(weights)
    check_aligned(values=v, weights=w)
    return float(np.sort(v) @ w)


def andness(weights: ArrayLike) -> float:
    """Measure how near an OWA is to the minimum (1) rather than the maximum (0).

    Parameters
    ----------
    weights : array-like of shape (n,)
        As for `owa`.

    Returns
    -------
    float
        0.5 for the mean, and for a single weight.

    Examples
    --------
    >>> from owa_lib import andness
    >>> andness([0.5, 0.5, 0])
    0.75
    """
    w = _check_owa_weights(weights)
    return float(np.linspace(1, 0, len(w)) @ w) if len(w) > 1 else 0.5


def effective_sample_size(weights: ArrayLike) -> float:
    """Count the equally weighted rows whose mean would be as precise: (Σw)² / Σw².

    Parameters
    ----------
    weights : array-like of shape (n,)
        Non-negative, on any scale.

    Returns
    -------
    float

    Examples
    --------
    >>> from owa_lib import effective_sample_size
    >>> effective_sample_size([2, 2, 0, 0])
    2.0
    """
    w = check_weights(weights, "weights")
    return float(w.sum() ** 2 / (w @ w))


def choquet_integral(values: ArrayLike, capacity: Callable[[np.ndarray], float]) -> float:
    """Integrate values against a measure that need not be additive (the paper's section 5.1).

    Parameters
    ----------
    values : array-like of shape (n,)
        One number a row.
    capacity : callable
        Takes a set of rows as a boolean mask and returns its measure: 0 for no rows, 1 for all,
        and never less for a larger set. ``lambda rows: phi(rows.mean())`` gives an OWA.

    Returns
    -------
    float

    Examples
    --------
    >>> from owa_lib import choquet_integral
    >>> choquet_integral([1, 1, 1, 5], lambda rows: rows.mean() ** 0.5)
    3.0
    """
    v = check_vector(values, "values")
    levels = np.unique(v)
    measures = np.array([*(capacity(v >= level) for level in levels), capacity(v > levels[-1])])
    drops = -np.diff(measures.astype(float))
    if not (np.allclose(measures[[0, -1]], [1, 0]) and drops.min() >= -1e-12):
        raise ValueError("capacity must grow with the set, from 0 for no rows to 1 for all rows.")
    return float(levels @ drops)


def worst_case_distribution(losses: ArrayLike, phi: Shape) -> np.ndarray:
    """Find the distribution q with the largest expected loss, given q(A) ≤ φ(size of A / n).

    Parameters
    ----------
    losses : array-like of shape (n,)
        One loss a row.
    phi : callable
        A concave shape.

    Returns
    -------
    ndarray of shape (n,)
        The probability of each row. Equal losses get equal probabilities.

    Examples
    --------
    >>> from owa_lib import PiecewiseLinear, worst_case_distribution
    >>> worst_case_distribution([3, 9, 1, 5], PiecewiseLinear(2, 0.5))
    array([0. , 0.5, 0. , 0.5])
    """
    v = check_vector(losses, "losses")
    if (np.diff(owa_weights(len(v), phi)) > 1e-12).any():
        raise ValueError("phi must be concave: otherwise its weights break their own bounds.")
    return rank_weights(-v, phi) / len(v)


def weighted_log_likelihood(probabilities: ArrayLike, weights: ArrayLike) -> float:
    """Compute the logarithm of the weighted likelihood Π pᵢ ** wᵢ (the paper's section 5.2).

    Parameters
    ----------
    probabilities : array-like of shape (n,)
        The probability, or density, that the model gives to what each row observed.
    weights : array-like of shape (n,)
        One weight a row, in the same order. A row of weight 0 counts for nothing, even if p = 0.

    Returns
    -------
    float

    Examples
    --------
    >>> from owa_lib import weighted_log_likelihood
    >>> round(weighted_log_likelihood([0.5, 0.0], [2, 0]), 3)
    -1.386
    """
    check_aligned(probabilities=probabilities, weights=weights)
    p, w = check_vector(probabilities, "probabilities"), check_weights(weights, "weights")
    if p.min() < 0:
        raise ValueError("probabilities must not be negative. Pass them, not their logarithms.")
    with np.errstate(divide="ignore"):
        return float(w[w > 0] @ np.log(p[w > 0]))
