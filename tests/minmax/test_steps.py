import gc
import weakref

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from owa_lib import OnlineMinMaxRanker, datasets
from owa_lib.minmax._compiling import announce_compiling
from owa_lib.minmax._steps import times
from owa_lib.minmax.losses import PairwiseLoss, worst

CELLS = np.array(list(np.ndindex(3, 3)))
CODES, POSITIVE = np.arange(240) % 3, np.arange(240) // 3 % 4 == 0


@numba.njit
def scores_and_worst(loss, theta, rivals):
    return times(loss.rows, theta), worst(loss, theta, rivals)


def rows_of(kind, rng, d):
    X = rng.normal(size=(240, d))
    alike = np.repeat(X[::3], 3, axis=0)  # every group has the same rows
    return {
        "plain": X,
        "few values": (X > 0.5) * 1.0,
        "tied": alike,
        "nearly tied": alike + 1e-6 * X,
        "an outlier": np.r_[1e5 * X[:1], X[1:]],
        "separable": X + 50.0 * POSITIVE[:, None],
        "constant": 0 * X,
    }[kind]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kind", ["plain", "few values", "tied", "nearly tied", "an outlier", "separable", "constant"]
)
def test_the_worst_cell_is_that_of_all_pairs(kind, form):
    rng = np.random.default_rng(0)
    for d in list(range(1, 10)) * 3:
        X, theta, rivals = rows_of(kind, rng, d), rng.random(d), rng.permutation(9) <= d
        loss = PairwiseLoss.start(form(X), POSITIVE, CODES, CELLS, size=1)
        sides = [[X[(g == CODES) & (k == POSITIVE)] @ theta for k in (0, 1)] for g in range(3)]
        hinges = [np.maximum(0, 1 - sides[a][1][:, None] + sides[b][0]).mean() for a, b in CELLS]
        risks = np.where(rivals, hinges, -1)
        scores, cell = scores_and_worst(loss, theta, rivals)
        assert_allclose(scores, np.concatenate(sum(sides, [])), atol=1e-9)
        assert cell == np.argmax(risks >= risks.max() - 1e-12)
        assert_allclose(loss.risks(theta[None])[0], hinges, atol=1e-9)


@pytest.mark.parametrize("points", [500, 10_000])
def test_a_run_lets_go_of_its_arrays_however_it_ends(points):
    world, left = datasets.make_gaussian_groups(), iter(range(points))
    model, draw = OnlineMinMaxRanker(n_steps=1000), world.source(0)
    try:
        model.fit_stream(lambda g: (next(left), draw(g))[1], world.sample(300, random_state=0))
    except StopIteration:
        assert 0 < model.n_steps_ < 1000
    buffers = weakref.ref(model._stream.loss.buffers)
    del model
    gc.collect()
    assert buffers() is None


@pytest.mark.parametrize(
    ("module", "quiet", "told"),
    [("owa_lib.x", "", True), ("owa_lib.x", "1", False), ("y", "", False)],
)
def test_only_the_compiling_of_our_loops_is_announced(module, quiet, told, capsys, monkeypatch):
    def double(x):
        return 2 * x

    monkeypatch.setenv("TQDM_DISABLE", quiet)
    double.__module__ = module
    loop = numba.njit(double)
    for expected in (told, False):  # the second call has nothing to compile
        with announce_compiling():
            loop(1)
        assert ("compiling" in capsys.readouterr().err) == expected
