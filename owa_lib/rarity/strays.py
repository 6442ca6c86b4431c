"""Strays: rows that are rare in their own class, and lie nearer the centre of another.

Every class has some, in the tail that faces its neighbour. Weights can win those over, but only by
moving a boundary that was in the right place. Rows that break a shortcut are strays of another
kind: they lie far outside their class, along a line on which the class hardly varies.
"""

import numpy as np
from scipy import sparse

from .._scaling import medians, shift
from .._validation import Matrix

APART = 4  # standard deviations, beyond which strays are no longer their class's tail
FEWEST = 5  # strays that a class needs, to have a say in that


def affinities(X: Matrix, codes: np.ndarray, n_classes: int, new: Matrix) -> np.ndarray:
    """Say how near each new row is to each class's centre, in a column for each class.

    This is minus half the squared distance, less a term that the classes share. Each feature is
    measured in its spread within the classes, so units do not matter.
    """
    centre, n = medians(X), len(codes)
    X, new = shift(X, centre), shift(new, centre)
    sizes = np.bincount(codes, minlength=n_classes)
    averaging = sparse.csr_array((1 / sizes[codes], (codes, np.arange(n))), shape=(n_classes, n))
    means = (averaging @ X).toarray() if sparse.issparse(X) else averaging @ X
    squares = (X * X).sum(axis=0) / n
    within = squares - sizes @ means**2 / n
    precision = np.divide(1, within, out=np.zeros(len(within)), where=within > 1e-12 * squares)
    return new @ (means * precision).T - means**2 @ precision / 2


def find_strays(
    affinity: np.ndarray, codes: np.ndarray, rare: np.ndarray
) -> tuple[np.ndarray, float]:
    """Mark the strays among the `rare` rows, and say how far they lie from their classes.

    That distance is a class's median stray's, towards the class that it is nearest to, in standard
    deviations of the rows that are at home. It is averaged over the classes.
    """
    nearest = affinity.argmax(axis=1)
    strays, distances = rare & (nearest != codes), []
    for code in range(affinity.shape[1]):
        away, home = strays & (codes == code), (nearest == code) & (codes == code)
        if min(away.sum(), home.sum()) < FEWEST:
            continue
        towards = affinity - affinity[:, [code]]
        middle, spread = towards[home].mean(axis=0), towards[home].std(axis=0)
        rival = nearest[away]
        distance = (towards[away, rival] - middle[rival]) / np.maximum(spread[rival], 1e-12)
        distances.append(np.median(distance))
    return strays, float(np.mean(distances)) if distances else 0.0
