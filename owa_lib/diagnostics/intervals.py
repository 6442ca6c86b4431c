"""Confidence intervals: for a share, a squared error, an AUC, and a change in AUC."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtrit

from .._compare import (
    Sides,
    auc_variance,
    count_subjects,
    effective_subjects,
    mean_change,
    subject_pulls,
)
from .._scoring import Auc, Mean, Metric, Ratio

ROUNDING = 1e-28  # a variance below this is rounding error: one pair in 10¹² gives more


def wilson(score: float, n: float, z: float) -> tuple[float, float]:
    """Bound a share of right answers (Wilson's interval)."""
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


def bonett(
    errors: np.ndarray, rows: np.ndarray, spread: np.ndarray, subjects: np.ndarray, z: float
) -> tuple:
    """Bound 1 − mean(errors[rows]), given each row's share of the variance that scales them.

    Squared errors are too skewed for a symmetric interval, so this works on their logarithm, with
    Bonett's small-sample corrections. The variance of y is an estimate too, and adds its noise.
    """
    n, mean = effective_subjects(subjects[rows]), errors[rows].mean()
    if n <= z + 1 or mean == 0:
        return -np.inf, 1.0
    influence = np.where(rows, errors / mean - 1, 0) / rows.sum() - (spread - 1) / len(spread)
    influence = np.bincount(subjects, influence)
    inflation = n / (n - z)
    reach = z * inflation * np.sqrt(influence @ influence + 3 / n**2)
    return float(1 - mean * inflation * np.exp(reach)), float(1 - mean * inflation * np.exp(-reach))


def _quantile(pulls: np.ndarray, confidence: float) -> float:
    """Return Student's quantile for a variance that is the sum of the squared `pulls`.

    At a high AUC a few badly ranked subjects supply most of that sum, so the degrees of freedom
    (Satterthwaite's) come from the pulls themselves, and not from the number of rows.
    """
    squares = pulls**2
    freedom = min(2 * squares.sum() ** 2 / (squares @ squares), len(pulls) - 1)
    return stdtrit(freedom, (1 + confidence) / 2)


def _noise(placed: Sides, subjects: Sides | None) -> tuple[float, np.ndarray] | None:
    """Return the standard error and each subject's pull, or None if the rows show no spread."""
    variance, pulls = auc_variance(placed, subjects), np.add(*subject_pulls(placed, subjects))
    return (np.sqrt(variance), pulls) if variance > ROUNDING and pulls @ pulls > ROUNDING else None


def auc_interval(placed: Sides, subjects: Sides | None, confidence: float) -> tuple[float, float]:
    """Bound an AUC, given its placements, by DeLong's standard error on the logit scale."""
    auc, noise = placed[0].mean(), _noise(placed, subjects)
    if noise is None:
        # As when the classes are perfectly separated. At its noisiest, an AUC is a share of as
        # many trials as its smaller side has subjects.
        return wilson(auc, min(count_subjects(placed, subjects)), ndtri((1 + confidence) / 2))
    error, pulls = noise
    reach = _quantile(pulls, confidence) * error / (auc * (1 - auc))
    return float(expit(logit(auc) - reach)), float(expit(logit(auc) + reach))


def _unskew(quantile: float, skew: float) -> float:
    """Turn a symmetric quantile into that of a studentised mean with this skew (Hall 1992)."""
    shifted = quantile - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return 3 * shifted / (root**2 + root + 1)  # 3 (root − 1) / skew, and safe at a skew of 0


def change_interval(
    placed: Sides, baseline: Sides, subjects: Sides | None, confidence: float
) -> tuple[float, float]:
    """Bound one AUC less another, given their placements of the same rows."""
    gains = placed[0] - baseline[0], placed[1] - baseline[1]
    change, noise = gains[0].mean(), _noise(gains, subjects)
    if noise is None:
        if not gains[0].any() and _noise(placed, subjects):
            return 0.0, 0.0  # the classes mix, and both scores mix them in just the same way
        new, old = (auc_interval(each, subjects, confidence) for each in (placed, baseline))
        return new[0] - old[1], new[1] - old[0]
    error, pulls = noise
    # Near an AUC of 1 a gain comes from a few rows, and a symmetric interval misses on one side.
    # Those same rows make the measured skew noisy: in simulation, three quarters of it covers best.
    skew = 0.75 * pulls**2 @ pulls / (pulls @ pulls) ** 1.5
    quantile = _quantile(pulls, confidence)
    low, high = (change - error * _unskew(q, skew) for q in (quantile, -quantile))
    return float(np.clip(low, -1, change)), float(np.clip(high, change, 1))


def count_evidence(metric: Metric, rows: np.ndarray, subjects: np.ndarray) -> int:
    """Count the subjects that the score of the rows rests on."""
    if isinstance(metric, Ratio):
        rows = rows[metric.bottom[rows] > 0]
    return len(pd.unique(subjects[rows]))


def score_interval(
    metric: Metric, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> tuple[float, float]:
    """Bound the score of `rows`, which are positions. `subjects` has a code for every row."""
    score, z = metric.score(rows), ndtri((1 + confidence) / 2)
    if np.isnan(score):
        return np.nan, np.nan
    if isinstance(metric, Auc) and (placed := metric.placed(rows)):
        positive = metric.positive[rows]
        sides = subjects[rows][positive], subjects[rows][~positive]
        return auc_interval(placed, sides, confidence)
    if isinstance(metric, Ratio):
        rows = rows[metric.bottom[rows] > 0]
        return wilson(score, effective_rows(metric.top[rows], subjects[rows]), z)
    if isinstance(metric, Mean) and np.isin(metric.values, (0, 1)).all():
        return wilson(score, effective_rows(metric.values[rows], subjects[rows]), z)
    if isinstance(metric, Mean) and metric.spread is not None:
        return bonett(
            1 - metric.values, np.isin(np.arange(len(subjects)), rows), metric.spread, subjects, z
        )
    units = metric.units(subjects[rows])
    return mean_change(metric.shares(rows, units), units).interval(confidence)


def gain_interval(
    metric: Metric, baseline: Metric, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> tuple[float, float]:
    """Bound the score of `rows` less that of `baseline`, the same metric of another model."""
    units = metric.units(subjects[rows])
    return mean_change(metric.gains(baseline, rows, units), units).interval(confidence)
