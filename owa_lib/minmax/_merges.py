"""Sums over all (+, −) pairs, by one merge of two sorted lists of scores.

Each loop takes `upper` and `lower` scores in ascending order, and a label below `k` for each. It
covers several independent segments, whose rows of `bounds` hold where each starts in both lists.
Results have shape (segments, k, k), by the label of the upper and then of the lower score.

The hinge's loops are handed their arrays of zeros, since `np.zeros` is slow to compile.
"""

import numpy as np

from .._runtime import compiled


@compiled()
def count_wins(
    upper: np.ndarray,
    upper_labels: np.ndarray,
    lower: np.ndarray,
    lower_labels: np.ndarray,
    bounds: np.ndarray,
    k: int,
) -> np.ndarray:
    """Count the pairs with upper > lower; a tie counts a half."""
    wins = np.zeros((len(bounds) - 1, k, k))
    for s in range(len(wins)):
        passed = np.zeros(k)
        reached = beaten = bounds[s, 1]
        for i in range(bounds[s, 0], bounds[s + 1, 0]):
            while reached < bounds[s + 1, 1] and lower[reached] <= upper[i]:
                passed[lower_labels[reached]] += 0.5
                reached += 1
            while beaten < reached and lower[beaten] < upper[i]:
                passed[lower_labels[beaten]] += 0.5
                beaten += 1
            for b in range(k):
                wins[s, upper_labels[i], b] += passed[b]
    return wins


@compiled(fastmath={"contract"})
def sum_hinges(
    upper: np.ndarray,
    upper_labels: np.ndarray,
    lower: np.ndarray,
    lower_labels: np.ndarray,
    bounds: np.ndarray,
    width: float,
    terms: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up max(0, upper − lower) in `sums`, with the corner rounded over `width` (Huber).

    For each label, the sum so far is a quadratic in the upper score. `terms`, of shape
    (segments, 3, k), holds its coefficients.
    """
    half, bend, k = width / 2, 0.5 / width if width else 0.0, sums.shape[1]
    for s in range(len(sums)):
        c0, c1, c2 = terms[s, 0], terms[s, 1], terms[s, 2]
        entered = left = bounds[s, 1]
        for i in range(bounds[s, 0], bounds[s + 1, 0]):
            u = upper[i]
            while entered < bounds[s + 1, 1] and lower[entered] - half < u:
                b, knot = lower_labels[entered], lower[entered] - half
                c0[b] += bend * knot * knot
                c1[b] -= 2 * bend * knot
                c2[b] += 1
                entered += 1
            while left < entered and lower[left] + half < u:
                b, knot = lower_labels[left], lower[left] - half
                c0[b] -= bend * knot * knot + lower[left]
                c1[b] += 2 * bend * knot + 1
                c2[b] -= 1
                left += 1
            a, square = upper_labels[i], bend * u * u
            for b in range(k):
                sums[s, a, b] += c0[b] + c1[b] * u + c2[b] * square


@compiled(fastmath={"contract", "reassoc"})
def hinge_slopes(
    upper: np.ndarray,
    upper_labels: np.ndarray,
    lower: np.ndarray,
    lower_labels: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    width: float,
    terms: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Put in `slopes` the derivative of the weighted total of `sum_hinges` in each upper score.

    It is 0 at a sharp corner. `terms`, of shape (segments, 2, k), holds a line for each label.
    """
    k = weights.shape[1]
    half, rate = width / 2, 1 / width if width else 0.0
    for s in range(len(weights)):
        c0, c1 = terms[s, 0], terms[s, 1]
        entered = left = bounds[s, 1]
        for i in range(bounds[s, 0], bounds[s + 1, 0]):
            u = upper[i]
            while entered < bounds[s + 1, 1] and lower[entered] - half < u:
                c0[lower_labels[entered]] -= rate * (lower[entered] - half)
                c1[lower_labels[entered]] += 1
                entered += 1
            while left < entered and lower[left] + half < u:
                c0[lower_labels[left]] += rate * (lower[left] - half) + 1
                c1[lower_labels[left]] -= 1
                left += 1
            a, total = upper_labels[i], 0.0
            for b in range(k):
                total += weights[s, a, b] * (c0[b] + c1[b] * rate * u)
            slopes[i] = total
