"""Any metric as a weighted loss for each row, and the tests of whether some rows do worse."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from .._compare import effective_subjects
from .._metrics import Auc, Metric, Ratio
from .._scoring import Answers, Scorer

CAP = 0.95  # of the losses above the median, the share that is left as it is
KINDS = 32  # about how many kinds of answer a scorer is asked about
SAMPLE = 5000  # rows on which it is asked


class Losses(NamedTuple):
    """Each row's loss, its weight, and its subject. The weights add up to a count of evidence."""

    values: np.ndarray
    weights: np.ndarray
    subjects: np.ndarray

    @property
    def centred(self) -> np.ndarray:
        """The losses, less their mean."""
        return self.values - np.average(self.values, weights=self.weights)

    @property
    def vary(self) -> bool:
        """Whether any row that counts does worse than another."""
        counted = self.values[self.weights > 0]
        return bool(len(counted) and np.ptp(counted) > 1e-12 * np.abs(counted).max())

    def take(self, rows: np.ndarray) -> "Losses":
        """Select some rows."""
        return Losses(*(part[rows] for part in self))


def _quantile_bins(values: np.ndarray, count: int) -> np.ndarray:
    return np.quantile(values, np.arange(1, count) / count).searchsorted(values)


def _kinds(answers: Answers) -> np.ndarray:
    """Number the rows so that those with a like target and a like answer share a number."""
    y, outputs, classes = answers.y, answers.outputs, answers.classes
    if classes is None:
        return _quantile_bins(outputs["predict"] - y, KINDS)
    few = len(classes) <= KINDS
    marks = {"class": y if few else 0, "right": outputs["predict"] == y}
    scores = outputs.get("predict_proba", outputs.get("decision_function"))
    if scores is not None and scores.shape[1:] == classes.shape:
        scores = np.sum(scores * (y[:, None] == classes), axis=1)
    if scores is not None and scores.ndim == 1:
        marks["score"] = _quantile_bins(scores, max(KINDS // (len(classes) if few else 1), 2))
    return pd.DataFrame(marks).groupby(list(marks)).ngroup().to_numpy()


def _influences(metric: Scorer, rows: np.ndarray) -> np.ndarray:
    """Give each row the fall in the score when a few more rows of its kind are added."""
    kinds, sample = _kinds(metric.answers.take(rows)), rows[:: 1 + len(rows) // SAMPLE]
    whole, extra = metric.score(sample), 1 + len(sample) // 100
    falls = [
        whole - metric.score(np.r_[sample, np.resize(rows[kinds == kind], extra)])
        for kind in np.unique(kinds)
    ]
    return np.nan_to_num(falls, posinf=0, neginf=0)[np.unique(kinds, return_inverse=True)[1]]


def _plain_losses(metric: Metric, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return losses and weights whose weighted mean, on any of the rows, follows the metric."""
    losses, weights = np.zeros(len(rows)), np.ones(len(rows))
    if isinstance(metric, Ratio):  # recall, for one, gives the negatives no weight
        weights = metric.bottom[rows].astype(float)
        np.divide(-metric.top[rows], weights, out=losses, where=weights > 0)
    elif isinstance(metric, Auc):  # the two classes weigh the same
        positive = metric.positive[rows]
        for placed, side in zip(metric.placed(rows) or (), (positive, ~positive), strict=False):
            losses[side], weights[side] = -placed, 1 / len(placed)
    elif isinstance(metric, Scorer):
        losses = _influences(metric, rows)
    else:
        losses = -metric.shares(rows, np.arange(len(rows)))
    return losses, weights


def _capped(losses: Losses) -> np.ndarray:
    """Cap the largest losses, so that a few wild ones can neither make a slice nor hide one."""
    counted = losses.values[losses.weights > 0]
    high = counted[counted > np.median(counted)]
    return losses.values.clip(max=np.quantile(high, CAP, method="higher") if len(high) else np.inf)


def _likeness(losses: Losses) -> float:
    """Return the correlation between the losses of two rows of one subject."""
    weights, pulls = losses.weights, losses.weights * losses.centred
    products, pairs = (
        np.sum(np.bincount(losses.subjects, part) ** 2) - part @ part for part in (pulls, weights)
    )
    variance = pulls @ losses.centred / weights.sum()
    return float(np.clip(products / pairs / variance, 0, 1)) if pairs > 1e-6 else 0.0


def row_losses(metric: Metric, rows: np.ndarray, subjects: np.ndarray) -> Losses:
    """Return the losses of `rows`. `subjects` has a code for each."""
    losses = Losses(*_plain_losses(metric, rows), subjects)
    if not losses.vary:
        return losses
    weights = losses.weights * losses.weights.sum() / (losses.weights @ losses.weights)
    values = _capped(losses)
    losses = Losses(values / np.ptp(values), weights, subjects)  # whatever the target's units
    # The more alike a subject's rows are, the nearer they come to counting once between them.
    fellows = (np.bincount(subjects, weights > 0)[subjects] - 1).clip(0)
    return losses._replace(weights=losses.weights / (1 + _likeness(losses) * fellows))


def loss_p_value(losses: Losses, inside: np.ndarray) -> float:
    """Return the chance that the rows `inside` would lose so much more than the rest, by luck."""
    weights = losses.weights
    within, without = weights[inside].sum(), weights[~inside].sum()
    if not (within and without and losses.vary):
        return 1.0
    contrast, centred = weights * np.where(inside, 1 / within, -1 / without), losses.centred
    pulls = contrast * centred
    pooled = np.sqrt(np.average(centred**2, weights=weights) * (contrast @ contrast))
    own, by_subject = np.linalg.norm(pulls), np.linalg.norm(np.bincount(losses.subjects, pulls))
    # Where errors are rare, the pooled noise is too small and the slice's own too large. Halfway
    # between them is the square-root transform of a count.
    error = max(pooled, (pooled + own) / 2) * max(by_subject / own, 1)
    return float(ndtr(-pulls.sum() / error))


def score_p_value(
    metric: Metric, rows: np.ndarray, subjects: np.ndarray, inside: np.ndarray
) -> float:
    """Return the like for the metric itself, for those that the losses only approximate."""
    units, pulls, gap = metric.units(subjects), np.empty(len(rows)), 0.0
    for side, sign in ((inside, -1), (~inside, 1)):
        shares = metric.shares(rows[side], units[side])
        pulls[side], gap = sign * (shares - shares.mean()) / len(shares), gap + sign * shares.mean()
    count = min(effective_subjects(units[side]) for side in (inside, ~inside))
    if not (gap > 0 and count > 1):
        return 1.0
    error = np.linalg.norm(np.bincount(units, pulls)) * np.sqrt(count / (count - 1))
    return float(stdtr(count - 1, -gap / error)) if error else 0.0
