"""The kernels, and the compiled loops that go through a block of pairs.

Every loop asks `_squared_distances` for one tile of the block after another, and credits each pair
to both its rows: i in the stripe, and j in the reference. The loops share this file because numba
renews its cache only when a function's own file changes.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from .._runtime import compiled

TILE = 128  # reference rows in one matrix product, whose result then fits the cache
EDGE = 1 - 1e-12  # a pair at the window's edge, up to rounding, lies outside
CANCELLED = 1e-4  # below this share of |b|², a distance from inner products has too few digits
TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
# Sums may be regrouped, which lets a loop use SIMD.
SIMD: Any = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


# The kernels. Each `height` takes u², the squared distance in bandwidths.


class Parzen(NamedTuple):
    """1 where u < 1."""

    bandwidth: float

    def height(self, squared: float) -> float:
        return 1.0 if squared < EDGE else 0.0


class Triangle(NamedTuple):
    """max(0, 1 − u)."""

    bandwidth: float

    def height(self, squared: float) -> float:
        slope = 1.0 - np.sqrt(squared)
        return slope if squared < EDGE else 0.0


class Normal(NamedTuple):
    """exp(−u² / 2)."""

    bandwidth: float

    def height(self, squared: float) -> float:
        return _exp(-0.5 * squared)


class Distance(NamedTuple):
    """u itself. This is no density's kernel: its sums give the mean distance."""

    bandwidth: float

    def height(self, squared: float) -> float:
        return np.sqrt(squared)


Kernel = Parzen | Triangle | Normal | Distance
KERNELS: dict[str, type[Kernel]] = {"parzen": Parzen, "triangle": Triangle, "normal": Normal}


def _height(kernel: Kernel, squared: float) -> float:
    """Stand for ``kernel.height(squared)`` in compiled code, which cannot call a method."""
    return kernel.height(squared)


@overload(_height, jit_options=SIMD, strict=False)
def _choose_height(kernel: Any, squared: Any) -> Callable:
    """Pick the formula while compiling, so that a loop holds one kernel and no branch."""
    return kernel.instance_class.height


@register_jitable(**SIMD)
def _exp(x: float) -> float:
    """Return exp(x) for x ≤ 0. The C library's version would keep the loop from using SIMD."""
    k = np.floor(max(x, -709.0) * 1.4426950408889634 + 0.5)
    rest = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # ln 2, in two parts
    series = 0.0
    for term in TAYLOR:
        series = series * rest + term
    power = np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    return series * power if x > -708.0 else 0.0


# From a block to its squared distances, |a|² + |b|² − 2 a·b.


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix, under scipy's names."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


class SparseParts(NamedTuple):
    """What a block of sparse rows needs beside its matrix product."""

    stripe_thin: Compressed  # the columns that the product leaves out, by column
    reference_thin: Compressed  # the same columns, by row
    queries: Compressed  # whole rows, to measure a distance directly
    reference: Compressed


class Block(NamedTuple):
    """The pairs of a stripe's rows and the reference rows from `start` to `stop`."""

    first_query: int  # the stripe's first row
    start: int
    stop: int
    own: bool  # whether the queries are the reference's own rows
    left: np.ndarray  # the stripe, as from `lift`
    left_transposed: np.ndarray
    right: np.ndarray  # the whole reference, likewise
    sparse: SparseParts | None
    tile: np.ndarray  # room for one matrix product


@compiled()
def lift(X: np.ndarray, left: bool) -> np.ndarray:
    """Append two columns, so that (a, |a|², 1) · (−2b, 1, |b|²) is the squared distance."""
    n, d = X.shape
    lifted = np.ones((n, d + 2))
    for i in range(n):
        norm = 0.0
        for k in range(d):
            lifted[i, k] = X[i, k] if left else -2 * X[i, k]
            norm += X[i, k] ** 2
        lifted[i, d if left else d + 1] = norm
    return lifted


@register_jitable(forceinline=True)
def _partners(block: Block, j: int) -> int:
    """Count the stripe's rows that row j meets: if it is one of them, only those before it."""
    return min(j - block.first_query, len(block.left)) if block.own else len(block.left)


@register_jitable(**SIMD)
def _add_thin_columns(sparse: SparseParts | None, start: int, tile: np.ndarray) -> None:
    """Add −2 a·b over the columns that the matrix product left out."""
    if sparse is None:
        return
    stripe, reference = sparse.stripe_thin, sparse.reference_thin
    for j in range(start, start + len(tile)):
        squared = tile[j - start]
        for entry in range(reference.indptr[j], reference.indptr[j + 1]):
            column, factor = reference.indices[entry], -2 * reference.data[entry]
            for match in range(stripe.indptr[column], stripe.indptr[column + 1]):
                squared[stripe.indices[match]] += factor * stripe.data[match]


@register_jitable(**SIMD)
def _sparse_gap(A: Compressed, i: int, B: Compressed, j: int) -> float:
    """Return |A[i] − B[j]|², by walking along both rows in the order of their columns."""
    total, b, b_stop = 0.0, B.indptr[j], B.indptr[j + 1]
    for a in range(A.indptr[i], A.indptr[i + 1]):
        gap = A.data[a]
        while b < b_stop and B.indices[b] <= A.indices[a]:
            if B.indices[b] == A.indices[a]:
                gap -= B.data[b]
            else:
                total += B.data[b] ** 2
            b += 1
        total += gap**2
    for rest in range(b, b_stop):
        total += B.data[rest] ** 2
    return total


@register_jitable(**SIMD)
def _remeasure(block: Block, sparse: SparseParts | None, start: int, tile: np.ndarray) -> None:
    """Measure directly the distances so small that cancellation has spoilt them.

    `sparse` is the block's. Only as an argument does its None keep a branch from being compiled.
    """
    for j in range(start, start + len(tile)):
        squared, b = tile[j - start, : _partners(block, j)], block.right[j]
        limit, spoilt = CANCELLED * b[-1], 0
        for i in range(len(squared)):  # counting uses SIMD, and most rows have none
            spoilt += squared[i] < limit
        for i in range(len(squared) if spoilt else 0):
            if squared[i] >= limit:
                continue
            if sparse is None:
                squared[i] = 0.0
                for k in range(len(b) - 2):
                    squared[i] += (block.left[i, k] + 0.5 * b[k]) ** 2
            else:
                squared[i] = _sparse_gap(sparse.queries, block.first_query + i, sparse.reference, j)


@register_jitable(**SIMD)
def _squared_distances(block: Block, start: int) -> np.ndarray:
    """Return a tile: the squared distances to the stripe from the reference rows at `start`."""
    rows = block.right[start : start + TILE]
    tile = block.tile[: len(rows)]
    np.dot(rows, block.left_transposed, tile)
    _add_thin_columns(block.sparse, start, tile)
    _remeasure(block, block.sparse, start, tile)
    return tile


# The loops.


@register_jitable(fastmath=False)
def _inverse_square(x: float) -> float:
    """Return 1 / x². Under `SIMD` the compiler would divide for every pair, and not just once."""
    return 1.0 / x**2


class Tally(NamedTuple):
    """One side of the pairs: its rows' weights, and the sums that they have gathered."""

    weights: np.ndarray
    sums: np.ndarray


@compiled(**SIMD)
def add_kernel(block: Block, kernel: Kernel, stripe: Tally, reference: Tally) -> None:
    """Add each pair's kernel to both its rows, each time under the other row's weight."""
    inverse = _inverse_square(kernel.bandwidth)
    for start in range(block.start, block.stop, TILE):
        tile = _squared_distances(block, start)
        for j in range(start, start + len(tile)):
            squared, weight, total = tile[j - start], reference.weights[j], 0.0
            for i in range(_partners(block, j)):
                height = _height(kernel, squared[i] * inverse)
                stripe.sums[i] += weight * height
                total += stripe.weights[i] * height
            reference.sums[j] += total


class Survey(NamedTuple):
    """A `Tally` of two kernels at once, and of the distances, which count for one row of a pair."""

    weights: np.ndarray
    triangle: np.ndarray
    parzen: np.ndarray
    distance: np.ndarray


class PairList(NamedTuple):
    """Pairs of rows, and their squared distances."""

    i: np.ndarray
    j: np.ndarray
    squared: np.ndarray


@compiled(**SIMD)
def add_survey(
    block: Block, low: float, high: float, stripe: Survey, reference: Survey, undecided: PairList
) -> int:
    """Do as `add_kernel` at the bandwidth `low`, and list the pairs from `low` to `high` apart.

    Return the number of those pairs. If `undecided` is too short for them, it is incomplete.
    """
    inverse, inner, outer, listed = _inverse_square(low), low**2, high**2, 0
    for start in range(block.start, block.stop, TILE):
        tile = _squared_distances(block, start)
        for j in range(start, start + len(tile)):
            squared, weight = tile[j - start], reference.weights[j]
            triangle = parzen = distance = 0.0
            between = 0
            for i in range(_partners(block, j)):
                u, inside = np.sqrt(squared[i] * inverse), 1.0 if squared[i] < inner else 0.0
                stripe.triangle[i] += weight * (inside - inside * u)
                stripe.parzen[i] += weight * inside
                triangle += stripe.weights[i] * (inside - inside * u)
                parzen += stripe.weights[i] * inside
                distance += stripe.weights[i] * u
                between += (squared[i] >= inner) & (squared[i] < outer)
            reference.triangle[j] += triangle
            reference.parzen[j] += parzen
            reference.distance[j] += distance

            # Listing would keep the loop above from using SIMD, and most rows have nothing to list.
            i, end = 0, listed + between
            while listed < end <= len(undecided.i):
                if (squared[i] >= inner) & (squared[i] < outer):
                    undecided.i[listed], undecided.j[listed] = block.first_query + i, j
                    undecided.squared[listed] = squared[i]
                    listed += 1
                i += 1
            listed = end
    return listed


@compiled()
def add_undecided(undecided: PairList, kernel: Kernel, rows: Tally) -> None:
    """Add the kernel of each listed pair to both its rows."""
    for pair in range(len(undecided.i)):
        i, j = undecided.i[pair], undecided.j[pair]
        height = _height(kernel, undecided.squared[pair] / kernel.bandwidth**2)
        rows.sums[i] += rows.weights[j] * height
        rows.sums[j] += rows.weights[i] * height


class Nearest(NamedTuple):
    """Each row's k nearest rows so far, as a heap with the farthest of them first."""

    rows: np.ndarray
    squared: np.ndarray
    farthest: np.ndarray  # the first column of `squared` again, in one piece for SIMD


@register_jitable(forceinline=True)
def _insert(nearest: Nearest, row: int, other: int, distance: float) -> None:
    """Let `other` replace the farthest neighbour of `row`. In a tie the later row is farther."""
    rows, squared = nearest.rows[row], nearest.squared[row]
    place, child = 0, 1
    while child < len(rows):
        if child + 1 < len(rows):  # take the farther of the two children
            first, second = squared[child], squared[child + 1]
            child += (second > first) | ((second == first) & (rows[child + 1] > rows[child]))
        if squared[child] <= distance:
            break
        rows[place], squared[place] = rows[child], squared[child]
        place, child = child, 2 * child + 1
    rows[place], squared[place] = other, distance
    nearest.farthest[row] = squared[0]


@compiled(**SIMD)
def keep_nearest(block: Block, stripe: Nearest, reference: Nearest) -> None:
    """Offer each row of a pair to the other as a neighbour."""
    for start in range(block.start, block.stop, TILE):
        tile = _squared_distances(block, start)
        for j in range(start, start + len(tile)):
            squared, farthest, wanted = tile[j - start], reference.farthest[j], 0
            for i in range(_partners(block, j)):  # counting uses SIMD, and few pairs are wanted
                wanted += (squared[i] < stripe.farthest[i]) | (squared[i] < farthest)
            for i in range(_partners(block, j) if wanted else 0):
                if squared[i] < stripe.farthest[i]:
                    _insert(stripe, i, j, squared[i])
                if squared[i] < farthest:
                    _insert(reference, j, block.first_query + i, squared[i])
                    farthest = reference.farthest[j]
