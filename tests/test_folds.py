"""Subjects, and folds that keep them whole."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from owa_lib._folds import (
    assign_folds,
    deal_folds,
    equal_rows,
    find_subjects,
    list_splits,
    number_subjects,
)

tables = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from([-1, 0, 2.5])
)


def together(codes):
    return codes[:, None] == codes


@given(tables)
def test_rows_share_a_number_exactly_when_they_are_equal(X):
    assert_array_equal(together(equal_rows(X)), (X[:, None] == X).all(axis=2))


@given(tables)
def test_the_numbers_ignore_container_units_and_order(X):
    codes = equal_rows(X)
    for same in (sparse.coo_array(X), X.tolist(), 3 * X + 7, np.c_[X, np.ones(len(X))]):
        assert_array_equal(equal_rows(same), codes)
    assert_array_equal(equal_rows(X[::-1]), codes[::-1])


@pytest.mark.parametrize(
    "X",
    [
        ["a b", "c", "a b"],
        [{"k": 1}, {"k": 2}, {"k": 1}],
        pd.DataFrame({"p": [np.nan, 0, np.nan], "q": ["x", 1, "x"]}),
        np.arange(12).reshape(3, 2, 2) % 8,
    ],
    ids=["documents", "dicts", "gaps and mixed types", "images"],
)
def test_rows_of_any_kind_are_compared(X):
    first, second, third = equal_rows(X)
    assert first == third != second


def test_a_copied_row_joins_two_subjects():
    subjects = find_subjects([[1], [2], [2], [3], [4]], ["a", "a", "b", "b", "c"])
    assert_array_equal(together(subjects), together(np.array([0, 0, 0, 0, 1])))


@given(st.integers(2, 5), st.integers(0, 99))
def test_folds_keep_subjects_whole_and_share_out_each_stratum(n_folds, seed):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.arange(200) % 70)
    strata = rng.choice(3, 70, p=[0.8, 0.1, 0.1])
    folds = deal_folds(subjects, strata[subjects], n_folds, seed)
    by_subject = pd.Series(folds).groupby(subjects)
    assert by_subject.nunique().max() == 1
    counts = pd.crosstab(strata, by_subject.first().to_numpy()).to_numpy()
    assert counts.shape[1] == n_folds and np.ptp(counts, axis=1).max() <= 1


def test_a_splitter_is_followed_until_it_would_part_a_subject():
    subjects = np.array([0, 1, 2, 3, 4, 1])
    folds = assign_folds(KFold(2), np.zeros(6), np.zeros(6, int), None, subjects, 0)
    assert folds.tolist() == [0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("cv", [1, 2.5, None, ShuffleSplit(3, random_state=0), [([], range(20))]])
def test_folds_that_do_not_test_each_row_once_are_refused(cv):
    with pytest.raises(ValueError, match="cv must"):
        assign_folds(cv, np.zeros(20), np.zeros(20, int), None, np.arange(20), 0)


def n_subjects(*args, **options):
    return len(set(find_subjects(*args, **options)))


def test_copies_count_once_and_coincidences_one_by_one():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), rng.integers(2, size=300)
    copied = np.arange(300).repeat(rng.integers(1, 40, 300))
    assert n_subjects(X[copied], y=y[copied]) == 300
    X[:60] = 0  # one common kind of row among distinct ones
    assert n_subjects(X, y=y) == 300 and n_subjects(X) == 241
    kinds = np.minimum(rng.geometric(0.5, (300, 1)), 9)
    y[kinds[:, 0] > 3] = 1  # rare kinds that happen to agree
    assert n_subjects(kinds, y=y) == 300
    assert n_subjects(np.tile(kinds, (3, 1)), y=np.tile(y, 3)) == 300
    assert n_subjects(kinds, np.arange(300) // 3, y=y) == 100


def test_groups_decide_where_equal_rows_would_chain_them_or_each_row_is_named():
    X, y = np.c_[np.arange(1, 201) // 2], np.zeros(200)
    assert n_subjects(X, np.arange(200) // 2, y=y) == 100
    assert n_subjects(X, np.arange(200), y=y) == 200
    X = np.c_[np.r_[199, 1:200]]
    assert n_subjects(X, np.arange(200) // 2, y=y) == 99


def splits_of(cv, subjects):
    labels = subjects % 4 == 0
    return list_splits(cv, subjects, labels, None, subjects, stratify=True, seed=0), labels


@pytest.mark.parametrize("cv", [None, 4, KFold(4), ShuffleSplit(4, random_state=0, test_size=0.4)])
def test_no_split_parts_a_subject_or_loses_a_row(cv):
    subjects = np.random.default_rng(0).permutation(np.r_[:80, :40])
    splits, labels = splits_of(cv, subjects)
    assert len(splits) == (100 if cv is None else 4)
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(120))
        assert set(subjects[train]).isdisjoint(subjects[test])
        if cv in (None, 4):
            assert len(set(subjects[test][labels[test]])) == len(set(subjects[test])) / 4


@pytest.mark.parametrize(("cv", "message"), [(5, "5 subjects"), (TimeSeriesSplit(), "empty")])
def test_splits_that_the_subjects_rule_out_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        splits_of(cv, np.arange(60) % 3)


def test_both_ways_to_find_subjects_agree_on_plain_copies():
    rng = np.random.default_rng(0)
    X, y, source = rng.normal(size=(40, 3)), rng.integers(2, size=40), rng.integers(40, size=150)
    quick = number_subjects(X[source], y[source], np.zeros(150, dtype=int))
    for found in (quick, find_subjects(X[source], y=y[source])):
        assert np.array_equal(found[:, None] == found, source[:, None] == source)
