"""Paired comparisons: whether one model beats another on the same rows by more than luck.

The unit of evidence is the subject, whose rows stand or fall together. For an AUC the method is
that of DeLong, DeLong and Clarke-Pearson (1988), with Obuchowski's (1997) form for repeated
subjects. It sorts, and never forms pairs.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ._folds import subject_codes
from ._validation import check_aligned, check_number, check_vector

FLIPS = 1999
BLOCK = 2048  # subjects whose signs are held at once

Sides = tuple[np.ndarray, np.ndarray]  # a value for each positive, and one for each negative


class Change(NamedTuple):
    """A mean change, its standard error, and that error's degrees of freedom."""

    change: float
    error: float
    freedom: float

    def reach(self, confidence: float = 0.95) -> float:
        """Return half the width of the interval."""
        return float(stdtrit(self.freedom, (1 + confidence) / 2) * self.error)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return the ends of the interval."""
        return self.change - self.reach(confidence), self.change + self.reach(confidence)

    @property
    def p_value(self) -> float:
        """The chance of a rise as clear as this, were there no change."""
        if self.error == 0:
            return float(self.change <= 0)
        return float(stdtr(self.freedom, -self.change / self.error))


def effective_subjects(subjects: np.ndarray) -> float:
    """Count subjects of unequal sizes as the number of equal ones that are worth as much (Kish)."""
    sizes = np.bincount(subjects)
    return float(len(subjects) ** 2 / (sizes @ sizes))


def mean_change(gains: np.ndarray, subjects: np.ndarray | None = None) -> Change:
    """Average the rows' gains. `subjects` holds an integer code for each row."""
    subjects = np.arange(len(gains)) if subjects is None else subjects
    mean, shares = float(gains.mean()), np.bincount(subjects) / len(gains)
    if shares.max() == 1:
        return Change(mean, np.inf, 1.0)
    pulls = np.bincount(subjects, gains - mean) / len(gains)
    # A subject draws the mean towards itself, and so hides its share of its own variance.
    error = np.sqrt(np.sum(pulls**2 / (1 - shares)))
    return Change(mean, float(error), max(effective_subjects(subjects) - 1, 1.0))


def refitted_change(gains: np.ndarray, subjects: np.ndarray, folds: np.ndarray) -> Change:
    """Average gains that have a row for each refit, with the noise of both subjects and refits.

    `folds` says whose model scored each column. Each fold's luck is its own, so two refits of
    five folds tell as much about that luck as six refits of one.
    """
    of_subjects, n_refits = mean_change(gains.mean(axis=0), subjects), len(gains)
    totals = np.array([np.bincount(folds, refit) for refit in gains]) / gains.shape[1]
    variance = totals.var(axis=0, ddof=1).sum() / n_refits
    of_refits = Change(0, variance**0.5, effective_subjects(folds) * (n_refits - 1))
    error = float(np.hypot(of_subjects.error, of_refits.error))
    if not 0 < error < np.inf:
        return of_subjects
    parts = of_subjects, of_refits
    freedom = 1 / sum((part.error / error) ** 4 / part.freedom for part in parts)  # Satterthwaite
    return Change(of_subjects.change, error, freedom)


def paired_change(before: Any, after: Any, *, groups: Any = None, overlap: float = 0.0) -> Change:
    """Measure the mean change between two models' scores on the same rows, or the same splits.

    Taking the change pair by pair cancels the luck that the two share. With the defaults this is
    Student's paired test. It judges these two fits, and one comparison that was fixed beforehand.

    Parameters
    ----------
    before, after : array-like of shape (n,)
        A score for each held-out row, such as right or wrong, or for each split. `before` may be
        one number.
    groups : array-like of shape (n,), optional
        Each row's subject, as from `find_subjects`. A subject is one piece of evidence, however
        many rows it has.
    overlap : float, default=0
        For scores on splits of one table, a split's test rows over its training rows. Such splits
        share rows, so the interval is widened as by Nadeau and Bengio (2003).

    Returns
    -------
    Change
        A named tuple: change, the mean of after less before; its standard error; and freedom, the
        degrees of freedom. Its ``interval(confidence=0.95)`` gives (low, high), and ``reach`` half
        that width, which is infinite for a single subject. ``p_value`` tests for a rise.

    Examples
    --------
    >>> from owa_lib import paired_change
    >>> before, after = [0] * 10 + [1] * 10, [1] * 20
    >>> found = paired_change(before, after)
    >>> found.change, round(found.reach(), 2), found.p_value < 0.05
    (0.5, 0.24, True)
    >>> paired_change(before, after, groups=sorted("abcd" * 5)).p_value < 0.05
    False
    """
    check_number(overlap, "overlap", 0)
    check_aligned(before=None if np.isscalar(before) else before, after=after, groups=groups)
    gains = check_vector(after, "after") - check_vector(np.atleast_1d(before), "before")
    found = mean_change(gains, None if groups is None else subject_codes(groups))
    return found._replace(error=found.error * (1 + overlap * (found.freedom + 1)) ** 0.5)


def sign_flip_test(
    gains: list[np.ndarray], subjects: np.ndarray, eligible: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return z by cut and candidate, and each candidate's p-value, allowing for all that was tried.

    `gains` has a table for each cut, the smallest first, with a row for each candidate and a column
    for each of the first so many rows of data. If no candidate helps, a subject's gains are as
    likely to have the other sign.
    """
    rng, subjects = np.random.default_rng(seed), pd.factorize(subjects)[0]
    # Subjects are now numbered as they appear, so each cut holds the first so many of them.
    cuts = [np.array([np.bincount(subjects[: len(row)], row) for row in cut]) for cut in gains]
    totals = np.zeros((len(cuts), len(eligible), FLIPS + 1))
    for low, high in pairwise([0, *(cut.shape[1] for cut in cuts)]):
        for start in range(low, high, BLOCK):
            stop = min(start + BLOCK, high)
            signs = 2.0 * rng.integers(2, size=(stop - start, FLIPS + 1), dtype=bool) - 1
            signs[:, 0] = 1  # what was observed
            for total, cut in zip(totals, cuts, strict=True):
                if cut.shape[1] >= stop:
                    total += cut[:, start:stop] @ signs
    norms = np.array([np.linalg.norm(cut, axis=1, keepdims=True) for cut in cuts])
    z = totals / np.maximum(norms, 1e-12)
    observed, largest = z[..., 0], z[:, eligible].max(axis=(0, 1))
    return observed, (largest >= observed.max(axis=0)[:, None] - 1e-9).mean(axis=1)


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of the sorted `others` below each value. A tie counts a half."""
    below, up_to = others.searchsorted(values, "left"), others.searchsorted(values, "right")
    return (below + up_to) / (2 * len(others))


def placements(plus: np.ndarray, minus: np.ndarray) -> Sides:
    """Return the share of its pairs that are in the right order, for each positive and negative.

    `plus` and `minus` are their scores, and neither is empty. Either side's mean is the AUC.
    """
    plus_order, minus_order = plus.argsort(), minus.argsort()
    plus, minus = plus[plus_order], minus[minus_order]  # searching in order stays in the cache
    of_plus, of_minus = np.empty(len(plus)), np.empty(len(minus))
    of_plus[plus_order] = _share_below(plus, minus)
    of_minus[minus_order] = 1 - _share_below(minus, plus)
    return of_plus, of_minus


def count_subjects(rows: Sides, subjects: Sides | None = None) -> tuple[int, int]:
    """Count the subjects among the positives, and among the negatives."""
    plus, minus = rows if subjects is None else map(pd.unique, subjects)
    return len(plus), len(minus)


def subject_pulls(placed: Sides, subjects: Sides | None = None) -> Sides:
    """Return how far each subject pulls the AUC through its positives, and its negatives."""
    plus, minus = ((side - side.mean()) / len(side) for side in placed)
    if subjects is None:
        return np.pad(plus, (0, len(minus))), np.pad(minus, (len(plus), 0))
    codes, distinct = pd.factorize(np.concatenate(subjects))
    of_plus, of_minus = np.split(codes, [len(plus)])
    return np.bincount(of_plus, plus, len(distinct)), np.bincount(of_minus, minus, len(distinct))


def auc_variance(placed: Sides, subjects: Sides | None = None) -> float:
    """Estimate the variance of an AUC from its `placements`.

    `subjects` holds an integer code for each row; a subject may be on both sides. By default each
    row is its own subject. The variance is NaN if a side has only one.
    """
    n_plus, n_minus = count_subjects(placed, subjects)
    if min(n_plus, n_minus) < 2:
        return np.nan
    plus, minus = subject_pulls(placed, subjects)
    variance = (
        n_plus / (n_plus - 1) * (plus @ plus)
        + n_minus / (n_minus - 1) * (minus @ minus)
        + 2 * len(plus) / (len(plus) - 1) * (plus @ minus)
    )
    return max(float(variance), 0.0)


def change_variance(placed: Sides, baseline: Sides, subjects: Sides | None = None) -> float:
    """Estimate the variance of one AUC less another, from their `placements` of the same rows."""
    return auc_variance((placed[0] - baseline[0], placed[1] - baseline[1]), subjects)
