import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from owa_lib import datasets, group_auc, pairwise_hinge

WORLD = datasets.GaussianGroups(
    [[2, 0], [0.5, 1.5]], [[[1, 0.6], [0.6, 2]], np.eye(2)], base_rates=[0.5, 0.2]
)


@pytest.mark.parametrize(("spread", "power"), [("std", 1), ("variance", 0.5)])
def test_rare_clusters_have_the_paper_s_moments(spread, power):
    X, y, minority = datasets.make_rare_clusters(200_000, spread=spread, random_state=0)
    assert_allclose([y.mean(), minority.mean()], [0.5, 0.05], atol=0.005)
    for label, rare, mean in [(0, 0, [1, 1]), (1, 0, [0, 2]), (0, 1, [16, 6]), (1, 1, [15, 7])]:
        rows = X[(y == label) & (minority == rare)]
        assert_allclose(rows.mean(axis=0), mean, atol=0.05)
        assert_allclose(rows.std(axis=0), np.power([1 if rare else 3, 0.5], power), rtol=0.03)


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("theta", [[0, 0], [0.7, 0.4], [-1, 2]])
def test_exact_risks_match_a_large_sample(theta, as_published):
    X, y, groups = WORLD.sample(200_000, random_state=0)
    for g, exact in enumerate(WORLD.risks(theta, as_published=as_published)):
        rows = groups == g
        sampled = pairwise_hinge(y[rows], X[rows] @ theta, as_published=as_published)[0]
        assert sampled == pytest.approx(exact, rel=0.02)
    assert_allclose(np.diag(group_auc(y, X @ theta, groups)), WORLD.aucs(theta), atol=0.006)


@pytest.mark.parametrize("radius", [0.5, 3.0])
def test_no_point_of_a_fine_grid_beats_the_optimum(radius):
    lengths, turns = np.meshgrid(np.linspace(0, radius, 400), np.linspace(0, np.pi / 2, 800))
    grid = np.stack([lengths * np.cos(turns), lengths * np.sin(turns)], axis=-1)
    theta, value = WORLD.optimum(radius)
    assert np.linalg.norm(theta) <= radius + 1e-8
    assert 0 <= WORLD.risks(grid).max(axis=-1).min() - value + 1e-9 < 1e-3


def test_the_spurious_attribute_hides_a_failing_group():
    X, y, groups = datasets.make_spurious(random_state=0)
    right = LogisticRegression().fit(X, y).predict(X) == y
    assert right.mean() > 0.9 and right[groups == "blond man"].mean() < 0.55
