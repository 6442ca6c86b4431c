"""Confidence intervals for any metric, and for its change from a baseline.

There are four mechanisms: for a share (`_shares`), for an AUC (here), for a mean with a long tail
(`_tails`), and for anything else (`_resampling`). In each, a subject is one piece of evidence.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtrit

from .._compare import Sides, auc_variance, count_subjects, subject_pulls
from .._metrics import Auc, ClassLoss, Explained, Metric, Ratio, Share
from .._scoring import R2, RootMean, Scorer, Squares
from ._resampling import resampled_interval
from ._shares import ROUNDING, SKEW, effective_rows, share_change, skewness, unseen_share, wilson
from ._tails import mean_interval, ratio_interval, usual_size

Interval = tuple[float, float]
UNKNOWN = -np.inf, np.inf  # one subject shows nothing of how subjects vary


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
    skew = SKEW * skewness(pulls)
    quantile = _quantile(pulls, confidence)
    low, high = (change - error * _unskew(q, skew) for q in (quantile, -quantile))
    return float(np.clip(low, -1, change)), float(np.clip(high, change, 1))


def _sides(metric: Auc, rows: np.ndarray, subjects: np.ndarray) -> Sides:
    positive = metric.positive[rows]
    return subjects[rows[positive]], subjects[rows[~positive]]


def _unseen_pull(placed: Sides, sides: Sides, confidence: float) -> float:
    """Return how far subjects that a slice lacks could move its AUC, going by all rows."""
    counts = count_subjects(placed, sides)
    return max(
        usual_size(p) * unseen_share(n, confidence) for p, n in zip(placed, counts, strict=True)
    )


def _auc_score(metric: Any, rows: np.ndarray, subjects: np.ndarray, confidence: float) -> Interval:
    placed, sides = metric.placed(rows), _sides(metric, rows, subjects)
    low, high = auc_interval(placed, sides, confidence)
    # A few positives may all rank well by luck, and then show too little spread.
    return max(min(low, placed[0].mean() - _unseen_pull(metric.whole, sides, confidence)), 0), high


def _auc_gain(
    metric: Any, baseline: Any, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    new, old, sides = metric.placed(rows), baseline.placed(rows), _sides(metric, rows, subjects)
    low, high = change_interval(new, old, sides, confidence)
    gains = metric.whole[0] - baseline.whole[0], metric.whole[1] - baseline.whole[1]
    change, reach = new[0].mean() - old[0].mean(), _unseen_pull(gains, sides, confidence)
    return max(min(low, change - reach), -1), min(max(high, change + reach), 1)


def _as_ratio(metric: Metric) -> Ratio | None:
    """Return a metric that counts right answers as a `Ratio`, and None for any other."""
    if isinstance(metric, Share):
        return Ratio(metric.name, metric.values, np.ones(len(metric.values)))
    return metric if isinstance(metric, Ratio) else None


def _trials(ratio: Ratio, rows: np.ndarray, subjects: np.ndarray) -> tuple[float, float]:
    """Return the share of hits among the rows that count, and their effective number."""
    counted = rows[ratio.bottom[rows] > 0]
    return ratio.top[counted].mean(), effective_rows(ratio.top[counted], subjects[counted])


def _ratio_score(
    ratio: Ratio, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    ends = wilson(*_trials(ratio, rows, subjects), ndtri((1 + confidence) / 2))
    low, high = (hits / (hits + ratio.miss * (1 - hits)) for hits in ends)  # F1 halves its misses
    return low, high


def _ratio_gain(
    new: Ratio, old: Ratio, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    gains = new.shares(rows, subjects[rows]) - old.shares(rows, subjects[rows])
    low, high = share_change(gains, subjects[rows], confidence)
    # By luck, a slice may lack the hits that are lost, or won. All rows show which of the two
    # happens, and how far the hits of one subject change together.
    counted, hits = new.bottom + old.bottom > 0, new.top - old.top
    worth = effective_rows(hits[counted], subjects[counted]) / counted.sum()
    happens = np.array([np.sum(hits < 0), np.sum(hits > 0)]) + 0.5
    reach = unseen_share(worth * counted[rows].sum(), confidence)
    down, up = reach * np.minimum(happens / happens.mean(), 1)
    return max(min(low, gains.mean() - down), -1), min(max(high, gains.mean() + up), 1)


def _losses(metric: Any) -> np.ndarray:
    """Return each row's loss, for a metric that is made of a mean loss."""
    if isinstance(metric, Squares):
        return metric.squares
    return 1 - metric.values if isinstance(metric, Explained) else -metric.values


def _bound_loss(
    metric: Metric, losses: np.ndarray, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    """Bound the rows' mean of `losses`, over the variance of y if the metric divides by one."""
    everyone = np.arange(len(subjects))
    if isinstance(metric, Explained):
        return ratio_interval(losses, rows, metric.spread, everyone, subjects, confidence)
    if isinstance(metric, R2):
        spread = metric.spread(everyone)
        spread[rows] = metric.spread(rows)
        return ratio_interval(losses, rows, spread, rows, subjects, confidence)
    return mean_interval(losses, rows, subjects, confidence, isinstance(metric, ClassLoss))


def _loss_score(
    metric: Metric, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    ends = np.maximum(_bound_loss(metric, _losses(metric), rows, subjects, confidence), 0)
    least, most = np.sqrt(ends) if isinstance(metric, RootMean) else ends
    best = 1 if isinstance(metric, Explained | R2) else 0
    return best - most, best - least


def _root_gain(
    metric: RootMean, baseline: Any, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    """Use √b − √a = (b − a) / (√a + √b)."""
    roots = -metric.tangent(rows) - baseline.tangent(rows)
    if not roots.any():  # both models are exact on these rows
        return mean_interval(
            baseline.squares**0.5 - metric.squares**0.5, rows, subjects, confidence
        )
    return ratio_interval(
        baseline.squares - metric.squares, rows, roots, rows, subjects, confidence
    )


def _scorer_gain(
    metric: Scorer, baseline: Any, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    low, high = resampled_interval(metric, baseline, rows, subjects, confidence)
    new, old = (each.answers.outputs["predict"] for each in (metric, baseline))
    if low < high or np.array_equal(new, old):
        return low, high
    # The models differ on some rows, so they may agree on these by luck. Do without the pairing.
    least, most = resampled_interval(metric, None, rows, subjects, confidence)
    return low - (most - least), high + (most - least)


def _around(value: float, ends: Interval) -> Interval:
    """Keep rounding from leaving a value outside its own interval."""
    return float(min(ends[0], value)), float(max(ends[1], value))


def score_interval(
    metric: Metric, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    """Bound the score of `rows`, which are positions. `subjects` has a code for every row."""
    if np.isnan(score := metric.score(rows)):
        return np.nan, np.nan
    if isinstance(metric, Auc):
        ends = _auc_score(metric, rows, subjects, confidence)
    elif ratio := _as_ratio(metric):
        ends = _ratio_score(ratio, rows, subjects, confidence)
    elif np.ptp(subjects[rows]) == 0:
        ends = UNKNOWN
    elif type(metric) is Scorer:
        ends = resampled_interval(metric, None, rows, subjects, confidence)
    else:
        ends = _loss_score(metric, rows, subjects, confidence)
    return _around(score, ends)


def gain_interval(
    metric: Metric, baseline: Any, rows: np.ndarray, subjects: np.ndarray, confidence: float
) -> Interval:
    """Bound the score of `rows` less that of `baseline`, the same metric of another model."""
    if np.isnan(change := metric.score(rows) - baseline.score(rows)):
        return np.nan, np.nan
    if np.ptp(subjects[rows]) == 0:
        ends = UNKNOWN
    elif type(metric) is Scorer:
        ends = _scorer_gain(metric, baseline, rows, subjects, confidence)
    elif isinstance(metric, Auc):
        ends = _auc_gain(metric, baseline, rows, subjects, confidence)
    elif (new := _as_ratio(metric)) and (old := _as_ratio(baseline)):
        ends = _ratio_gain(new, old, rows, subjects, confidence)
    elif isinstance(metric, RootMean):
        ends = _root_gain(metric, baseline, rows, subjects, confidence)
    else:
        ends = _bound_loss(metric, _losses(baseline) - _losses(metric), rows, subjects, confidence)
    return _around(change, ends)


def count_evidence(metric: Metric, rows: np.ndarray, subjects: np.ndarray) -> int:
    """Count the subjects that a score rests on: the positives for recall, say."""
    if isinstance(metric, Ratio):
        return len(pd.unique(subjects[rows[metric.bottom[rows] > 0]]))
    if isinstance(metric, Auc):
        return min(len(pd.unique(side)) for side in _sides(metric, rows, subjects))
    if isinstance(metric, Scorer) and metric.answers.classes is not None:
        # Its form is unknown, so assume that it needs the commonest class and the others alike.
        labels = pd.factorize(metric.answers.y[rows])[0]
        common = labels == np.bincount(labels).argmax()
        return min(len(pd.unique(subjects[rows[side]])) for side in (common, ~common))
    return len(pd.unique(subjects[rows]))
