"""The arithmetic of an online step, compiled.

These are bare loops, since NumPy's functions take numba up to a second each to compile.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._runtime import compiled
from .._validation import Matrix
from ._compiling import inner, method


class DenseRows(NamedTuple):
    """A matrix, stored column by column, in which form it is quickest to score."""

    columns: np.ndarray

    def matrix(self) -> Matrix:
        """Return the rows, for use outside compiled code."""
        return self.columns.T

    def times(self, theta: np.ndarray) -> np.ndarray:
        """Score the rows. Four columns at a time is as fast as BLAS, and starts no thread."""
        columns, odd = self.columns, len(theta) % 4
        scores = np.empty(columns.shape[1])
        for i in range(len(scores)):
            scores[i] = 0.0
        for k in range(odd):
            weight = theta[k]
            for i in range(len(scores)):
                scores[i] += weight * columns[k, i]
        for k in range(odd, len(theta), 4):
            a, b, c, d = theta[k], theta[k + 1], theta[k + 2], theta[k + 3]
            for i in range(len(scores)):
                pair = a * columns[k, i] + b * columns[k + 1, i]
                scores[i] += pair + (c * columns[k + 2, i] + d * columns[k + 3, i])
        return scores


class SparseRows(NamedTuple):
    """A CSR matrix."""

    data: np.ndarray
    indices: np.ndarray  # unsigned, which spares the check for a negative index
    indptr: np.ndarray
    n_features: int

    def matrix(self) -> Matrix:
        """Return the rows, for use outside compiled code."""
        return sparse.csr_array(self[:3], shape=(len(self.indptr) - 1, self.n_features))

    def times(self, theta: np.ndarray) -> np.ndarray:
        """Score the rows."""
        scores = np.empty(len(self.indptr) - 1)
        for i in range(len(scores)):
            score = 0.0
            for k in range(self.indptr[i], self.indptr[i + 1]):
                score += self.data[k] * theta[self.indices[k]]
            scores[i] = score
        return scores


times = method("times")


def as_rows(Z: Matrix) -> DenseRows | SparseRows:
    """Put a matrix in a form that compiled code can take."""
    if sparse.issparse(Z):
        return SparseRows(
            Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.uint64), Z.shape[1]
        )
    return DenseRows(np.ascontiguousarray(Z.T))


@compiled()
def uniform(seed: int, counter: int) -> float:
    """Hash a counter into [0, 1) (SplitMix64), so that a continued run needs no generator."""
    z = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@compiled(error_model="numpy")
def standardise(x: np.ndarray, centre: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    """Write ``(x - centre) / scale`` to `out`, and tell whether all of `x` is finite."""
    finite = True
    for k in range(len(x)):
        out[k] = (x[k] - centre[k]) / scale[k]
        finite &= np.isfinite(x[k])
    return finite


@inner(fastmath={"contract", "reassoc"})
def add_hinge_gradient(
    out: np.ndarray,
    theta: np.ndarray,
    x: np.ndarray,
    label: int,
    partners: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Add the mean gradient of a point's hinge with `partners`. One of its own class gives 0."""
    sign = 2.0 * label - 1
    for j in range(len(partners)):
        margin = 0.0
        for k in range(len(x)):
            margin += theta[k] * (x[k] - partners[j, k])
        if labels[j] != label and sign * margin < 1:
            for k in range(len(x)):
                out[k] -= sign / len(partners) * (x[k] - partners[j, k])


@compiled(error_model="numpy")
def log_losses(scores: np.ndarray, intercept: float, starts: np.ndarray) -> np.ndarray:
    """Return each group's mean log loss. `starts` marks off its negatives, and its positives."""
    means = np.empty(len(starts) // 2)
    for group in range(len(means)):
        first, first_positive, end = starts[2 * group], starts[2 * group + 1], starts[2 * group + 2]
        total = 0.0
        for i in range(first, end):
            sign = 1.0 if i >= first_positive else -1.0
            total += np.logaddexp(0.0, -sign * (scores[i] + intercept))
        means[group] = total / (end - first)
    return means


@inner()
def add_log_loss_gradient(out: np.ndarray, theta: np.ndarray, x: np.ndarray, label: int) -> None:
    """Add the gradient of one point's log loss. The last entry of θ is the intercept."""
    score = theta[-1]
    for k in range(len(x)):
        score += theta[k] * x[k]
    error = 1 / (1 + np.exp(-score)) - label
    for k in range(len(x)):
        out[k] += error * x[k]
    out[-1] += error


@inner()
def only(marks: np.ndarray) -> int:
    """Return the place of the one mark, or -1 if there are several."""
    found = -1
    for k in range(len(marks)):
        if marks[k] and found >= 0:
            return -1
        if marks[k]:
            found = k
    return found


@compiled()
def copy_to(slot: np.ndarray, x: np.ndarray) -> None:
    """Do ``slot[:] = x``, whose error message alone takes numba two seconds to compile."""
    for k in range(len(x)):
        slot[k] = x[k]


@inner()
def descend(
    theta: np.ndarray, gradient: np.ndarray, step_size: float, radius: float, theta_sum: np.ndarray
) -> bool:
    """Step θ, project it onto the ball, and add it to `theta_sum`. Tell whether it moved.

    The gradient is used up: it is left at 0, ready for the next step.
    """
    square, moved = 0.0, False
    for k in range(len(theta)):
        theta[k] -= step_size * gradient[k]
        square += theta[k] * theta[k]
        moved |= gradient[k] != 0
        gradient[k] = 0.0
    shrink = radius / np.sqrt(square) if np.sqrt(square) > radius else 1.0
    for k in range(len(theta)):
        theta[k] *= shrink
        theta_sum[k] += theta[k]
    return moved
