"""How far a small group may steer a min-max fit: as far as that helps it on rows not fitted.

The worst group takes all the weight of a max. If it is small, and worst only because it is noisy,
the model learns that noise and everyone pays. So each group has a trust, which caps its weight:
from its share of the rows at 0, to no cap at 1. A large group has a trust of 1. A small one starts
at 0, and earns more by cross-validation.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._folds import deal_folds
from .._runtime import progress
from .._validation import Matrix, check_number

# Each level of trust, with the standard errors of gain that earn it, and that earn a try at the
# next. The more harm a mistake could do, the surer we must be. Each row is both fitted and judged,
# which doubles the variance of a gain that is only noise, so 3 standard errors are worth about 2.
LEVELS = [(1 / 64, 1.0, -1.0), (1 / 16, 2.5, 1.0), (1 / 4, 3.0, 2.0), (1.0, 3.0, 3.0)]
FOLDS = 5
FEWEST = 10  # subjects of each class; with fewer, even the standard error is a guess
LARGE, LARGE_PER_FEATURE = 1000, 30  # a group with this many subjects has little noise to fit

# Given each group's trust, a trial fits the rows outside one fold. It returns the losses of that
# fold's rows, of shape (kinds of loss, rows), and how much weight above its share each group took.
# The first kind is the loss within a row's own group.
Trial = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def is_auto(min_count: Any) -> bool:
    """Check `min_count`, and tell "auto" from a number."""
    if isinstance(min_count, str) and min_count == "auto":
        return True
    check_number(min_count, 'min_count, unless "auto",', 1, integer=True)
    return False


def caps_by_count(
    counts: np.ndarray, min_count: int, kind: str, name: Callable, stacklevel: int
) -> np.ndarray:
    """Return caps of 1, or of 0 for each "cell" or "group" that has under `min_count` rows.

    `name` words those that a mask marks.
    """
    enough = counts >= min_count
    rows = f"min_count={min_count} rows{' on a side' if kind == 'cell' else ''}"
    if not enough.any():
        raise ValueError(
            f"No {kind} has {rows}. Lower min_count, or merge the groups of sensitive_features."
        )
    if not enough.all():
        warnings.warn(
            f"These {kind}s have under {rows}, so they are left out of the max: {name(~enough)}.",
            stacklevel=stacklevel,
        )
    return enough.astype(float)


class Evidence:
    """The subjects that each group has, by class if `positive` is given, and what they show."""

    def __init__(self, subjects: np.ndarray, codes: np.ndarray, positive: np.ndarray | None = None):
        self.subjects, self.n_groups = subjects, codes.max() + 1
        self.sides = 1 if positive is None else 2
        self.strata = codes if positive is None else 2 * codes + positive
        self.stratum_of = np.empty(subjects.max() + 1, dtype=np.intp)
        self.stratum_of[subjects] = self.strata
        self.counts = self._by_stratum(np.ones(len(self.stratum_of))).reshape(-1, self.sides)
        self.judged = self.counts.min(axis=1) >= FEWEST
        # A harmonic mean, since a class that is rare makes the whole group small.
        self.sizes = self.sides**2 / np.sum(1 / self.counts.clip(1e-9), axis=1)

    def _by_stratum(self, by_subject: np.ndarray) -> np.ndarray:
        return np.bincount(self.stratum_of, by_subject, self.n_groups * self.sides)

    def _means(self, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's mean losses, by kind and class, and their standard errors."""
        means, errors = [], []
        for kind in losses:
            rows = np.bincount(self.subjects, ~np.isnan(kind))
            sums = np.bincount(self.subjects, np.nan_to_num(kind))
            total = self._by_stratum(rows).clip(1)
            mean = self._by_stratum(sums) / total
            pulls = sums - rows * mean[self.stratum_of]
            means.append(mean.reshape(-1, self.sides))
            errors.append((np.sqrt(self._by_stratum(pulls**2)) / total).reshape(-1, self.sides))
        # The pairs within a group bring the noise of both its classes to either one's mean.
        errors[0][:] = np.linalg.norm(errors[0], axis=1, keepdims=True)
        return np.hstack(means), np.hstack(errors)

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far each group's worst mean loss fell, and the standard error of that."""
        old, (fall, errors) = self._means(before)[0], self._means(before - after)
        gain = old.max(axis=1) - (old - fall).max(axis=1)
        return gain, errors[np.arange(self.n_groups), old.argmax(axis=1)]


def count_features(Z: Matrix) -> int:
    """Count the columns of centred rows that are not constant, since only those can fit noise."""
    return int(np.count_nonzero(abs(Z).sum(axis=0)))


def earn_trust(
    evidence: Evidence,
    n_features: int,
    make_trial: Callable[[np.ndarray], Trial],
    noise: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return each group's trust. ``make_trial(held)`` prepares to fit all rows but those marked.

    `noise` is how many of a group's rows it takes to say as much as one ordinary row.
    """
    large = evidence.sizes >= np.maximum(LARGE, LARGE_PER_FEATURE * n_features * noise)
    trust = (large | (evidence.n_groups == 1)).astype(float)
    climbing = evidence.judged & (trust == 0)
    if not climbing.any():
        return trust
    folds = deal_folds(evidence.subjects, evidence.strata, FOLDS, seed=0)
    trials = [make_trial(folds == fold) for fold in range(FOLDS)]
    back_in_order = np.argsort(np.argsort(folds, kind="stable"))

    def held_out(trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, taken = zip(*(trial(trust) for trial in trials), strict=True)
        return np.hstack(losses)[:, back_in_order], np.mean(taken, axis=0) > 1e-3

    # 1. Fit with no small group steering.
    unsteered = held_out(trust)[0]
    best, last_gain = np.zeros(evidence.n_groups), np.full(evidence.n_groups, -np.inf)
    for level, to_earn, to_go_on in progress(LEVELS, "small groups"):
        # 2. Let them steer further. One that is not among the worst takes no weight, and waits.
        losses, steered = held_out(np.where(climbing, level, trust))
        steered &= climbing
        # 3. Of the levels that it earns, a group keeps that of the surest gain.
        gain, error = evidence.gain(unsteered, losses)
        better = steered & (gain > to_earn * error) & (gain - error > best)
        trust[better], best[better] = level, (gain - error)[better]
        # 4. If its gain is doubtful or stops growing, it goes no further, or it would hide others.
        climbing &= ~steered | (gain >= to_go_on * error) & (gain > 1.01 * last_gain)
        last_gain[steered] = gain[steered]
        if not (steered.any() and climbing.any()):
            break
    return trust
