"""The cell of highest hinge risk, found exactly, and nearly always without sorting.

Scores come in blocks, which begin at `starts`: block 2g holds group g's negatives, and block
2g + 1 its positives. A cell's risk is 1 − q + q·H, with q its entry in `shares`.
"""

from typing import Any

import numpy as np

from ._compiling import inner
from ._steps import times

TIE = 1e-12  # risks this close are equal
ROUNDING = 1e-9  # allowed for in a bound on a risk
UNDECIDED = -1  # in place of a cell
OUT = -1.0  # in place of the risk of a cell that is not, or no longer, a rival


@inner(fastmath=True)
def _tally(scores: np.ndarray, origin: float, width: float, histogram: np.ndarray) -> None:
    """Fill each bin with its count of scores, and with their sum, in widths from `origin`.

    A score beyond either end is moved to that end.
    """
    bins, last = np.uint32(len(histogram)), len(histogram) - 1.0
    for k in range(len(histogram)):
        histogram[k, 0] = histogram[k, 1] = 0.0
    for i in range(len(scores)):
        place = (scores[i] - origin) / width
        place = place if place > 0 else 0.0
        place = place if place < last else last
        slot = np.uint32(np.int32(place))  # unsigned, which spares the check for a negative index
        slot = slot if slot < bins else np.uint32(0)  # only a score that overflowed lies outside
        histogram[slot, 0] += 1
        histogram[slot, 1] += place


@inner(fastmath=True)
def _hinge_range(plus: np.ndarray, minus: np.ndarray) -> tuple[float, float]:
    """Bound the mean of max(0, negative − positive), in widths, from their two histograms.

    Two scores in different bins give their hinge exactly, from the bins' counts and sums. Only
    pairs that share a bin are in doubt, on average by at most a quarter of its width.
    """
    sure = doubt = n_below = sum_below = n_negatives = 0.0
    for k in range(len(plus)):
        n_plus, sum_plus, n_minus, sum_minus = plus[k, 0], plus[k, 1], minus[k, 0], minus[k, 1]
        in_bin = n_plus * sum_minus - sum_plus * n_minus
        sure += n_below * sum_minus - sum_below * n_minus + (in_bin if in_bin > 0 else 0.0)
        doubt += n_plus * n_minus / 4
        n_below += n_plus
        sum_below += sum_plus
        n_negatives += n_minus
    pairs = n_below * n_negatives
    return sure / pairs, (sure + doubt) / pairs


@inner()
def _sort(values: np.ndarray) -> None:
    """Sort in place, by Shell's method: numba takes over a second to compile `np.sort`."""
    gap = len(values)
    while gap > 1:
        gap = (5 * gap - 1) // 11 or 1
        for i in range(gap, len(values)):
            value, j = values[i], i
            while j >= gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value


@inner()
def _mean_hinge(plus: np.ndarray, minus: np.ndarray) -> float:
    """Return the mean of max(0, 1 − (positive − negative)), by a merge of sorted scores."""
    total, n_below, sum_below = 0.0, 0, 0.0
    for j in range(len(minus)):
        while n_below < len(plus) and plus[n_below] < minus[j] + 1:
            sum_below += plus[n_below]
            n_below += 1
        total += n_below * (minus[j] + 1) - sum_below
    return total / (len(plus) * len(minus))


@inner(fastmath=True)
def _overlap(scores: np.ndarray, starts: np.ndarray) -> tuple[float, float]:
    """Return the lowest positive, and the highest negative plus 1. No hinge lies outside them."""
    bottom, top = scores[starts[1]], scores[0]
    for block in range(0, len(starts) - 1, 2):
        for i in range(np.uint64(starts[block]), np.uint64(starts[block + 1])):
            top = scores[i] if scores[i] > top else top
        for i in range(np.uint64(starts[block + 1]), np.uint64(starts[block + 2])):
            bottom = scores[i] if scores[i] < bottom else bottom
    return bottom, top + 1


@inner()
def _leader(low: np.ndarray, high: np.ndarray) -> int:
    """Rule out each cell whose risk must be under another's. Return the worst, if it is certain."""
    floor = 0.0
    for cell in range(len(low)):
        floor = low[cell] if low[cell] > floor else floor
    first, certain = UNDECIDED, True
    for cell in range(len(low)):
        if high[cell] < floor - ROUNDING:
            high[cell] = OUT
        elif first == UNDECIDED:
            first = cell
        elif high[cell] > low[first] + TIE:
            certain = False
    return first if certain else UNDECIDED


@inner()
def first_highest(risks: np.ndarray) -> int:
    """Return the place of the highest risk. Ties go to the first."""
    first = 0
    for k in range(len(risks)):
        if risks[k] > risks[first] + TIE:
            first = k
    return first


def worst_cell(loss: Any, theta: np.ndarray, rivals: np.ndarray) -> int:
    """Return the cell of highest risk, of those marked in `rivals`. Ties go to the first.

    This is a method of the pairwise losses, and is compiled as one.
    """
    starts, cells, shares = loss.starts, loss.cells, loss.shares
    scores = times(loss.rows, theta)
    bottom, top = _overlap(scores, starts)
    low, high = np.empty(len(cells)), np.empty(len(cells))  # bounds on each cell's risk
    for cell in range(len(cells)):
        low[cell], high[cell] = 0.0, np.inf if rivals[cell] else OUT

    # 1. Bound the risks by coarse histograms of the scores, and if need be, by fine ones.
    coarse, tallied = 16 + int(4 * np.sqrt(len(scores) / len(starts))), np.empty(len(starts))
    for block in range(len(starts)):
        tallied[block] = 0  # the bins in this block's histogram
    for bins in (coarse, 8 * coarse):
        histograms = np.empty((len(starts) - 1, bins, 2))
        width = (top - bottom if top - bottom > 1 else 1.0) / (bins - 3)
        for cell in range(len(cells)):
            if high[cell] == OUT:
                continue
            plus, minus = 2 * cells[cell, 0] + 1, 2 * cells[cell, 1]
            for block in (plus, minus):
                if tallied[block] != bins:
                    # The end bins take the scores with no hinge. A negative carries the margin.
                    origin = bottom - width - (1.0 if block == minus else 0.0)
                    block_scores = scores[starts[block] : starts[block + 1]]
                    _tally(block_scores, origin, width, histograms[block])
                    tallied[block] = bins
            least, most = _hinge_range(histograms[plus], histograms[minus])
            low[cell] = 1 - shares[cell] * (1 - width * least)
            high[cell] = 1 - shares[cell] * (1 - width * most)
        worst = _leader(low, high)
        if worst != UNDECIDED:
            return worst

    # 2. Sorting is slow, so only the closest rivals have their risks computed exactly.
    for cell in range(len(cells)):
        if high[cell] != OUT:
            plus, minus = 2 * cells[cell, 0] + 1, 2 * cells[cell, 1]
            positives = scores[starts[plus] : starts[plus + 1]]
            negatives = scores[starts[minus] : starts[minus + 1]]
            _sort(positives)
            _sort(negatives)
            low[cell] = high[cell] = 1 - shares[cell] * (1 - _mean_hinge(positives, negatives))
    return first_highest(high)
