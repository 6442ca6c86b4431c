"""Compiled loops: the best condition to add to a slice, on each column.

A bin is summed up by its weight, and by its excess: its loss beyond that of as many average rows.
A condition's price is about the logarithm of the number of conditions like it, since that is how
much evidence the luckiest of them shows. Neighbouring cuts are much alike, and count for less.
"""

from typing import NamedTuple

import numpy as np

from .._runtime import compiled

MAX_LISTED = 8  # categories in one condition
PRIOR = 5.0  # rows of no excess that each category is given, when they are put in order
WORDINESS = 0.01  # the share of the evidence that each unit of price must add, however many rows


class Scale(NamedTuple):
    """What a slice's excess is judged by."""

    variance: float  # of a row's loss
    skew: float  # its third moment over its variance
    least: float  # the weight that a slice must have
    most: float  # the weight beyond which its size counts for no more


@compiled()
def merit(excess: float, weight: float, price: float, scale: Scale) -> float:
    """Return the evidence that a slice is worse than the average, less its price.

    The evidence is Bernstein's exponent: z²/2, but less if a few rare errors make up the excess.
    """
    if weight < scale.least:
        return -np.inf
    evidence = excess * abs(excess) / (scale.variance * weight + scale.skew * abs(excess) / 3) / 2
    return evidence * min(scale.most / weight, 1.0) / (1 + WORDINESS * price) - price


@compiled()
def _best_run(
    excess: np.ndarray, weight: np.ndarray, paid: float, scale: Scale, chosen: np.ndarray
) -> tuple[float, float]:
    """Choose a run of ordered bins, with the missing values or without, or those alone."""
    count, per_end = len(excess), np.log(len(excess) - 1) / 2 + 0.5
    price, nearly_all = paid + 0.5, weight.sum() * (1 - 1e-9)  # a condition must rule out some row
    best, run = merit(excess[0], weight[0], price, scale), (1, 0, 1)
    for missing in range(2 if weight[0] > 0 else 1):
        for low in range(1, count):
            if low > 1 and excess[low] <= 0:  # a run never gains by an end with no excess
                continue
            total, size = missing * excess[0], missing * weight[0]
            for high in range(low, count):
                total, size = total + excess[high], size + weight[high]
                if (total > 0 and excess[high] > 0) or high == count - 1:
                    cost = paid + 0.5 + missing + per_end * ((low > 1) + (high < count - 1))
                    found = merit(total, size, cost, scale)
                    if found > best and size < nearly_all:
                        best, price, run = found, cost, (low, high, missing)
    chosen[run[0] : run[1] + 1] = True
    chosen[0] = run[2]
    return best, price


@compiled()
def _best_list(
    excess: np.ndarray, weight: np.ndarray, paid: float, scale: Scale, chosen: np.ndarray
) -> tuple[float, float]:
    """Choose the worst few categories, or all but the best few. The last bin is never listed."""
    count, best, price = len(excess), -np.inf, paid
    for sign in (1, -1):
        total, size, cost = 0.0, 0.0, paid
        if sign < 0:
            total, size, cost = excess.sum(), weight.sum(), paid + 0.1  # "=" reads better than "≠"
        listed = np.zeros(count, np.bool_)
        for length in range(1, MAX_LISTED + 1):
            pick, top = -1, -np.inf
            for k in range(count - 1):
                rate = sign * excess[k] / (weight[k] + PRIOR)
                if weight[k] > 0 and not listed[k] and rate > top:
                    pick, top = k, rate
            if pick < 0:
                break
            listed[pick] = True
            total, size = total + sign * excess[pick], size + sign * weight[pick]
            cost += max(np.log(count / length), 1.0)
            found = merit(total, size, cost, scale)
            if found > best:
                best, price = found, cost
                for k in range(count):
                    chosen[k] = listed[k] == (sign > 0)
    return best, price


@compiled()
def narrow(rows: np.ndarray, column: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Keep the rows whose bin in `column` is chosen."""
    kept, count = np.empty_like(rows), 0
    for row in rows:
        kept[count] = row
        count += chosen[column[row]]  # a branch here would be mispredicted half the time
    return kept[:count]


@compiled()
def scan(
    codes: np.ndarray,
    counts: np.ndarray,
    ordered: np.ndarray,
    rows: np.ndarray,
    excess: np.ndarray,
    weight: np.ndarray,
    paid: float,
    scale: Scale,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's best condition among `rows`: its merit, its price and its bins.

    `codes` has a row for each column, with `counts` bins. `excess` and `weight` have a value for
    each of `rows`. The price includes what was already `paid`.
    """
    merits, prices = np.empty(len(codes)), np.empty(len(codes))
    chosen = np.zeros((len(codes), 256), np.bool_)
    for j in range(len(codes)):
        column, sums, sizes = codes[j], np.zeros(counts[j]), np.zeros(counts[j])
        for i in range(len(rows)):
            code = column[rows[i]]
            sums[code] += excess[i]
            sizes[code] += weight[i]
        if ordered[j]:
            merits[j], prices[j] = _best_run(sums, sizes, paid, scale, chosen[j])
        else:
            merits[j], prices[j] = _best_list(sums, sizes, paid, scale, chosen[j])
    return merits, prices, chosen
