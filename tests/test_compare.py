import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from owa_lib import paired_change
from owa_lib._compare import (
    auc_variance,
    change_variance,
    placements,
    refitted_change,
    sign_flip_test,
)

tied_scores = st.lists(st.integers(-3, 3), min_size=2, max_size=12).map(np.array)


def wins(plus, minus):
    return (np.sign(plus[:, None] - minus) + 1) / 2


def jackknife(table):
    """Leave out each row of a table of pairs, then each column. That gives DeLong's variance."""
    means = [[np.delete(t, k, axis=0).mean() for k in range(len(t))] for t in (table, table.T)]
    return sum((len(side) - 1) * np.var(side) for side in means)


@given(tied_scores, tied_scores)
def test_placements_and_variances_match_the_table_of_pairs(plus, minus):
    table, placed = wins(plus, minus), placements(plus, minus)
    assert_allclose(placed[0], table.mean(axis=1), atol=1e-12)
    assert_allclose(placed[1], table.mean(axis=0), atol=1e-12)
    assert auc_variance(placed) == pytest.approx(jackknife(table))
    change = change_variance(placed, placements(plus**2, minus**2))
    assert change == pytest.approx(jackknife(table - wins(plus**2, minus**2)))


@given(tied_scores, tied_scores, st.integers(1, 3))
def test_copies_of_a_subject_count_once(plus, minus, copies):
    subjects = np.arange(len(plus)).repeat(copies), 100 + np.arange(len(minus)).repeat(copies)
    placed = placements(plus.repeat(copies), minus.repeat(copies))
    assert auc_variance(placed, subjects) == pytest.approx(jackknife(wins(plus, minus)))


def test_subjects_on_both_sides_give_the_variance_seen_over_many_draws():
    rng, subjects, aucs, variances = np.random.default_rng(0), np.arange(40).repeat(3), [], []
    for _ in range(1500):
        plus, minus = rng.normal(size=40)[subjects] + rng.normal([[1], [0]], 0.7, (2, 120))
        placed = placements(plus, minus)
        aucs.append(placed[0].mean())
        variances.append(auc_variance(placed, (subjects, subjects)))
    assert np.mean(variances) == pytest.approx(np.var(aucs), rel=0.12)


def test_one_subject_on_a_side_has_no_variance():
    assert np.isnan(auc_variance(placements(np.ones(1), np.arange(3))))
    placed = placements(np.arange(2), np.arange(3))
    assert np.isnan(auc_variance(placed, (np.zeros(2, int), np.arange(3))))


@pytest.mark.parametrize("copies", [1, 4])
def test_a_paired_change_is_student_s_test_on_the_subjects(copies):
    before, after = np.random.default_rng(0).normal([[0], [0.5]], size=(2, 15))
    rows = np.tile(np.arange(15), copies)
    found = paired_change(before[rows], after[rows], groups=[f"id {k}" for k in rows])
    assert_allclose(found.interval(0.9), stats.ttest_rel(after, before).confidence_interval(0.9))
    assert_allclose(found.p_value, stats.ttest_rel(after, before, alternative="greater").pvalue)


def test_subjects_of_unequal_sizes_are_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        subjects = np.arange(25).repeat(rng.geometric(0.15, 25))
        gains = rng.normal(size=25)[subjects] + rng.normal(size=len(subjects))
        low, high = paired_change(0, gains, groups=subjects).interval()
        covered.append(low < 0 < high)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_overlapping_splits_get_nadeau_and_bengio_s_interval():
    gains = np.random.default_rng(0).normal(size=10)
    expected = stats.t.ppf(0.975, 9) * gains.std(ddof=1) * np.sqrt(1 / 10 + 0.5)
    assert paired_change(0, gains, overlap=0.5).reach() == pytest.approx(expected)


def test_one_subject_or_no_change_proves_nothing():
    assert paired_change([0, 0], [1, 1], groups=[7, 7]).interval() == (-np.inf, np.inf)
    same = paired_change([0, 1, 1], [0, 1, 1])
    assert same.interval() == (0, 0) and same.p_value == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"before": [0, 1]}, "before has 2"),
        ({"after": [0, np.nan, 1]}, "after has NaN"),
        ({"groups": ["a", None, "b"]}, "missing value in row 1"),
        ({"groups": pd.Series([1, 2, 3])[::-1]}, "index of groups"),
        ({"overlap": -1}, "overlap"),
    ],
)
def test_bad_scores_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        paired_change(**{"before": pd.Series([0, 0, 1]), "after": [1, 1, 1], **options})


@pytest.mark.parametrize("of_refits", [0, 1])
def test_refits_are_judged_against_both_kinds_of_noise(of_refits):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(1000):
        folds = np.arange(50) % 5
        gains = rng.normal(size=50) + rng.normal(0, of_refits, (2, 5))[:, folds]
        alarms.append(refitted_change(gains, np.arange(50), folds).p_value <= 0.05)
    assert 0.03 <= np.mean(alarms) <= 0.075


@pytest.mark.parametrize("subjects", [np.arange(10), np.array([5, 1, 5, 0, 2, 1, 3, 4, 4, 6])])
def test_p_values_match_every_sign_pattern_enumerated(subjects):
    gains = np.random.default_rng(0).normal(0.4, 1, size=(3, 10))
    members = subjects[:, None] == np.unique(subjects)
    signs = np.array(list(itertools.product([1, -1], repeat=members.shape[1]))).T
    totals = [gains[:, :n] @ members[:n] for n in (4, 10)]
    z = np.array([t @ signs / np.linalg.norm(t, axis=1)[:, None] for t in totals])
    exact = (z[:, :2].max(axis=(0, 1)) >= z[..., 0].max(axis=0)[:, None]).mean(axis=1)
    eligible = np.array([True, True, False])
    observed, p_values = sign_flip_test([gains[:, :4], gains], subjects, eligible, 0)
    assert_allclose(observed, z[..., 0])
    assert_allclose(p_values, exact, atol=0.035)
