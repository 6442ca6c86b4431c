"""The exact search for each row's nearest rows: by a tree in few columns, else over all pairs."""

from collections import defaultdict
from contextlib import closing
from threading import get_ident

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .._runtime import map_threads
from .._validation import Matrix
from ._kernels import Nearest, keep_nearest
from .blocks import Pairs, stripes

TREE_COLUMNS = 6  # with more, a tree must visit so many rows that blocks are quicker


def nearest_rows(queries: Matrix | None, reference: Matrix, k: int) -> np.ndarray:
    """Return the positions of each query row's k nearest reference rows, nearest first.

    With `queries` None they are the reference's own rows, and no row is its own neighbour.
    """
    if reference.shape[1] <= TREE_COLUMNS:
        return _search_tree(queries, reference, k)
    pairs = Pairs(queries, reference)
    return _search_own(pairs, k) if pairs.own else _search_new(pairs, k)


def _dense(X: Matrix) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _search_tree(queries: Matrix | None, reference: Matrix, k: int) -> np.ndarray:
    """Ask a k-d tree, a stripe at a time, so that the bar moves and Ctrl-C is heard."""
    tree = KDTree(_dense(reference))
    own, queries = queries is None, tree.data if queries is None else queries

    def search_stripe(rows: slice) -> np.ndarray:
        _, found = tree.query(_dense(queries[rows]), range(1, k + own + 1))
        if not own:
            return found
        itself = found == np.arange(rows.start, rows.stop)[:, None]
        return np.take_along_axis(found, itself.argsort(kind="stable")[:, :k], axis=1)

    with closing(map_threads(search_stripe, stripes(queries.shape[0]), "neighbours")) as results:
        return np.concatenate(list(results))


def _none_yet(n: int, k: int) -> Nearest:
    """Return room for the k nearest to each of n rows."""
    return Nearest(np.zeros((n, k), int), np.full((n, k), np.inf), np.full(n, np.inf))


def _nearest_first(tables: list[Nearest], k: int) -> np.ndarray:
    """Return the k nearest that any of the tables holds for each row, in order."""
    found = np.hstack([table.rows for table in tables])
    squared = np.hstack([table.squared for table in tables])
    # Ties go to the earlier row, as within a table, so the number of threads changes nothing.
    return np.take_along_axis(found, np.lexsort((found, squared))[:, :k], axis=1)


def _search_new(pairs: Pairs, k: int) -> np.ndarray:
    """Go through all pairs of a query row and a reference row."""
    reference = _none_yet(pairs.n_reference, 1)
    reference.farthest[:] = -np.inf  # no row is near enough, so the reference keeps none

    def search_stripe(rows: slice) -> np.ndarray:
        stripe = _none_yet(rows.stop - rows.start, k)
        for block in pairs.blocks(rows):
            keep_nearest(block, stripe, reference)
        return _nearest_first([stripe], k)

    with pairs.map(search_stripe, "neighbours") as results:
        return np.concatenate([found for _, found in results])


def _search_own(pairs: Pairs, k: int) -> np.ndarray:
    """Go through the reference's own pairs, each once.

    Any stripe may then find a neighbour for any row, so each thread keeps a table of its own.
    """
    tables: dict[int, Nearest] = defaultdict(lambda: _none_yet(pairs.n_reference, k))

    def search_stripe(rows: slice) -> None:
        reference = tables[get_ident()]
        stripe = Nearest(*(field[rows] for field in reference))
        for block in pairs.blocks(rows):
            keep_nearest(block, stripe, reference)

    with pairs.map(search_stripe, "neighbours") as results:
        list(results)
    return _nearest_first(list(tables.values()), k)
