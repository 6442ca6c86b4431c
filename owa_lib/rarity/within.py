"""Density within a row's own class, as a score of how common the row is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from .._scaling import deviations, divide, medians, shift
from .._validation import Matrix, check_classes, check_target
from ..aggregation import tied_blocks
from .density import Density, DensityOptions, density_scale
from .strays import APART, affinities, find_strays

RARE = 0.1  # the share of each class among which strays are sought


def _spread(X: Matrix) -> np.ndarray:
    centre = medians(X)
    return deviations(shift(X, centre), centre)


def _two_valued(X: Matrix) -> np.ndarray:
    """Mark the columns that hold two values at most."""
    centred = shift(X, medians(X))  # one of the two values is now 0
    ends = [centred.min(axis=0), centred.max(axis=0)]
    low, high = (end.toarray().ravel() if sparse.issparse(end) else end for end in ends)
    squares, at_the_end = (centred * centred).sum(axis=0), (low + high) * centred.sum(axis=0)
    return (low * high == 0) & np.isclose(squares, at_the_end, rtol=1e-9, atol=0)


def _class_scale(
    members: Matrix, overall: np.ndarray, standardize: bool
) -> Callable[[Matrix], Matrix]:
    """Return the map into one class's coordinates. `overall` is 0 for a column to leave alone.

    One step in a two-valued column would be lost among the others, even where the class hardly
    ever takes it. So the column is stretched by how much less it varies here than in all rows.
    """
    scale, own = density_scale(members, standardize), _spread(members)
    narrower = (own > 0) & (own < overall)
    shrink = np.divide(own, overall, out=np.ones(len(own)), where=narrower)
    return lambda X: divide(scale(X), shrink)


class ClassDensity:
    """Scores a row by its density's quantile in its own class, so no class is rare as such."""

    def __init__(self, reference: Matrix, y: Any, options: DensityOptions) -> None:
        labels = None if y is None else np.asarray(y)
        if labels is None or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise ValueError('ordering="class_density" needs class labels as y.')
        self.classes, self.codes = check_classes(check_target(y, labels=True))
        self.affinity = affinities(reference, self.codes, len(self.classes), reference)
        overall = np.where(_two_valued(reference), _spread(reference), 0)
        self.scales, self.densities, self.own = [], [], []
        for code in range(len(self.classes)):
            members = reference[self.codes == code]
            scale = _class_scale(members, overall, options.standardize)
            density = Density(scale(members), options._replace(standardize=False))
            self.scales.append(scale)
            self.densities.append(density)
            self.own.append(density.own_scores())

    def own_scores(self) -> np.ndarray:
        """Score each reference row against the others of its class.

        Density alone mixes the rows that break a shortcut with rows that are merely odd. So strays
        that stand apart from their classes are the rarest of all, and tie.
        """
        scores = np.empty(len(self.codes))
        for code, own in enumerate(self.own):
            scores[self.codes == code] = (rankdata(tied_blocks(own)) - 0.5) / len(own)
        strays = find_strays(self.affinity, self.codes, scores <= RARE)
        # This bar is lower than the search's, so that its folds and its last fit will all clear it.
        apart = strays.distance > APART - 1 and not strays.outlying
        return np.where(strays.rows & apart, 0, scores)

    def scores(self, X: Matrix, y: np.ndarray) -> np.ndarray:
        """Score new rows by density alone. A class that the reference lacks is the rarest."""
        scores = np.zeros(len(y))
        for code, label in enumerate(self.classes):
            if (rows := y == label).any():
                density = self.densities[code].scores(self.scales[code](X[rows]))
                own = np.sort(self.own[code])
                below, up_to = own.searchsorted(density), own.searchsorted(density, "right")
                scores[rows] = (below + up_to) / (2 * len(own))
        return scores
