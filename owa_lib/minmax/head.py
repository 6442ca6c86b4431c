"""Reweighting each group's positives and negatives after the fit, in closed form.

Give weight α_a to the positives of group a, and β_b to the negatives of group b. By the lemma of
Neyman and Pearson, the score with the best weighted AUC is the ratio of the weighted densities::

    s(x) + log Σ_a α_a P(a | x, positive) − log Σ_b β_b P(b | x, negative)

where s is the plain log-odds. So every reweighting can be tried without fitting anything again.
Arrays here are indexed by class first, the negative one at 0: `membership[c, i, a]` is
P(a | x_i, c), and `log_weights[c, a]` is log β_a or log α_a.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from .cells import Cells

BINS = 128
WIDTH = 0.1  # of the smooth step that stands for "outranks", in log-odds
MAX_LOG_WEIGHT = 8.0
RIDGE = 0.05  # the pull towards `base_rate_weights`, per unit of the cells' temperature
OVERSPEND = 10_000.0  # the price of the squared AUC that is lost beyond the budget
PRIOR_ROWS = 10


def correction(membership: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Return what the weights add to each row's log-odds."""
    minus, plus = _mixtures(membership, log_weights)
    return np.log(plus / minus)


def _mixtures(membership: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    return np.einsum("cia,ca->ci", membership, np.exp(log_weights))


def base_rate_weights(counts: np.ndarray) -> np.ndarray:
    """Return the log weights that give every group the same base rate (Kamiran and Calders, 2012).

    `counts` holds the rows by class and group. A small group's rate is drawn towards that of all.
    """
    overall = counts.sum(axis=1, keepdims=True) / counts.sum()
    own = (counts + PRIOR_ROWS * overall) / (counts.sum(axis=0) + PRIOR_ROWS)
    return np.log(overall / own)


class SmoothAUC:
    """Every cell's AUC with its step smoothed, from histograms of the scores, in linear time."""

    def __init__(self, positive: np.ndarray, codes: np.ndarray, n_groups: int, span: np.ndarray):
        self.shape = 2, n_groups, BINS
        self.first_bin = (positive * n_groups + codes) * BINS
        counts = np.bincount(self.first_bin // BINS, minlength=2 * n_groups)
        self.counts = counts.reshape(2, n_groups)
        grid, self.step = np.linspace(span[0], span[1], BINS, retstep=True)
        self.low, self.outranks = grid[0], expit((grid[:, None] - grid) / WIDTH)

    def __call__(self, scores: np.ndarray) -> tuple[np.ndarray, Callable]:
        """Return the table, and a function for the gradient of a weighted sum of it in `scores`."""
        # A quadratic spline shares each row among three bins, so the table is smooth in its score.
        unclipped = (scores - self.low) / self.step - 0.5
        place = np.clip(unclipped, 0, BINS - 2 - 1e-9)
        lowest = place.astype(np.intp)
        bins, past = self.first_bin + lowest, place - lowest
        first, last = (1 - past) ** 2 / 2, past**2 / 2
        mass = np.zeros(np.prod(self.shape))
        for k, share in enumerate([first, 1 - first - last, last]):
            mass += np.bincount(bins + k, share, len(mass))
        rows = np.maximum(self.counts, 1)[:, :, None]
        minus, plus = mass.reshape(self.shape) / rows
        beaten, beating = minus @ self.outranks.T, plus @ self.outranks

        def gradient(weights: np.ndarray) -> np.ndarray:
            worth = np.stack([weights.T @ beating, weights @ beaten]) / rows  # of a row, by bin
            slope = np.diff(worth.ravel()) / self.step
            return ((1 - past) * slope[bins] + past * slope[bins + 1]) * (place == unclipped)

        return plus @ beaten.T, gradient


def head_objective(
    scores: np.ndarray, membership: np.ndarray, auc: SmoothAUC, cells: Cells, budget: float
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """Return the loss of flat log weights, with its gradient.

    It is minus the soft worst cell, plus a price on overall AUC lost beyond `budget`, plus a pull
    towards the base-rate weights. Those need only counts, so they are steady where AUCs are not.
    """
    share = np.outer(auc.counts[1], auc.counts[0]) / auc.counts.sum(axis=1).prod()
    floor = np.vdot(share, auc(scores)[0]) - budget
    # Base rates matter only between groups, so for the cells within them the pull is towards 0.
    prior, ridge = base_rate_weights(auc.counts) * cells.wanted.all(), RIDGE * cells.temperature
    # A small cell's level is shrunk, but a change in it counts in full. Left out, or handicapped,
    # it would be the cheapest thing to sacrifice.
    at_prior = auc(scores + correction(membership, prior))[0]
    offset = cells.shrinkage(at_prior, cells.wanted & (share > 0))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = flat.reshape(prior.shape)
        minus, plus = _mixtures(membership, log_weights)
        table, gradient = auc(scores + np.log(plus / minus))
        worst, focus = cells.soft_worst(table, offset)
        excess, away = max(floor - np.vdot(share, table), 0.0), log_weights - prior
        loss = -worst + OVERSPEND * excess**2 + ridge * np.vdot(away, away)
        by_row = gradient(-focus - 2 * OVERSPEND * excess * share)
        by_weight = np.stack([-by_row / minus @ membership[0], by_row / plus @ membership[1]])
        return loss, (by_weight * np.exp(log_weights) + 2 * ridge * away).ravel()

    return objective


def fit_head(
    scores: np.ndarray, membership: np.ndarray, cells: Cells, rows: np.ndarray, budget: float
) -> np.ndarray:
    """Return the log weights that are best for the worst cell of `rows`, within `budget`."""
    scores, n_groups = scores[rows], membership.shape[2]
    span = np.quantile(scores, [0.001, 0.999]).clip(-12, 12) + [-2, 2]
    auc = SmoothAUC(cells.positive[rows], cells.codes[rows], n_groups, span)
    if not np.outer(*auc.counts[::-1])[cells.wanted].any():
        return np.zeros((2, n_groups))
    found = minimize(
        head_objective(scores, membership[:, rows], auc, cells, budget),
        np.zeros(2 * n_groups),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)] * (2 * n_groups),
        # It may stop early, since what it reaches is judged on other rows anyway.
        options={"maxiter": 80, "ftol": 1e-13, "gtol": 1e-8},
    )
    return found.x.reshape(2, n_groups)


def cross_fit_correction(
    scores: np.ndarray, membership: np.ndarray, cells: Cells, folds: np.ndarray, budget: float
) -> np.ndarray:
    """Return each row's correction by a head that was fitted on the other folds."""
    shift = np.empty(len(scores))
    for fold in np.unique(folds):
        held = folds == fold
        log_weights = fit_head(scores, membership, cells, ~held, budget)
        shift[held] = correction(membership[:, held], log_weights)
    return shift
