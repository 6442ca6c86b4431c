"""Who counts as one subject, and folds that never split one.

`list_splits` serves the rarity estimators, whose splits may overlap and are scikit-learn's own.
`assign_folds` serves the min-max ones, which score each row once, and need even the smallest
group in every fold.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from ._tables import as_frame, ranks
from ._validation import Matrix, check_aligned, check_number

CROWD = 20  # equal rows from which differing targets show a common kind of row, and not a copy
N_HALVES = 100

Split = tuple[np.ndarray, np.ndarray]  # the positions of the training rows, and of the test rows


def _multipliers(n_columns: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=n_columns, dtype=np.uint64) | np.uint64(1)


def _sparse_keys(X: Any) -> np.ndarray:
    """Return the keys that the dense matrix would get, from its stored values alone."""
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    (n, d), stored = X.shape, X.nnz
    # One zero stands for all those that a column leaves out.
    gappy = np.flatnonzero(np.bincount(X.indices, minlength=d) < n)
    columns, values = np.r_[X.indices, gappy], ranks(pd.Series(np.r_[X.data, np.zeros(len(gappy))]))
    width = values.max() + 1
    distinct, place = np.unique(columns * width + values, return_inverse=True)
    rank = (place - distinct.searchsorted(np.arange(d) * width)[columns]).astype(np.uint64)
    zero_rank, multipliers = np.zeros(d, dtype=np.uint64), _multipliers(d)
    zero_rank[gappy] = rank[stored:]
    X.data = rank[:stored] - zero_rank[X.indices]
    return X @ multipliers + (zero_rank * multipliers).sum()


def equal_rows(X: Any) -> np.ndarray:
    """Number the distinct rows of `X`, whatever their order, their units and their container.

    A row's key is a random combination of its ranks in the columns, modulo 2⁶⁴.
    """
    if sparse.issparse(X):
        keys = _sparse_keys(X)
    else:
        frame = as_frame(X)
        keys = np.zeros(len(frame), dtype=np.uint64)
        for (_, column), multiplier in zip(
            frame.items(), _multipliers(frame.shape[1]), strict=True
        ):
            keys += ranks(column).astype(np.uint64) * multiplier
    return np.unique(keys, return_inverse=True)[1]


def _copies(X: Any, y: Any) -> np.ndarray:
    """Number the sets of equal rows, and break up those that are equal only by coincidence."""
    rows = equal_rows(X)
    if y is None or rows.max() + 1 == len(rows):
        return rows
    records = equal_rows(np.column_stack([rows, equal_rows(y)]))
    n_targets = np.bincount(rows[np.unique(records, return_index=True)[1]])
    # If every record occurs a multiple of k times, the whole table was repeated k times.
    repeats = np.gcd.reduce(np.bincount(records))
    crowded = ((n_targets > 1) & (np.bincount(rows) >= CROWD * repeats))[rows]
    apart = crowded | (crowded.mean() > 0.5)
    observations = records.argsort(kind="stable").argsort() // repeats
    return np.unique(np.where(apart, len(rows) + observations, rows), return_inverse=True)[1]


def subject_codes(groups: Any) -> np.ndarray:
    """Number the distinct values of `groups`."""
    named = as_frame(groups)
    if named.shape[1] != 1:
        raise ValueError(f"groups has {named.shape[1]} columns. Pass one, which names the subject.")
    if (missing := named.iloc[:, 0].isna().to_numpy()).any():
        raise ValueError(
            f"groups has a missing value in row {missing.argmax()}. Name that row's subject."
        )
    return ranks(named.iloc[:, 0])


def _join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the rows so that those which share either code share a number."""
    second = first.max() + 1 + second
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(second.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][first].astype(np.intp)


def find_subjects(X: Any, groups: Any = None, *, y: Any = None) -> np.ndarray:
    """Number the subjects: the sets of rows that count once, and that no split may part.

    Rows are one subject if they are equal, or share a value of `groups`. But in a table of a few
    categories, different cases have equal rows by coincidence. Given `y`, these are told apart:

    - Twenty or more equal rows whose targets differ are separate observations. If such rows make
      up most of the table, all rows are.
    - `groups` alone decides if it gives every row its own name, or if equal rows would chain the
      subjects that it names into one with over a tenth of the table.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n, d)
        The rows, with any text and gaps.
    groups : array-like of shape (n,), optional
        Each row's customer, patient or other subject.
    y : array-like of shape (n,), optional
        The target. Without it, equal rows are always one subject.

    Returns
    -------
    ndarray of int of shape (n,)
        Each row's subject, from 0. It serves as `groups`, here and in scikit-learn's splitters.

    Examples
    --------
    >>> from owa_lib import find_subjects
    >>> find_subjects([[1], [1], [2], [3]], groups=["a", "b", "c", "c"])
    array([0, 0, 1, 1])
    >>> len(set(find_subjects([[0]] * 50, y=[0] * 29 + [1] * 21)))
    50
    """
    check_aligned(X=X, y=y, groups=groups)
    rows = _copies(X, y)
    if groups is None:
        return rows
    named = subject_codes(groups)
    joined = _join(rows, named)
    chained = np.bincount(joined).max() > max(len(rows) / 10, 2 * np.bincount(named).max())
    return named if y is not None and (chained or named.max() + 1 == len(rows)) else joined


def number_subjects(Z: Matrix, y: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give the copies of a row one number, whatever the order of the rows.

    This is the quick form of `find_subjects`, for a numeric matrix whose rows are in the groups
    `codes`. The two agree on plain copies, and differ on equal rows that are not copies.

    In a table of categories, different people have equal features. Their targets give them away:
    among a group's rows with the same features, copying multiplies the count of every target
    alike. So the greatest common divisor of those counts is taken as the number of copies.
    """
    # One product tells rows apart, and far sooner than `equal_rows`, which sorts every column.
    varies, direction = np.asarray(abs(Z).sum(axis=0)) > 0, np.zeros(Z.shape[1])
    direction[varies] = np.random.default_rng(0).normal(size=varies.sum())
    # Unlike BLAS, einsum rounds every row alike.
    keys = np.einsum("ij,j->i", Z, direction) if isinstance(Z, np.ndarray) else Z @ direction
    distinct, features = np.unique(keys, return_inverse=True)
    if len(distinct) == len(keys):
        return features
    order = np.lexsort([y, codes, features])
    new_features = np.diff((features * (codes.max() + 1) + codes)[order], prepend=-1) != 0
    starts = np.flatnonzero(new_features | np.r_[True, y[order][1:] != y[order][:-1]])
    counts, first = np.diff(starts, append=len(y)), new_features[starts]
    copies = np.gcd.reduceat(counts, np.flatnonzero(first))[np.cumsum(first) - 1]
    subjects, each = np.empty(len(y), dtype=np.intp), np.repeat(copies, counts // copies)
    subjects[order] = np.repeat(np.arange(len(each)), each)
    return subjects


def deal_folds(subjects: np.ndarray, strata: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Return each row's fold. The subjects of each stratum are shuffled, and dealt out in turn.

    A subject with rows in several strata belongs to the smallest, which can spare it least.
    """
    n_subjects, rarity = subjects.max() + 1, np.bincount(strata).argsort(kind="stable").argsort()
    stratum = np.full(n_subjects, len(rarity))
    np.minimum.at(stratum, subjects, rarity[strata])
    order = np.lexsort([np.random.default_rng(seed).permutation(n_subjects), stratum])
    return (order.argsort() % n_folds)[subjects]


def _draw_splits(
    n_folds: int | None, subjects: np.ndarray, labels: np.ndarray | None, seed: int
) -> list[Split]:
    """Split the subjects at random, into folds or else into halves, by their first rows' labels."""
    subjects = pd.factorize(subjects)[0]
    first = np.unique(subjects, return_index=True)[1]
    if len(first) < (needed := n_folds or 2):
        raise ValueError(
            f"cv needs {needed} subjects, and there are n_samples={len(first)}: equal rows, and "
            "rows with one value of groups, count once. Use fewer folds, or finer groups."
        )
    strata = np.zeros(len(first), int) if labels is None else pd.factorize(labels[first])[0]
    sizes = np.bincount(strata)
    stratify = labels is not None and sizes.min() >= 2 and sizes.max() >= needed
    if n_folds is None:
        halves = StratifiedShuffleSplit if stratify else ShuffleSplit
        splitter = halves(N_HALVES, test_size=0.5, random_state=seed)
    else:
        splitter = (StratifiedKFold if stratify else KFold)(
            n_folds, shuffle=True, random_state=seed
        )
    drawn = splitter.split(first, None if labels is None else labels[first])
    if len(first) == len(subjects):
        return list(drawn)
    tested = (np.isin(subjects, test) for _, test in drawn)
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


def _is_splitter(cv: Any) -> bool:
    """Tell a splitter, or a list of splits, from a number of folds."""
    return hasattr(cv, "split") or np.iterable(cv)


def _follow_first(places: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Give each row the place, a fold or a side, of its subject's first row."""
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    return places[first][subject]


def _keep_whole(split: Split, subjects: np.ndarray) -> Split:
    """Move the rows of a subject that is on both sides to the side of the first of them."""
    train, test = split
    rows = np.union1d(train, test)
    tested = np.isin(rows, test)
    if np.array_equal(follows := _follow_first(tested, subjects[rows]), tested):
        return split
    if follows.all() or not follows.any():
        raise ValueError(
            "cv leaves one side of a split empty once each subject's rows are kept together. "
            "Pass a number of folds, or a splitter such as GroupKFold."
        )
    return rows[~follows], rows[follows]


def list_splits(
    cv: Any, X: Any, y: np.ndarray, groups: Any, subjects: np.ndarray, *, stratify: bool, seed: int
) -> list[Split]:
    """List splits that part no subject: `cv` is a number of folds, a splitter, or None for halves.

    Folds and halves are shuffled, since tables often come sorted.
    """
    if not _is_splitter(cv):
        if cv is not None:
            check_number(cv, "cv", 2, integer=True)
        return _draw_splits(cv, subjects, y if stratify else None, seed)
    rows = np.arange(len(y))
    splits = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if subjects.max() + 1 == len(rows):
        return splits
    return [_keep_whole(split, subjects) for split in splits]


def assign_folds(
    cv: Any, X: Any, strata: np.ndarray, groups: Any, subjects: np.ndarray, seed: int
) -> np.ndarray:
    """Return each row's fold, for a number of folds or for a splitter that tests every row once.

    Where a splitter would part a subject's rows, they follow the first of them.
    """
    if not _is_splitter(cv):
        check_number(cv, "cv", 2, integer=True)
        return deal_folds(subjects, strata, int(cv), seed)
    tests = [np.asarray(test) for _, test in check_cv(cv).split(X, strata, groups)]
    if len(tests) < 2 or not np.array_equal(np.sort(np.concatenate(tests)), range(len(subjects))):
        raise ValueError(
            "cv must test every row exactly once, in two folds or more. Pass a number of folds, "
            "or a splitter such as KFold."
        )
    folds = np.empty(len(subjects), dtype=np.intp)
    for fold, test in enumerate(tests):
        folds[test] = fold
    return _follow_first(folds, subjects)
