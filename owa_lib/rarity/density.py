"""Kernel density as a score of how common a row is."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from .._scaling import ROUNDING, deviations, divide, entries, medians, shift
from .._validation import Matrix, check_choice, check_matrix, check_number, column_names
from ._kernels import KERNELS
from .blocks import Pairs
from .sums import kernel_sums, mean_distance, sums_at_mean_distance


def density_scale(reference: Matrix, standardize: bool) -> Callable[[Matrix], Matrix]:
    """Return the map into the coordinates in which distances are measured."""
    centre = medians(reference)
    if not standardize:
        return partial(shift, centre=centre)
    centred = shift(reference, centre)
    scale = deviations(centred, centre)
    constant = scale == 0

    # After centring, a two-valued column holds only 0 and one other value, its step.
    values, column = entries(centred)
    step = centred.max(axis=0) + centred.min(axis=0)
    step = step.toarray().ravel() if sparse.issparse(step) else step
    other = (values != 0) & (values != step[column])
    if sparse.issparse(centred):
        varied = np.bincount(column[other], minlength=len(step)) > 0
    else:
        varied = other.any(axis=0)
    scale = np.where(constant, 1.0, np.where(varied, scale, np.abs(step)))

    def transform(X: Matrix) -> Matrix:
        Z = divide(shift(X, centre), scale)
        if constant.any():  # no unit is known here, so any new value is one step away
            values, column = entries(Z)
            new = np.abs(values) > 4 * ROUNDING * np.abs(centre)[column]
            np.copyto(values, new, where=constant[column])
        return Z

    return transform


def _uneven_norms(Z: Matrix) -> np.ndarray:
    """Return the rows' squared norms, tilted so that unequal rows rarely tie."""
    d = Z.shape[1]
    columns = np.flatnonzero(np.bincount(Z.indices)) if sparse.issparse(Z) else np.arange(d)
    stretch, lean = 1 + 0.01 * np.sin((columns + 1) ** 2), 0.01 * np.sin((d - columns) ** 2)
    if sparse.issparse(Z):
        Z = Z[:, columns]
        return Z.power(2) @ stretch + Z @ lean
    # einsum, unlike BLAS, gives equal rows equal sums.
    return np.einsum("ij,ij,j->i", Z, Z, stretch) + np.einsum("ij,j->i", Z, lean)


def _distinct(Z: Matrix) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """Return the distinct rows from the centre outwards, their counts, and where each row went."""
    key = _uneven_norms(Z)  # so the order owes nothing to the input's
    order = np.argsort(key)
    first = np.ones(len(key), dtype=bool)
    tied = np.flatnonzero(np.diff(key[order]) == 0)
    first[tied + 1] = (Z[order[tied]] != Z[order[tied + 1]]).sum(axis=1) > 0
    position = np.empty(len(key), dtype=np.intp)
    position[order] = np.cumsum(first) - 1
    return Z[order[first]], np.bincount(position).astype(float), position


class DensityOptions(NamedTuple):
    """The keyword arguments of `density_scores`."""

    kernel: str
    bandwidth: float | str
    standardize: bool
    max_reference: int | None
    random_state: Any


class Reference:
    """The distinct rows that define what is common, scaled, and how many copies each has."""

    def __init__(self, reference: Matrix, options: DensityOptions) -> None:
        if options.max_reference is not None:
            check_number(options.max_reference, "max_reference", 2, integer=True)
        self.n = reference.shape[0]
        self.transform = density_scale(reference, options.standardize)
        self.rows, self.counts, self.position = _distinct(self.transform(reference))
        self.sample_size = min(options.max_reference or self.n, len(self.counts))

    def importance(self) -> np.ndarray:
        """Return numbers in proportion to each row's chance of being sampled.

        Far rows are likelier: they decide the mean distance, and rare rows live among them.
        """
        radius = row_norms(self.rows)
        return self.counts * (1 + radius / np.average(radius, weights=self.counts))

    def queries(self, X: Matrix) -> tuple[Matrix, np.ndarray]:
        """Return the distinct rows of `X` on the reference's scale, and where each row went."""
        if X.shape[1] != self.rows.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} columns and reference has {self.rows.shape[1]}. "
                "They need the same columns."
            )
        if sparse.issparse(self.rows):
            X = sparse.csr_array(X)
        rows, _, position = _distinct(self.transform(X))
        return rows, position


def _systematic_sample(reference: Reference, random_state: Any) -> np.ndarray:
    """Return how many rows each one stands for in an evenly spread sample; 0 if it is left out."""
    counts = reference.counts
    if reference.sample_size == len(counts):
        return counts
    chance = reference.importance()
    chance *= reference.sample_size / chance.sum()
    marks = np.floor(np.cumsum(chance) + check_random_state(random_state).uniform())
    weights = np.where(np.diff(marks, prepend=0) > 0, counts / np.minimum(chance, 1), 0)
    return weights * counts.sum() / weights.sum()


class Density:
    """A reference with its scale and bandwidth, to score its own rows and then others."""

    def __init__(self, reference: Matrix, options: DensityOptions) -> None:
        check_choice(options.kernel, "kernel", KERNELS)
        self.kernel = KERNELS[options.kernel]
        self.bandwidth: float | None = None  # the mean distance is found when first needed
        if not (isinstance(options.bandwidth, str) and options.bandwidth == "mean"):
            check_number(options.bandwidth, 'bandwidth, unless "mean",', 0, above=True)
            self.bandwidth = float(options.bandwidth)
        self.reference = Reference(reference, options)
        weights = _systematic_sample(self.reference, options.random_state)
        self.taken = weights > 0
        self.sample, self.weights = self.reference.rows[self.taken], weights[self.taken]

    def _sums(self, Z: Matrix | None) -> np.ndarray:
        """Sum the kernel over the sample, for the rows of `Z` or for the sample's own."""
        if self.bandwidth is None and Z is None:
            sums, self.bandwidth = sums_at_mean_distance(self.sample, self.weights, self.kernel)
            return sums
        if self.bandwidth is None:
            self.bandwidth = mean_distance(Pairs(None, self.sample), self.weights)
        return kernel_sums(Pairs(Z, self.sample), self.weights, self.kernel(self.bandwidth))

    def own_scores(self) -> np.ndarray:
        """Score each reference row against the others."""
        reference = self.reference
        sums = reference.counts - 1  # a row's copies; its own term is never added, so none is lost
        sums[self.taken] += self._sums(None)
        if not self.taken.all():
            sums[~self.taken] += self._sums(reference.rows[~self.taken])
        return sums[reference.position] / max(reference.n - 1, 1)

    def scores(self, X: Matrix) -> np.ndarray:
        """Score new rows against the reference."""
        rows, position = self.reference.queries(X)
        return self._sums(rows)[position] / self.reference.n


def density_scores(
    X: Any,
    reference: Any = None,
    *,
    kernel: str = "triangle",
    bandwidth: float | str = "mean",
    standardize: bool = True,
    max_reference: int | None = 20_000,
    random_state: Any = 0,
) -> np.ndarray:
    """Score how common each row is: the mean of k(distance / bandwidth) over the reference rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows to score.
    reference : array-like or sparse matrix of shape (m, d), optional
        The rows that define what is common, and set the scale and the bandwidth.
        By default `X` is its own reference, less each row's own term.
    kernel : {"triangle", "parzen", "normal"}, default="triangle"
        In turn, k(u) is max(0, 1 − u); 1 where u < 1; and exp(−u² / 2).
    bandwidth : float or "mean", default="mean"
        In standardised units if `standardize`. "mean" is the mean distance between reference rows.
    standardize : bool, default=True
        Divide each column by its standard deviation, so that units do not matter. A two-valued
        column is divided by its range, or one uncommon category would decide what is rare. In a
        column where the reference is constant, any other value lies at distance 1.
    max_reference : int or None, default=20_000
        A reference with more distinct rows is sampled, whatever their order, so that time grows
        linearly. None keeps it whole.
    random_state : int, RandomState or None, default=0
        Seeds that sample.

    Returns
    -------
    ndarray of shape (n,)
        From 0, the rarest, to 1.

    Examples
    --------
    >>> from owa_lib import density_scores
    >>> density_scores([[0], [1], [9]], bandwidth=2, standardize=False)
    array([0.25, 0.25, 0.  ])
    """
    options = DensityOptions(kernel, bandwidth, standardize, max_reference, random_state)
    if reference is None:
        return Density(check_matrix(X), options).own_scores()
    names = column_names(X), column_names(reference)
    if None not in names and names[0] != names[1]:
        raise ValueError("X and reference need the same columns, in the same order.")
    X = check_matrix(X)
    return Density(check_matrix(reference, "reference"), options).scores(X)
