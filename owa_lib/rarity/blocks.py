"""Pairs of rows, dense or sparse, cut into blocks that fit the cache and that threads share.

A *stripe* is a few query rows, and one thread's task. It meets the reference a *block* at a time,
in one compiled call, which works through the block a *tile* at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._runtime import map_threads
from .._validation import Matrix
from ._kernels import TILE, Block, Compressed, SparseParts, lift

STRIPE = 256  # query rows in one thread's task
CHUNK = 4096  # reference rows in one compiled call; a multiple of TILE
WIDE = 128  # columns below which a matrix product is quick, however many zeros it holds
WELL_FILLED = 0.2  # the share of rows from which a sparse column is quicker in a matrix product


def stripes(n: int) -> list[slice]:
    """Cut n rows into stripes."""
    return [slice(start, min(start + STRIPE, n)) for start in range(0, n, STRIPE)]


def _is_mostly_zero(X: Matrix) -> bool:
    """Tell a sparse matrix, or a dense one that is quicker as such, like a wide one-hot table."""
    return sparse.issparse(X) or (X.shape[1] >= WIDE and np.mean(X != 0) <= WELL_FILLED / 2)


def _compressed(X: sparse.csr_array | sparse.csc_array) -> Compressed:
    """Hand a sparse matrix to compiled code, always with the same types, so it compiles once."""
    return Compressed(X.indptr.astype(np.int64), X.indices.astype(np.uint32), X.data)


class _DenseRows:
    """Supplies a block's arrays where one matrix product gives the squared distances."""

    def __init__(self, queries: np.ndarray, reference: np.ndarray) -> None:
        self.queries, self.right = queries, lift(reference, False)

    def left(self, stripe: slice) -> np.ndarray:
        return lift(self.queries[stripe], True)

    def sparse_parts(self, stripe: slice) -> None:
        return None


class _SparseRows:
    """Supplies a block's arrays where only the well-filled columns go into the matrix product.

    In the other columns few pairs of rows both have an entry, so those pairs are looked up.
    """

    def __init__(self, queries: Matrix, reference: Matrix) -> None:
        queries, reference = sparse.csr_array(queries), sparse.csr_array(reference)
        share = np.bincount(reference.indices, minlength=reference.shape[1]) / reference.shape[0]
        filled = np.flatnonzero(share >= WELL_FILLED)
        thin = np.flatnonzero((share > 0) & (share < WELL_FILLED))

        self.queries_filled, self.queries_thin = queries[:, filled], queries[:, thin]
        self.reference_thin = _compressed(reference[:, thin])
        self.queries = _compressed(queries.sorted_indices())
        self.reference = _compressed(reference.sorted_indices())
        self.norms = row_norms(queries, squared=True)
        self.right = lift(reference[:, filled].toarray(), False)
        self.right[:, -1] = row_norms(reference, squared=True)  # the norms are of whole rows

    def left(self, stripe: slice) -> np.ndarray:
        left = lift(self.queries_filled[stripe].toarray(), True)
        left[:, -2] = self.norms[stripe]
        return left

    def sparse_parts(self, stripe: slice) -> SparseParts:
        by_column = _compressed(self.queries_thin[stripe].tocsc())
        return SparseParts(by_column, self.reference_thin, self.queries, self.reference)


class Pairs:
    """Every pair of a query row and a reference row.

    With `queries` None the reference meets itself: each pair comes once, and no row meets itself.
    """

    def __init__(self, queries: Matrix | None, reference: Matrix) -> None:
        self.own = queries is None
        queries = reference if queries is None else queries
        self.n_queries, self.n_reference = queries.shape[0], reference.shape[0]
        as_sparse = sparse.issparse(queries) or _is_mostly_zero(reference)
        self._rows = (_SparseRows if as_sparse else _DenseRows)(queries, reference)

    def map(self, work: Callable, label: str) -> closing:
        """Run `work` on each stripe, on threads, and give (stripe, result) in the stripes' order.

        Use it in a `with` statement, which stops the threads on Ctrl-C.
        """
        return closing(map_threads(lambda s: (s, work(s)), stripes(self.n_queries), label))

    def blocks(self, stripe: slice) -> Iterator[Block]:
        """Yield the blocks that hold a stripe's pairs."""
        left, parts = self._rows.left(stripe), self._rows.sparse_parts(stripe)
        transposed, tile = np.ascontiguousarray(left.T), np.empty((TILE, len(left)))
        # Where the reference meets itself, its earlier rows have met this stripe already.
        for start in range(stripe.start if self.own else 0, self.n_reference, CHUNK):
            yield Block(
                first_query=stripe.start,
                start=start,
                stop=min(start + CHUNK, self.n_reference),
                own=self.own,
                left=left,
                left_transposed=transposed,
                right=self._rows.right,
                sparse=parts,
                tile=tile,
            )
