"""Compiled sums of a function of distance over pairs of rows, a cache-sized tile at a time."""

import math
from contextlib import closing

import numpy as np
from numba import njit
from scipy import sparse

from .._runtime import map_threads
from .._validation import Matrix

DISTANCE, PARZEN, TRIANGLE, NORMAL = range(4)
KERNELS = {"parzen": PARZEN, "triangle": TRIANGLE, "normal": NORMAL}

STRIPE = 256  # rows in one thread's task
TILE = 128  # reference rows that meet a stripe at once
CHUNK = 4096  # reference rows in one compiled call; a multiple of STRIPE
EDGE = 1 - 1e-12  # a pair at the window's edge, up to rounding, lies outside
CANCELLED = 1e-4  # below this share of |a|², a distance from inner products has too few digits
TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@njit(inline="always", fastmath={"contract"})
def _exp(x: float) -> float:
    """Return exp(x) for x ≤ 0. The C library's version would keep the loop from using SIMD."""
    k = np.floor(max(x, -709.0) * 1.4426950408889634 + 0.5)
    rest = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # ln 2, in two parts
    series = 0.0
    for term in TAYLOR:
        series = series * rest + term
    power = np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    return series * power if x > -708.0 else 0.0


@njit(inline="always")
def _kernel(kind: int, squared: float) -> float:
    """Evaluate a kernel at a squared distance, measured in bandwidths."""
    if kind == DISTANCE:
        return np.sqrt(squared)
    if kind == NORMAL:
        return _exp(-0.5 * squared)
    height = 1.0 if kind == PARZEN else 1.0 - np.sqrt(squared)
    return height if squared < EDGE else 0.0


@njit(inline="always")
def _add_row(kind: int, row: tuple) -> float:
    """Add one reference row's kernels to a stripe's sums, and return that row's own sum."""
    squared, stop, inverse, weights, weight, sums = row
    total = 0.0
    for i in range(stop):
        value = _kernel(kind, squared[i] * inverse)
        sums[i] += weight * value
        total += weights[i] * value
    return total


@njit(nogil=True, cache=True)
def _lift(X: np.ndarray, left: bool) -> np.ndarray:
    """Append two columns, so that (a, |a|², 1) · (−2b, 1, |b|²) is the squared distance."""
    n, d = X.shape
    lifted = np.ones((n, d + 2))
    for i in range(n):
        norm = 0.0
        for k in range(d):
            lifted[i, k] = X[i, k] if left else -2 * X[i, k]
            norm += X[i, k] ** 2
        lifted[i, d if left else d + 1] = norm
    return lifted


@njit(nogil=True, cache=True)
def _repair(squared: np.ndarray, A: np.ndarray, b: np.ndarray, limit: float) -> None:
    """Measure directly the distances from `b` that cancellation has spoilt."""
    for i in range(len(squared)):
        if squared[i] < limit:
            squared[i] = 0.0
            for k in range(len(b) - 2):
                squared[i] += (A[i, k] + 0.5 * b[k]) ** 2


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
def _accumulate(
    A: np.ndarray,
    B: np.ndarray,
    weights_a: np.ndarray,
    weights_b: np.ndarray,
    sums_a: np.ndarray,
    sums_b: np.ndarray,
    kind: int,
    bandwidth: float,
    overlap: int,
) -> None:
    """Add each pair's kernel to both its rows. The first `overlap` rows of B are those of A."""
    inverse = 1.0 / bandwidth**2
    columns = np.ascontiguousarray(A.T)
    buffer = np.empty((TILE, len(A)))
    for start in range(0, len(B), TILE):
        tile = buffer[: min(TILE, len(B) - start)]
        np.dot(B[start : start + TILE], columns, tile)
        for j in range(start, start + len(tile)):
            squared = tile[j - start]
            stop = j if j < overlap else len(A)
            limit = CANCELLED * B[j, -1]
            spoilt = 0
            for i in range(stop):
                spoilt += squared[i] < limit
            if spoilt:
                _repair(squared, A, B[j], limit)
            row = (squared, stop, inverse, weights_a, weights_b[j], sums_a)
            # A constant kind leaves no branch in the inner loop, which can then use SIMD.
            if kind == DISTANCE:
                sums_b[j] += _add_row(DISTANCE, row)
            elif kind == PARZEN:
                sums_b[j] += _add_row(PARZEN, row)
            elif kind == TRIANGLE:
                sums_b[j] += _add_row(TRIANGLE, row)
            else:
                sums_b[j] += _add_row(NORMAL, row)


@njit(nogil=True, cache=True)
def _gather(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, slots: np.ndarray, width: int
) -> np.ndarray:
    """Make sparse rows dense in the columns that have a slot; the last holds the others' norm."""
    rows = np.zeros((len(indptr) - 1, width + 1))
    for i in range(len(rows)):
        for k in range(indptr[i], indptr[i + 1]):
            slot = slots[indices[k]]
            rows[i, slot] += data[k] if slot < width else data[k] ** 2
        rows[i, width] = np.sqrt(rows[i, width])
    return rows


def kernel_sums(
    X: Matrix | None, reference: Matrix, weights: np.ndarray, kind: int, bandwidth: float
) -> np.ndarray:
    """Sum weight × kernel over the reference, for each row of `X`.

    With `X` None the reference meets itself, each pair once, and no row meets itself.
    """
    own, m = X is None, reference.shape[0]
    queries = reference if X is None else X
    lifted = None if sparse.issparse(reference) else _lift(reference, False)

    def stripe(start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = queries[start : start + STRIPE]
        n, step = rows.shape[0], CHUNK
        if lifted is None:
            # Columns where the whole stripe is zero add only a norm to its distances.
            used = np.unique(rows.indices)
            slots = np.full(rows.shape[1], len(used))
            slots[used] = np.arange(len(used))
            rows = _gather(rows.data, rows.indices, rows.indptr, slots, len(used))
            step = STRIPE
        A, sums_a, sums_b = _lift(rows, True), np.zeros(n), np.zeros(m)
        weights_a = weights[start : start + n] if own else np.zeros(n)
        for low in range(start if own else 0, m, step):
            part = slice(low, low + step)
            if lifted is None:
                indptr = reference.indptr[low : low + step + 1]
                dense = _gather(reference.data, reference.indices, indptr, slots, len(used))
            B = _lift(dense, False) if lifted is None else lifted[part]
            overlap = n if own and low == start else 0
            _accumulate(
                A, B, weights_a, weights[part], sums_a, sums_b[part], kind, bandwidth, overlap
            )
        return sums_a, sums_b if own else sums_b[:0].copy()

    sums = np.zeros(queries.shape[0])
    starts = range(0, len(sums), STRIPE)
    # Stripes are added in order, so the number of threads cannot change a single bit.
    with closing(map_threads(stripe, starts, "density")) as stripes:
        for start, (sums_a, sums_b) in zip(starts, stripes, strict=True):
            sums[start : start + STRIPE] += sums_a
            sums[: len(sums_b)] += sums_b
    return sums
