"""Intervals for a mean with a long tail, such as that of squared errors.

Much of such a mean comes from values so uncommon that a small slice often holds none. Its mean and
its standard error are then both too low, and Student's interval misses. So the shape of the tail is
borrowed from all rows, and the interval allows for a large value that the slice has not yet seen.
"""

from typing import NamedTuple

import numpy as np

from .._compare import effective_subjects
from ._shares import skewness, student, wilson_reach

ANCHOR = 3  # a tail is extended from its third largest value, which one outlier cannot move
FEWEST = 30  # of the largest values, from which a tail's shape is read
FARTHEST = 3  # an unseen value is at most so many times the largest in all rows
LUCK = 5  # a slice that should hold more values of a kind than this never lacks them by luck
SHORTEST = 0.6  # skew shortens one side of an interval to no less than this share


class Tail(NamedTuple):
    """The shape of the largest values, whatever their sign."""

    heaviness: float  # Hill's index: 0.3 or so for squared normal errors, 1 for an infinite mean
    lean: float  # 1 if they are all positive, −1 if all negative, and 0 if they balance
    n: int  # how many values this was read from

    @property
    def growth(self) -> float:
        """How many times the anchor an unseen value may be. The constants come from simulation."""
        return 0.6 * 30 ** min(self.heaviness, 1)


def _read_tail(values: np.ndarray, count: int) -> Tail:
    """Read the `count` largest values, but no more than an eighth of them: the rest is no tail."""
    values = values[values != 0]
    if len(values) < 2:
        return Tail(0, 0, 0)
    count = max(min(count, len(values) // 8), 1)
    sizes = np.abs(values)
    edge = np.partition(sizes, -count - 1)[-count - 1]
    top = values[sizes >= edge]
    lean = np.sign(top).sum() / (len(top) + 1)  # a few values can share a sign by luck
    return Tail(np.log(np.abs(top) / edge).sum() / count, lean, count)


def borrowed_tail(own: np.ndarray, everyone: np.ndarray) -> Tail:
    """Read the tail of `everyone`, as far as a slice's `own` values agree with it."""
    pooled = _read_tail(everyone, FEWEST)
    seen = _read_tail(own, FEWEST)
    # A large slice knows its own tail, and is not to blame for huge errors in other slices.
    doubt = seen.n**-0.5 if seen.n else np.inf
    low, high = seen.heaviness - doubt, seen.heaviness + doubt
    return pooled._replace(heaviness=np.clip(pooled.heaviness, low, high))


def anchor(values: np.ndarray) -> float:
    """Return the `ANCHOR`-th largest value, or the least of fewer."""
    rank = min(ANCHOR, len(values))
    return np.partition(values, -rank)[-rank]


def usual_size(values: np.ndarray) -> float:
    """Return the size of the departures from the mean that make up most of the spread."""
    apart = np.abs(values - values.mean())
    return apart @ apart / (apart.sum() or 1)


def _subject_means(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    sizes = np.bincount(subjects)
    return np.bincount(subjects, values)[sizes > 0] / sizes[sizes > 0]


def _missed(own: np.ndarray, everyone: np.ndarray) -> float:
    """Return what the values beyond a slice's largest add to the mean of all rows.

    If they are too many for the slice to have missed them by luck, they are not its concern.
    """
    excess = everyone[everyone > own.max()] - own.max()
    expected = len(excess) * len(own) / len(everyone)
    return excess.sum() / len(everyone) if expected <= LUCK else 0.0


class Noise(NamedTuple):
    """What is known of a mean's noise. All sizes are in steps of the mean itself."""

    pulls: np.ndarray  # of each subject
    n: float  # the effective number of subjects
    lean: float  # as in `Tail`
    unseen: float  # the pull of a subject from beyond the slice's largest, with the tail's sign
    missed: float  # what the larger values of other slices would add, with the same sign
    lacking: float  # the pull of an ordinary subject of a kind that the slice may lack


def _noise(
    values: np.ndarray, rows: np.ndarray, subjects: np.ndarray, alike: bool = False
) -> Noise:
    """Measure the noise in the mean of `values[rows]`. For `alike`, see `mean_interval`."""
    members, own = subjects[rows], values[rows]
    shares = np.bincount(members, minlength=subjects.max() + 1) / len(rows)
    pulls = np.bincount(members, own - own.mean(), len(shares)) / len(rows)
    pulls /= np.sqrt(1 - shares)  # as in `mean_change`
    own, everyone = _subject_means(own, members), _subject_means(values, subjects)
    n, tail = effective_subjects(members), borrowed_tail(own, everyone)

    side = np.sign(tail.lean)
    largest = max(np.abs(everyone).max() / n, np.abs(pulls).max())
    unseen = tail.lean * np.clip(tail.growth * anchor(side * pulls), 0, FARTHEST * largest)
    missed = tail.lean * _missed(side * own, side * everyone)
    lacking = 0.0
    if alike:
        lacking = usual_size(everyone)
    elif everyone.any() and not own.all():  # zeros by luck, as where two models happen to agree
        lacking = np.mean(own == 0) * np.median(np.abs(everyone[everyone != 0]))
    return Noise(pulls, n, tail.lean, unseen, missed, lacking / n)


def _steps(noise: Noise, confidence: float) -> np.ndarray:
    """Return the steps from a mean to the lower end of its interval, and to the upper."""
    quantile, sides = student(noise.n, confidence), np.array([-1, 1])
    errors = np.sqrt(noise.pulls @ noise.pulls + (1 + sides * noise.lean) * noise.lacking**2)
    # A skewed mean that is too large comes with too large an error (Cornish and Fisher). Under a
    # tail that does not lean, the skew of a slice is luck.
    tilt = abs(noise.lean) * skewness(noise.pulls) * (2 * quantile**2 + 1) / 6
    tilted = errors * np.maximum(quantile + sides * tilt, SHORTEST * quantile)
    # Towards the tail, leave room for what is unseen, or else for what was missed. That is an
    # estimate from a few values, so half as much again is allowed.
    stretched = np.where(
        sides * noise.unseen > 0, wilson_reach(errors, abs(noise.unseen), quantile), 0
    )
    return sides * np.maximum(stretched, tilted + 1.5 * np.maximum(sides * noise.missed, 0))


def mean_interval(
    values: np.ndarray,
    rows: np.ndarray,
    subjects: np.ndarray,
    confidence: float,
    alike: bool = False,
) -> tuple[float, float]:
    """Bound the mean of `values[rows]`.

    Slices are `alike` if a mistake costs much the same in each, as a classifier's do. Then the
    sizes in all rows can be borrowed, as well as their shape.
    """
    low, high = values[rows].mean() + _steps(_noise(values, rows, subjects, alike), confidence)
    return low, high


def ratio_interval(
    top: np.ndarray,
    rows: np.ndarray,
    bottom: np.ndarray,
    bottom_rows: np.ndarray,
    subjects: np.ndarray,
    confidence: float,
) -> tuple[float, float]:
    """Bound the mean of `top[rows]` over that of `bottom[bottom_rows]`, which is positive."""
    above, below = _noise(top, rows, subjects), _noise(bottom, bottom_rows, subjects)
    scale = bottom[bottom_rows].mean()
    ratio = top[rows].mean() / scale
    # As in Fieller's method, bound top − ratio × bottom, whose mean is 0.
    pulls = above.pulls - ratio * below.pulls
    unseen, missed = above.unseen - ratio * below.unseen, above.missed - ratio * below.missed
    steps = _steps(above._replace(pulls=pulls, unseen=unseen, missed=missed), confidence)
    # Whatever moved that difference by a step would move the bottom too.
    scales = scale + steps * (below.pulls @ pulls) / (pulls @ pulls or 1)
    low, high = ratio + np.divide(steps, scales, out=np.array([-np.inf, np.inf]), where=scales > 0)
    return low, high
