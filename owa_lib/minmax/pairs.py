"""The (+, −) pairs of a table, cell by cell, by sorting and never as a matrix."""

import numpy as np

from ._merges import count_wins, hinge_slopes, sum_hinges


class Pairs:
    """Rows split by class and group. A cell pairs one group's positives with one's negatives.

    Values by cell form a table over two groups, or just its diagonal if `within`. Only the rows
    marked in `among` are paired; by default all are.
    """

    def __init__(
        self,
        positive: np.ndarray,
        codes: np.ndarray,
        n_groups: int,
        within: bool,
        among: np.ndarray | bool = True,
    ):
        self.codes, self.within = codes.astype(np.int32), within
        self.rows = np.flatnonzero(positive & among), np.flatnonzero(~positive & among)
        plus, minus = (np.bincount(codes[rows], minlength=n_groups) for rows in self.rows)
        # Within groups, each group is a segment with one label; else one segment has them all.
        self.k = 1 if within else n_groups
        sizes = np.column_stack([plus, minus]) if within else [[plus.sum(), minus.sum()]]
        self.bounds = np.cumsum(np.vstack([[0, 0], sizes]), axis=0)
        plus = plus if within else plus[:, None]
        self.counts, self.smaller_side = plus * minus, np.minimum(plus, minus)
        self.shares = self.counts / max(self.counts.sum(), 1)

    def sort(self, scores: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the positives (side 0) or negatives by segment and score: rows, scores, labels."""
        rows = self.rows[side]
        rows = rows[np.argsort(scores[rows])]
        if not self.within:
            return rows, scores[rows], self.codes[rows]
        codes = self.codes[rows].astype(np.min_scalar_type(len(self.counts)))  # a radix sort
        rows = rows[np.argsort(codes, kind="stable")]
        return rows, scores[rows], np.zeros(len(rows), dtype=np.int32)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        """Turn sums by cell into means, NaN where there are no pairs."""
        return sums.reshape(self.counts.shape) / np.where(self.counts, self.counts, np.nan)

    def auc(self, scores: np.ndarray) -> np.ndarray:
        """Return each cell's AUC."""
        plus, minus = self.sort(scores, 0), self.sort(scores, 1)
        return self.mean(count_wins(*plus[1:], *minus[1:], self.bounds, self.k))


def _slopes(lists: tuple, bounds: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    slopes, terms = np.empty(len(lists[0])), np.zeros((len(weights), 2, weights.shape[1]))
    hinge_slopes(*lists, bounds, weights, width, terms, slopes)
    return slopes


class Hinge:
    """The loss max(0, 1 − (s₊ − s₋)) of all pairs, at one vector of scores."""

    def __init__(self, pairs: Pairs, scores: np.ndarray):
        self.pairs, self.n = pairs, len(scores)
        scores = scores - scores[0] if abs(scores[0]) > 1e3 else scores  # keep an offset's digits
        self.plus_rows, plus, plus_labels = pairs.sort(scores, 0)
        self.minus_rows, minus, minus_labels = pairs.sort(scores, 1)
        self.lists = minus + 1, minus_labels, plus, plus_labels  # the upper and the lower scores
        self.bounds = pairs.bounds[:, ::-1].copy()

    def risks(self, width: float = 0.0) -> np.ndarray:
        """Return each cell's mean loss, with the hinge's corner rounded over `width`."""
        segments, k = len(self.bounds) - 1, self.pairs.k
        sums = np.zeros((segments, k, k))
        sum_hinges(*self.lists, self.bounds, width, np.zeros((segments, 3, k)), sums)
        return np.maximum(self.pairs.mean(sums.swapaxes(1, 2)), 0)

    def gradient(self, weights: np.ndarray, width: float = 0.0) -> np.ndarray:
        """Differentiate the sum of weights × `risks` in each row's score."""
        pairs, gradient = self.pairs, np.zeros(self.n)
        each = (weights / np.maximum(pairs.counts, 1)).reshape(-1, pairs.k, pairs.k)
        by_minus = each.swapaxes(1, 2).copy()
        gradient[self.minus_rows] = _slopes(self.lists, self.bounds, by_minus, width)
        # Seen in a mirror, the positives are the upper scores.
        minus, minus_labels, plus, plus_labels = (a[::-1].copy() for a in self.lists)
        bounds = pairs.bounds[-1] - pairs.bounds[::-1]
        mirrored = -plus, plus_labels, -minus, minus_labels
        gradient[self.plus_rows[::-1]] = -_slopes(mirrored, bounds, each[::-1].copy(), width)
        return gradient
