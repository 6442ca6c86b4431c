"""Sums of a kernel over all pairs of rows, in stripes that threads share, with no n × n matrix."""

from contextlib import closing

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._runtime import map_threads, serial_blas
from .._scaling import entries
from .._validation import Matrix
from ._kernels import DISTANCE, EDGE, PARZEN, SURVEY, TRIANGLE, accumulate, add_band, gather, lift

STRIPE = 256  # rows in one thread's task
CHUNK = 4096  # reference rows in one compiled call; a multiple of STRIPE
SURVEYED = 5000  # rows from which guessing the bandwidth costs less than a second pass
MAX_KEPT = 8e6  # ordered pairs that a bracket may be expected to hold: about 100 MB


def _visit(
    X: Matrix | None,
    reference: Matrix,
    weights: np.ndarray,
    kind: int,
    bandwidth: float,
    reach: float = 0.0,
) -> tuple[np.ndarray, list]:
    """Visit every pair. Return the rows' sums, and a survey's bands: None where one overflowed."""
    own, m, depth = X is None, reference.shape[0], 3 if kind == SURVEY else 1
    queries = reference if X is None else X
    lifted = None if sparse.issparse(reference) else lift(reference, False)

    def stripe(start: int) -> tuple[np.ndarray, np.ndarray, list]:
        rows = queries[start : start + STRIPE]
        n, step, bands = rows.shape[0], CHUNK, []
        if lifted is None:
            # Columns where the whole stripe is zero add only a norm to its distances.
            used = np.unique(rows.indices)
            slots = np.full(rows.shape[1], len(used))
            slots[used] = np.arange(len(used))
            rows = gather(rows.data, rows.indices, rows.indptr, slots, len(used))
            step = STRIPE
        sums_a, sums_b = np.zeros((depth, n)), np.zeros((depth, m))
        weights_a = weights[start : start + n] if own else np.zeros(n)
        A = lift(rows, True), weights_a, sums_a, start if own else -1
        band = np.empty((STRIPE * step // 50 if kind == SURVEY else 0, 3))
        for low in range(start if own else 0, m, step):
            if lifted is None:
                indptr = reference.indptr[low : low + step + 1]
                dense = gather(reference.data, reference.indices, indptr, slots, len(used))
            B = lift(dense, False) if lifted is None else lifted[low : low + step]
            if listed := accumulate(A, (B, weights, sums_b, low), kind, bandwidth, reach, band):
                bands.append(band[:listed].copy() if listed <= len(band) else None)
        return sums_a, sums_b if own else np.empty((depth, 0)), bands

    sums, bands = np.zeros((depth, queries.shape[0])), []
    starts = range(0, queries.shape[0], STRIPE)
    # Stripes are added in order, so the number of threads cannot change a single bit.
    with closing(map_threads(stripe, starts, "density")) as stripes:
        for start, (sums_a, sums_b, more) in zip(starts, stripes, strict=True):
            sums[:, start : start + STRIPE] += sums_a
            sums[:, : sums_b.shape[1]] += sums_b
            bands += more
    return sums, bands


def kernel_sums(
    X: Matrix | None, reference: Matrix, weights: np.ndarray, kind: int, bandwidth: float
) -> np.ndarray:
    """Sum weight × kernel over the reference, for each row of `X`.

    With `X` None the reference meets itself, each pair once, and no row meets itself.
    """
    return _visit(X, reference, weights, kind, bandwidth)[0][0]


def _guess_mean_distance(rows: Matrix, weights: np.ndarray) -> tuple[float, float] | None:
    """Bracket the mean distance from random pairs. A wrong guess costs time, and nothing else.

    The mean *squared* distance is known exactly, and takes most of the noise out of the estimate.
    Return None where the bracket is too loose to help, as under heavy tails.
    """
    m, n = len(weights), weights.sum()
    draws = int(np.clip(1e6 * m / max(entries(rows)[0].size, 1), m, 5 * m))
    i, j = np.divmod(np.random.default_rng(0).integers(m * (m - 1), size=draws), m - 1)
    j += j >= i  # never a row with itself
    squares = row_norms(rows[i] - rows[j], squared=True)
    share = weights[i] * weights[j] * m * (m - 1) / (n * (n - 1))
    exact = 2 * (n * weights @ row_norms(rows, squared=True) - np.sum((weights @ rows) ** 2))
    distance, control = share * np.sqrt(squares), share * squares - exact / (n * (n - 1))
    adjusted = distance - control * np.cov(distance, control)[0, 1] / (control.var() or 1)
    guess, margin = adjusted.mean(), 3.5 * adjusted.std() / np.sqrt(draws)
    crowded = np.mean(np.abs(np.sqrt(squares) - guess) <= margin) > min(0.01, MAX_KEPT / m**2)
    return None if crowded or margin > guess / 50 else (guess - margin, guess + margin)


def mean_distance(rows: Matrix, weights: np.ndarray, kind: int) -> tuple[float, np.ndarray | None]:
    """Return the exact mean distance and, if one pass can give them too, the rows' own sums.

    Once the mean is bracketed, nearer pairs are inside the kernel `kind` and farther ones outside,
    so only the few in between need be kept until the mean is known. `DISTANCE` asks for no sums.
    """
    pairs, guess = max(weights.sum() * (weights.sum() - 1), 1), None
    if kind in (PARZEN, TRIANGLE) and len(weights) >= SURVEYED:
        with serial_blas():  # its threads would change the rounding, and then spin beside ours
            guess = _guess_mean_distance(rows, weights)
    if guess is None:
        return np.sum(weights * kernel_sums(None, rows, weights, DISTANCE, 1.0)) / pairs, None
    low, high = guess
    (triangle, distance, window), bands = _visit(None, rows, weights, SURVEY, low, high)
    mean = 2 * low * np.sum(weights * distance) / pairs
    if not low < mean * EDGE < mean < high or any(band is None for band in bands):
        return mean, None
    sums = window if kind == PARZEN else (low * triangle + (mean - low) * window) / mean
    for band in bands:
        add_band(band, weights, sums, kind, mean)
    return mean, sums
