"""The cross-validation by which small groups earn trust, for ranking and for the log loss."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from .._folds import number_subjects
from .._validation import Matrix
from .certified import Solver
from .mixes import caps_for, nearest_mix
from .pairs import Pairs
from .trust import Evidence, Trial, count_features, earn_trust

FAIRNESS = 0.5  # of every trial, so that one cross-validation serves a whole front
ALPHA = 1e-3  # for the learners that have no penalty of their own
TOL, MAX_ITER = 1e-3, 200  # a trial is judged on other rows, so it need not be exact
SOFTNESS = 0.1  # of the max over log losses


def misranked(scores: np.ndarray, positive: np.ndarray, pools: np.ndarray) -> np.ndarray:
    """Return the share of each row's pairs in its pool that are out of order, or NaN if none."""
    ranks = pd.Series(scores.round(9))  # so that rounding cannot break a tie
    pool, side = ranks.groupby(pools), ranks.groupby(2 * pools + positive)
    below = (pool.rank() - side.rank()) / (pool.transform("size") - side.transform("size"))
    return np.where(positive, 1 - below, below)


def cell_caps(trust: np.ndarray, pairs: Pairs, fairness: float) -> np.ndarray:
    """Return each cell's cap. A partial trust gives no more weight than it had in the trial."""
    earned = np.where(trust < 1, trust * FAIRNESS / max(fairness, FAIRNESS), 1)
    return caps_for(earned, pairs.shares) * (pairs.counts > 0)


def ranking_trust(
    Z: Matrix, positive: np.ndarray, codes: np.ndarray, within: bool, alpha: float = ALPHA
) -> np.ndarray:
    """Return each cell's trust, laid out like `Pairs.counts`.

    Help is measured in AUC. The hinge would not do: on labels that are pure noise it falls when
    all the scores shrink, though nobody is ranked any better.
    """
    evidence = Evidence(number_subjects(Z, positive, codes), codes, positive)
    n_groups, (minus, plus) = evidence.n_groups, evidence.counts.T
    # A cell is as noisy as the smaller of its two sides, so it has that group's trust.
    a, b = np.indices((n_groups, 1 if within else n_groups))
    owners = a[:, 0] if within else np.where(plus[a] <= minus[b], a, b)

    def make_trial(held: np.ndarray) -> Trial:
        pairs = Pairs(positive, codes, n_groups, within, among=~held)
        solver = Solver(Z, pairs, pairs.counts > 0, alpha)
        pools = [codes[held]] if within else [codes[held], np.zeros(held.sum(), dtype=int)]

        def trial(trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            solver.solve(FAIRNESS, cell_caps(trust[owners], pairs, FAIRNESS), TOL, MAX_ITER)
            scores = (solver.Z @ solver.theta)[held]
            above = np.maximum(solver.mix - pairs.shares[solver.guarded], 0)
            taken = np.bincount(owners[solver.guarded], above, n_groups)
            return np.array([misranked(scores, positive[held], pool) for pool in pools]), taken

        return trial

    return earn_trust(evidence, count_features(Z), make_trial)[owners]


def log_loss_caps(Z: Matrix, positive: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each group's cap, for logistic regression.

    Help is measured by the chance given to the wrong class. On labels that are pure noise that is
    a half whatever the model, while the log loss falls when all the scores shrink.
    """
    evidence = Evidence(number_subjects(Z, positive, codes), codes)
    signs = np.where(positive, 1.0, -1.0)

    def make_trial(held: np.ndarray) -> Trial:
        sizes = np.bincount(codes, ~held)
        shares, in_group = sizes / sizes.sum(), ~held / sizes.clip(1)[codes]

        def evaluate(theta: np.ndarray, caps: np.ndarray) -> tuple[np.ndarray, ...]:
            margins = signs * (Z @ theta[:-1] + theta[-1])
            risks = np.bincount(codes, in_group * np.logaddexp(0, -margins))
            return expit(-margins), risks, nearest_mix(shares + risks / SOFTNESS, caps)

        def objective(theta: np.ndarray, caps: np.ndarray) -> tuple[float, np.ndarray]:
            wrong, risks, mix = evaluate(theta, caps)
            soft_max = mix @ risks - SOFTNESS / 2 * np.sum((mix - shares) ** 2)
            slopes = -signs * wrong * in_group * mix[codes]
            gradient = np.r_[slopes @ Z, slopes.sum()] + ALPHA * theta
            return soft_max + ALPHA / 2 * theta @ theta, gradient

        def trial(trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            caps, start = caps_for(trust, shares), np.zeros(Z.shape[1] + 1)
            options = {"maxiter": MAX_ITER, "ftol": 1e-6}
            found = minimize(objective, start, (caps,), "L-BFGS-B", jac=True, options=options)
            wrong, _, mix = evaluate(found.x, caps)
            return wrong[None, held], mix - shares

        return trial

    trust = earn_trust(evidence, count_features(Z), make_trial)
    return caps_for(trust, np.bincount(codes) / len(codes))
