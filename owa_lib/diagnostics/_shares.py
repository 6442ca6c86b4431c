"""Intervals for a share of right answers and for a change in one, and their common pieces."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from .._compare import effective_subjects, mean_change

ROUNDING = 1e-28  # a variance below this is rounding error: one pair in 10¹² gives more
SKEW = 0.75  # a skew measured on a few rows is noisy: in simulation, this much of it covers best


def wilson(score: float, n: float, z: float) -> tuple[float, float]:
    """Bound a share of right answers (Wilson's interval)."""
    # scipy's binomtest has this interval too, but refuses counts that are not whole numbers.
    middle, reach = (
        score + z**2 / (2 * n),
        z * np.sqrt(score * (1 - score) / n + (z / (2 * n)) ** 2),
    )
    low, high = (middle + np.array([-reach, reach])) / (1 + z**2 / n)
    return float(np.clip(low, 0, score)), float(np.clip(high, score, 1))


def effective_rows(right: np.ndarray, subjects: np.ndarray) -> float:
    """Return how many independent rows would pin down the share of `right` answers as well.

    That lies between the subjects, whose rows may all agree, and the rows.
    """
    fewest, spread, error = (
        effective_subjects(subjects),
        right.var(),
        mean_change(right, subjects).error,
    )
    if fewest == len(right) or spread == 0 or error**2 < ROUNDING:
        return fewest
    # The error is itself an estimate, and with few subjects a poor one (Korn and Graubard 1998).
    doubt = (ndtri(0.975) / stdtrit(max(fewest - 1, 1), 0.975)) ** 2
    return float(np.clip(doubt * spread / error**2, fewest, len(right)))


def student(n: float, confidence: float) -> float:
    """Return Student's quantile for a mean of `n` subjects."""
    return stdtrit(max(n - 1, 1), (1 + confidence) / 2)


def skewness(pulls: np.ndarray) -> float:
    """Return the skewness of a sum, given each subject's pull on it."""
    variance = pulls @ pulls
    return pulls**2 @ pulls / variance**1.5 if variance**1.5 else 0.0


def wilson_reach(error: Any, step: Any, quantile: float) -> Any:
    """Return how far a mean may lie from the truth, if it gets there by jumps of `step`.

    Each jump adds variance, and the error is taken at the far end, as in Wilson's interval.
    """
    shift = quantile**2 * step / 2
    return shift + np.hypot(shift, quantile * error)


def unseen_share(n: float, confidence: float) -> float:
    """Return the largest share of subjects of which `n` may hold none by luck: about 3 / n."""
    return 1 - (1 - confidence) ** (1 / n)


def share_change(gains: np.ndarray, subjects: np.ndarray, confidence: float) -> tuple[float, float]:
    """Bound the mean of `gains`, which is the change in a share."""
    change, error, freedom = mean_change(gains, subjects)
    quantile, sides = student(freedom + 1, confidence), np.array([-1, 1])
    # A change that comes from a few rows is a count, whose variance grows with it.
    step = SKEW * error * skewness(np.bincount(subjects, gains - change))
    reaches = wilson_reach(error, np.maximum(sides * step, 0), quantile)
    low, high = np.clip(change + sides * reaches, -1, 1)
    return low, high
