"""Sums of a kernel over all pairs of rows, with no n × n matrix.

The default bandwidth is the mean distance, so the plain way takes two passes over the pairs: one
for the mean, and one for the sums. `sums_at_mean_distance` usually needs only one.
"""

import numpy as np
from sklearn.utils.extmath import row_norms

from .._runtime import serial_blas
from .._scaling import entries
from .._validation import Matrix
from ._kernels import (
    EDGE,
    Distance,
    Kernel,
    PairList,
    Parzen,
    Survey,
    Tally,
    Triangle,
    add_kernel,
    add_survey,
    add_undecided,
)
from .blocks import CHUNK, STRIPE, Pairs

SURVEYED = 5000  # rows from which guessing the bandwidth costs less than a second pass
MAX_KEPT = 8e6  # ordered pairs that a bracket may be expected to hold: about 100 MB
MAX_LISTED = STRIPE * CHUNK // 50  # pairs that it may hold in one block


def kernel_sums(pairs: Pairs, weights: np.ndarray, kernel: Kernel) -> np.ndarray:
    """Sum weight × kernel over the reference, for each query row."""

    def sum_stripe(rows: slice) -> tuple[Tally, Tally]:
        n = rows.stop - rows.start
        stripe = Tally(weights[rows] if pairs.own else np.zeros(n), np.zeros(n))
        reference = Tally(weights, np.zeros(len(weights)))
        for block in pairs.blocks(rows):
            add_kernel(block, kernel, stripe, reference)
        return stripe, reference

    sums = np.zeros(pairs.n_queries)
    # Stripes are added in order, so the number of threads cannot change a single bit.
    with pairs.map(sum_stripe, "density") as results:
        for rows, (stripe, reference) in results:
            sums[rows] += stripe.sums
            if pairs.own:
                sums += reference.sums
    return sums


def _count_pairs(weights: np.ndarray) -> float:
    """Count the ordered pairs among the rows that the weights stand for."""
    return max(weights.sum() * (weights.sum() - 1), 1)


def mean_distance(pairs: Pairs, weights: np.ndarray) -> float:
    """Return the mean distance among a reference's own rows, or 1 if they are all equal."""
    total = np.sum(weights * kernel_sums(pairs, weights, Distance(1.0)))
    return total / _count_pairs(weights) or 1.0


def _guess_mean_distance(rows: Matrix, weights: np.ndarray) -> tuple[float, float] | None:
    """Bracket the mean distance from random pairs. A wrong guess costs time, and nothing else.

    Return None where the bracket is too loose to help, as under heavy tails.
    """
    m, n = len(weights), weights.sum()
    draws = int(np.clip(1e6 * m / max(entries(rows)[0].size, 1), m, 5 * m))
    i, j = np.divmod(np.random.default_rng(0).integers(m * (m - 1), size=draws), m - 1)
    j += j >= i  # never a row with itself
    squares = row_norms(rows[i] - rows[j], squared=True)
    share = weights[i] * weights[j] * m * (m - 1) / (n * (n - 1))

    # The mean *squared* distance is known exactly, and takes most of the noise out of the guess.
    exact = 2 * (n * weights @ row_norms(rows, squared=True) - np.sum((weights @ rows) ** 2))
    distance, control = share * np.sqrt(squares), share * squares - exact / (n * (n - 1))
    adjusted = distance - control * np.cov(distance, control)[0, 1] / (control.var() or 1)
    guess, margin = adjusted.mean(), 3.5 * adjusted.std() / np.sqrt(draws)

    crowded = np.mean(np.abs(np.sqrt(squares) - guess) <= margin) > min(0.01, MAX_KEPT / m**2)
    return None if crowded or margin > guess / 50 else (guess - margin, guess + margin)


def _survey(
    pairs: Pairs, weights: np.ndarray, low: float, high: float
) -> tuple[Survey, list[PairList | None]]:
    """Return the sums at the bandwidth `low`, and each block's pairs from `low` to `high` apart.

    A block that has too many such pairs gives None.
    """

    def blank(weights: np.ndarray) -> Survey:
        return Survey(weights, *np.zeros((3, len(weights))))

    def survey_stripe(rows: slice) -> tuple[Survey, Survey, list]:
        stripe, reference = blank(weights[rows]), blank(weights)
        room = PairList(np.empty(MAX_LISTED, int), np.empty(MAX_LISTED, int), np.empty(MAX_LISTED))
        lists = []
        for block in pairs.blocks(rows):
            count = add_survey(block, low, high, stripe, reference, room)
            listed = PairList(*(field[:count].copy() for field in room))
            lists.append(listed if count <= MAX_LISTED else None)
        return stripe, reference, lists

    total, undecided = blank(weights), []
    with pairs.map(survey_stripe, "density") as results:
        for rows, (stripe, reference, lists) in results:
            for where, part in (rows, stripe), (slice(None), reference):
                total.triangle[where] += part.triangle
                total.parzen[where] += part.parzen
                total.distance[where] += part.distance
            undecided += lists
    return total, undecided


def sums_at_mean_distance(
    rows: Matrix, weights: np.ndarray, kernel: type[Kernel]
) -> tuple[np.ndarray, float]:
    """Return the rows' sums over each other with the mean distance as bandwidth, and that mean.

    Once the mean is bracketed, nearer pairs are inside a Parzen or triangle kernel and farther ones
    are outside. Only the few in between are undecided, and they are kept until the mean is known.
    """
    pairs, bracket = Pairs(None, rows), None
    # 1. Bracket the mean. Without a bracket, take two passes.
    if kernel in (Parzen, Triangle) and len(weights) >= SURVEYED:
        with serial_blas():  # its threads would change the rounding, and then spin beside ours
            bracket = _guess_mean_distance(rows, weights)
    if bracket is None:
        mean = mean_distance(pairs, weights)
        return kernel_sums(pairs, weights, kernel(mean)), mean

    # 2. One pass gives the exact mean, and the sums at the bracket's lower end.
    low, high = bracket
    survey, undecided = _survey(pairs, weights, low, high)
    mean = 2 * low * np.sum(weights * survey.distance) / _count_pairs(weights)
    if not low < mean * EDGE < mean < high or any(listed is None for listed in undecided):
        return kernel_sums(pairs, weights, kernel(mean)), mean

    # 3. Widen the kernel from `low` to the mean, and add the undecided pairs.
    sums = survey.parzen
    if kernel is Triangle:  # 1 − d / mean = (low (1 − d / low) + mean − low) / mean
        sums = (low * survey.triangle + (mean - low) * survey.parzen) / mean
    for listed in undecided:
        add_undecided(listed, kernel(mean), Tally(weights, sums))
    return sums, mean
