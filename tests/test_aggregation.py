import itertools
import math
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.metrics import log_loss

import owa_lib as owa
from owa_lib import Identity, InverseS, PiecewiseLinear, Power

concave = st.one_of(st.sampled_from(owa.search_grid()), st.floats(0.05, 1).map(Power))
shapes = concave | st.floats(0.05, 1).map(InverseS)
values = st.lists(st.integers(-5, 5), min_size=1, max_size=7).map(np.array)


def test_shapes_are_values():
    phi = PiecewiseLinear(5, 0.1)
    assert pickle.loads(pickle.dumps(phi)) == PiecewiseLinear(5.0, 0.1) != Power(0.1)
    assert len({Identity(), Identity(), Power(0.5), InverseS(0.5)}) == 3
    with pytest.raises(FrozenInstanceError):
        phi.p = 2


def test_the_grid_is_equation_four_wherever_that_is_valid():
    grid, t = owa.paper_grid(), np.linspace(0, 1, 41)
    assert grid[0] == Identity() and len(set(grid)) == 35
    assert {PiecewiseLinear(5, 0.2), PiecewiseLinear(4, 0.25)} <= set(grid)
    for phi in grid[1:]:
        p, prop = phi.p, phi.prop
        tail = (1 - p * prop) / (1 - prop) * t + prop * (p - 1) / (1 - prop)
        assert_allclose(phi(t), np.where(t <= prop, p * t, tail), atol=1e-12)


@given(shapes, st.integers(1, 300))
def test_weights_are_a_distribution(phi, n):
    weights = owa.owa_weights(n, phi)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)


def test_a_function_of_one_number_serves_as_a_shape():
    assert_allclose(owa.owa_weights(9, math.sqrt), owa.owa_weights(9, Power(0.5)))
    knee = owa.owa_weights(4, lambda t: min(2 * t, 1))
    assert_allclose(knee, [0.5, 0.5, 0, 0])


@given(values)
def test_mean_minimum_and_maximum_are_cases(v):
    first = np.eye(len(v))[0]
    assert owa.owa(v, owa.owa_weights(len(v), Identity())) == pytest.approx(v.mean())
    assert (owa.owa(v, first), owa.owa(v, first[::-1])) == (v.min(), v.max())


@given(values, shapes)
def test_ties_get_the_mean_weight_over_all_ways_to_break_them(v, phi):
    v = v[:5]
    weights = len(v) * owa.owa_weights(len(v), phi)
    orders = [p for p in itertools.permutations(range(len(v))) if (np.diff(v[list(p)]) >= 0).all()]
    expected = np.mean([weights[np.argsort(order)] for order in orders], axis=0)
    assert_allclose(owa.rank_weights(v, phi), expected, atol=1e-12)


def test_identity_weights_are_exactly_one():
    assert (owa.rank_weights(np.arange(107), Identity()) == 1).all()


def test_rounding_breaks_no_tie_and_tiny_scores_stay_apart():
    weights = owa.rank_weights([0.1 + 0.2, 0.3, 1e-200, 2e-200], Power(0.5))
    assert weights[0] == weights[1] < weights[3] < weights[2]


@given(values, concave)
def test_the_worst_case_solves_the_linear_programme(losses, phi):
    n = len(losses)
    sets = np.array(list(itertools.product([0, 1], repeat=n)))
    optimum = -linprog(-losses, sets, phi(sets.mean(axis=1)), np.ones((1, n)), [1]).fun
    q = owa.worst_case_distribution(losses, phi)
    assert (sets @ q <= phi(sets.mean(axis=1)) + 1e-12).all()
    assert q @ losses == pytest.approx(optimum, abs=1e-6)
    assert owa.owa(losses, owa.owa_weights(n, phi)[::-1]) == pytest.approx(optimum, abs=1e-6)
    integral = owa.choquet_integral(losses, lambda rows: phi(rows.mean()))
    assert integral == pytest.approx(optimum, abs=1e-6)


def test_an_additive_capacity_gives_an_expectation():
    p, v = np.array([0.1, 0.6, 0.3]), np.array([4, -2, 7])
    assert owa.choquet_integral(v, lambda rows: p[rows].sum()) == pytest.approx(p @ v)


def test_weighted_likelihood_is_the_weighted_log_loss():
    y, p, w = np.array([0, 1, 1]), np.array([0.2, 0.7, 0.4]), np.array([2, 0.5, 1])
    loss = log_loss(y, p, sample_weight=w, normalize=False)
    assert owa.weighted_log_likelihood(np.where(y, p, 1 - p), w) == pytest.approx(-loss)


def test_andness_and_sample_size_match_their_closed_forms():
    weights = owa.owa_weights(10_000, PiecewiseLinear(5, 0.2))
    assert owa.andness(weights) == pytest.approx(0.9, abs=1e-4)
    assert owa.effective_sample_size(weights) == pytest.approx(2000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PiecewiseLinear(5, 0.25), r"p \* prop"),
        (lambda: PiecewiseLinear(2, 0), "prop"),
        (lambda: PiecewiseLinear(np.nan, 0.1), "p must"),
        (lambda: Power(2), "exponent"),
        (lambda: owa.owa_weights(0, Identity()), "n must"),
        (lambda: owa.owa_weights(9, Identity), "phi must be a shape"),
        (lambda: owa.owa_weights(9, lambda t: t / 2), r"phi\(1\) = 1"),
        (lambda: owa.owa_weights(9, lambda t: t + np.sin(2 * np.pi * t)), "non-decreasing"),
        (lambda: owa.owa([1, 2], [1, 1]), "sum to 1"),
        (lambda: owa.owa([1, 2], [2, -1]), "negative"),
        (lambda: owa.owa([1, 2, 3], [0.5, 0.5]), "Lengths differ"),
        (lambda: owa.owa([1, np.nan], [0.5, 0.5]), "NaN"),
        (lambda: owa.worst_case_distribution([1, 2, 3], InverseS()), "concave"),
        (lambda: owa.choquet_integral([1, 2], lambda rows: rows.sum()), "capacity"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
