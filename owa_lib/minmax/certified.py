"""The min-max ranking problem, solved until a lower bound proves the answer.

The solver rounds the hinge's corner and softens the max, takes L-BFGS steps on the result, and
sharpens whichever of the two is keeping the gap open.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import nnls

from .._runtime import progress
from .._validation import Matrix
from .mixes import nearest_mix, worst_mix
from .pairs import Hinge, Pairs

MAX_WHITENED = 1500  # with more features, their covariance costs more than it saves
MAX_ROWS = 500  # of a least-squares problem that is solved as it stands
MEMORY = 40  # steps that L-BFGS remembers
CURVATURE = 0.6  # a typical ratio of the risk's Hessian to the features' covariance
SHARPEST = 1e-9  # below this, smoothing is lost in rounding error


@dataclass
class Point:
    """The smoothed objective at θ, and the linear bound under the true risk that it yields."""

    theta: np.ndarray
    hinge: Hinge
    value: float
    gradient: np.ndarray
    mix: np.ndarray  # the softened max's weights on the guarded cells
    max_slack: float  # how far that mix falls short of the max
    linear: float  # the linear bound at θ, with the penalty
    bound: float  # its least value over all θ, which no objective can be under


def thinned(Z: Matrix) -> Matrix:
    """Store a mostly empty matrix, such as centred one-hot columns, so that products skip zeros."""
    if sparse.issparse(Z) or (filled := Z != 0).sum() > Z.size / 5:
        return Z
    (n, d), where = Z.shape, np.flatnonzero(filled)
    starts = np.searchsorted(where, d * np.arange(n + 1))
    return sparse.csr_array((Z.ravel()[where], where % d, starts), shape=Z.shape)


def _preconditioner(Z: Matrix, pairs: Pairs, alpha: float) -> Callable[[np.ndarray], np.ndarray]:
    """Approximate the inverse Hessian by the features' covariance, which whitens them."""
    n, d = Z.shape
    weights = np.zeros(n)
    for rows in pairs.rows:  # half as the pooled risk sees the rows, and half as the max may
        sizes = np.bincount(pairs.codes[rows])
        weights[rows] = (1 / len(rows) + 1 / sizes[pairs.codes[rows]] / np.count_nonzero(sizes)) / 4
    mean = weights @ Z
    if d > MAX_WHITENED:
        diagonal = CURVATURE * np.maximum(weights @ (Z * Z) - mean**2, 0) + alpha
        return lambda v: v / diagonal
    scaled = Z * np.sqrt(weights)[:, None]
    hessian = CURVATURE * (scaled.T @ scaled - np.outer(mean, mean))
    hessian[np.diag_indices(d)] += alpha + 1e-10 * np.abs(hessian.diagonal())
    inverse = linalg.cho_solve(linalg.cho_factor(hessian), np.eye(d))
    return lambda v: inverse @ v


def _shortened(columns: np.ndarray) -> np.ndarray:
    """Replace long columns by short ones with the same products, which is all least squares sees.

    On text, with a row for each word, `nnls` would otherwise take most of the solver's time.
    """
    if len(columns) <= MAX_ROWS:
        return columns
    spectrum, directions = np.linalg.eigh(columns.T @ columns)
    return np.sqrt(spectrum.clip(0))[:, None] * directions.T


class Solver:
    """Minimises fairness·max H + (1 − fairness)·pooled H + alpha/2·|θ|², from its last answer.

    The max is over the mixes of the guarded cells that keep within their caps.
    """

    def __init__(self, Z: Matrix, pairs: Pairs, guarded: np.ndarray, alpha: float):
        self.Z, self.pairs, self.guarded, self.alpha = thinned(Z), pairs, guarded, alpha
        self.transposed = self.Z.T
        self.shares = pairs.shares
        self.precondition = _preconditioner(self.Z, pairs, alpha)
        self.theta = np.zeros(Z.shape[1])
        self.anchor = np.full(guarded.sum(), 1 / guarded.sum())
        self.width = self.softness = 1.0  # of the hinge's corner, and of the max
        self.steps: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)

    def _blend(self, risks: np.ndarray, worst: float, theta: np.ndarray) -> float:
        pooled = np.nansum(self.shares * risks)
        return self.fairness * worst + (1 - self.fairness) * pooled + self.alpha / 2 * theta @ theta

    def _worst(self, risks: np.ndarray) -> float:
        contenders = risks[self.guarded]
        return worst_mix(contenders, self.caps) @ contenders

    def _evaluate(self, theta: np.ndarray, hinge: Hinge | None = None) -> Point:
        hinge = hinge or Hinge(self.pairs, self.Z @ theta)
        risks = hinge.risks(self.width)
        # The max is softened towards the last stage's mix, so it need not get very sharp.
        contenders = risks[self.guarded]
        mix = nearest_mix(self.anchor + contenders / self.softness, self.caps)
        soft_max = mix @ contenders - self.softness / 2 * np.sum((mix - self.anchor) ** 2)
        weights = (1 - self.fairness) * self.shares
        weights[self.guarded] += self.fairness * mix
        slopes = hinge.gradient(weights, self.width)

        # A pair whose rounded hinge has slope u in [0, 1] has a true hinge of at least u·(1 − θ·Δ).
        # Summed, the true risk is at least a + g·θ everywhere, whatever the smoothing.
        a, g = slopes[hinge.minus_rows].sum(), self.transposed @ slopes
        self.cuts.append((a, g))
        return Point(
            theta,
            hinge,
            value=self._blend(risks, soft_max, theta),
            gradient=g + self.alpha * theta,
            mix=mix,
            max_slack=self.fairness * (self._worst(risks) - mix @ contenders),
            linear=a + g @ theta + self.alpha / 2 * theta @ theta,
            bound=a - g @ g / (2 * self.alpha),
        )

    def _direction(self, gradient: np.ndarray) -> np.ndarray:
        """Apply L-BFGS's two-loop recursion. The steps are scaled so that s·y = 1."""
        q, factors = -gradient, []
        for s, y in reversed(self.steps):
            factors.append(s @ q)
            q = q - factors[-1] * y
        q = self.precondition(q)
        if self.steps:
            q /= self.steps[-1][1] @ self.precondition(self.steps[-1][1])
        for (s, y), factor in zip(self.steps, reversed(factors), strict=True):
            q += (factor - y @ q) * s
        return q

    def _advance(self, point: Point) -> Point | None:
        """Take a step that meets Wolfe's weak conditions; None if rounding error allows none."""
        direction = self._direction(point.gradient)
        slope, low, high, t = point.gradient @ direction, 0.0, np.inf, 1.0
        for _ in range(40 if slope < 0 else 0):
            new = self._evaluate(point.theta + t * direction)
            new_slope = new.gradient @ direction
            # On a convex function a falling slope proves descent, even where values are too close.
            if new_slope > 0 and new.value > point.value + 1e-4 * t * slope:
                high = t
                t = low + (high - low) * np.clip(slope / (slope - new_slope), 0.1, 0.5)
            elif new_slope < 0.9 * slope:
                low, t = t, min(4 * t, (t + high) / 2)
            else:
                scale = np.sqrt(t * (new_slope - slope))
                self.steps.append((t * direction / scale, (new.gradient - point.gradient) / scale))
                return new
        self.steps.clear()
        return None

    def _mixed_bound(self, objective: float, tol: float) -> float:
        """Mix the recent linear bounds so that their slopes cancel, which proves far more.

        Any convex mix is valid, so least squares need only come near the best one.
        """
        a, g = (np.array(part) for part in zip(*self.cuts, strict=True))
        shortfall = objective - (a + g @ self.theta + self.alpha / 2 * self.theta @ self.theta)
        slopes = _shortened((g + self.alpha * self.theta).T) / np.sqrt(2 * self.alpha)
        system = np.vstack([np.ones(len(a)), shortfall / np.sqrt(1.5 * tol), slopes])
        mix = nnls(system, np.eye(1, len(system))[0], maxiter=100 * MEMORY)[0]
        mix /= mix.sum()
        return mix @ a - np.sum((mix @ g) ** 2) / (2 * self.alpha)

    def _sharpen(self, point: Point, slack: float, last_max_slack: float) -> Point:
        """Reduce whichever smoothing costs more."""
        if slack - point.max_slack >= point.max_slack / 2:
            self.width = max(self.width / 3, SHARPEST)
        elif point.max_slack > last_max_slack / 3:  # moving the anchor was not enough
            self.softness = max(self.softness / 3, SHARPEST)
        self.anchor = point.mix
        return self._evaluate(point.theta, point.hinge)

    def solve(
        self, fairness: float, caps: np.ndarray, tol: float, max_iter: int
    ) -> tuple[float, float, int]:
        """Leave the best θ found in `theta`; return its objective, its gap, and the steps taken."""
        self.fairness, self.softness, self.width = fairness, 0.3, min(4 * self.width, 0.5)
        self.caps = caps[self.guarded]
        self.cuts: deque[tuple[float, np.ndarray]] = deque(maxlen=2 * MEMORY)
        point, best, bound, last = self._evaluate(self.theta), np.inf, 0.0, np.inf
        for iteration in progress(range(max_iter + 1), "ranker", total=0):  # noqa: B007
            risks = point.hinge.risks()
            objective = self._blend(risks, self._worst(risks), point.theta)
            if objective < best:
                best, self.theta = objective, point.theta
            # The gap is what smoothing costs, plus what is left to minimise.
            slack, unfinished = objective - point.linear, point.linear - point.bound
            bound = max(bound, point.bound)
            if slack < 2 * tol and best - bound > tol:
                bound = max(bound, self._mixed_bound(best, tol))
            if best - bound <= tol:
                break
            if unfinished > 20 * slack or slack < tol / 2:
                if new := self._advance(point):
                    point = new
                    continue
                if self.width == SHARPEST:
                    break
            point, last = self._sharpen(point, slack, last), point.max_slack
        self.mix = point.mix
        return float(best), float(max(best - bound, 0)), max(iteration, 1)
