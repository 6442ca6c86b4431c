"""Binary L2 logistic regression under many sets of weights at once."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from .._scaling import medians, shift
from .._validation import Matrix

MAX_PRODUCTS = 2e7  # numbers in the table of column products: 160 MB


def can_batch(model: Any, X: Any, n_classes: int) -> bool:
    """Tell whether `model` states the very problem that `batched_logistic` solves."""
    return (
        type(model) is LogisticRegression
        and n_classes == 2
        and getattr(model, "penalty", "l2") in ("l2", "deprecated")
        and model.l1_ratio in (0, None)
        and model.solver in ("lbfgs", "newton-cg", "newton-cholesky")
        and model.fit_intercept
        and model.class_weight is None
        and not model.dual
        and model.max_iter >= 100  # fewer is a wish to stop early
        and 0 < model.C < np.inf
        and X.shape[1] <= 150
        and X.shape[0] * (X.shape[1] + 1) ** 2 / 2 <= MAX_PRODUCTS
    )


def batched_logistic(
    X: Matrix, positive: np.ndarray, weights: np.ndarray, C: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return coefficients and an intercept for each row of `weights`; None if Newton fails."""
    centre, d = medians(X), X.shape[1] + 1
    stack = partial(sparse.vstack, format="csr") if sparse.issparse(X) else np.vstack
    signs = np.where(positive, 1.0, -1.0)[None]
    signed = stack([shift(X, centre).T * signs, signs])
    ridge = np.append(np.full(d - 1, 1 / C), 0.0)
    # One matrix product with this table gives the upper triangle of every Hessian.
    products = stack([signed[k : k + 1] * signed[k:] for k in range(d)])
    slots = np.zeros((d, d), dtype=np.intp)
    slots[np.triu_indices(d)] = np.arange(products.shape[0])
    slots = np.maximum(slots, slots.T)

    def evaluate(theta: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        margin = theta @ signed
        tail = np.exp(-np.abs(margin))
        loss = np.log1p(tail) - np.minimum(margin, 0)
        miss = np.where(margin > 0, tail, 1.0) / (1 + tail)
        return np.vecdot(w, loss) + theta**2 @ ridge / 2, miss

    def solve(theta: np.ndarray, w: np.ndarray, tol: float) -> np.ndarray:
        solved, active = np.empty_like(theta), np.arange(len(theta))
        value, miss = evaluate(theta, w)
        for _ in range(100):
            pull = w * miss
            gradient = theta * ridge - pull @ signed.T
            triangles = (pull * (1 - miss)) @ products.T
            triangles[:, slots.diagonal()] += ridge
            step = np.linalg.solve(triangles.take(slots, axis=1), gradient[..., None])[..., 0]
            decrement = np.vecdot(gradient, step)
            going = ~(np.abs(decrement) <= tol * value)
            solved[active] = theta - step
            if not going.any():
                return solved
            active, theta, w, step, value = (a[going] for a in (active, theta, w, step, value))
            for _ in range(50):
                new_value, miss = evaluate(theta - step, w)
                if not (worse := new_value > value).any():
                    break
                step[worse] /= 2
            theta, value = theta - step, new_value
        raise np.linalg.LinAlgError("Newton's method did not converge.")

    try:
        # A rough common start. Convergence is quadratic, so 1e-9 leaves only rounding error.
        start = solve(np.zeros((1, d)), weights.mean(axis=0, keepdims=True), 0.05)
        theta = solve(np.repeat(start, len(weights), axis=0), weights, 1e-9)
    except np.linalg.LinAlgError:
        return None
    return theta[:, :-1], theta[:, -1] - theta[:, :-1] @ centre
