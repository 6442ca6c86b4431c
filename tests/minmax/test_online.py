import pickle
from collections import Counter, deque

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_curve

from owa_lib import ActiveSamplingClassifier, OnlineMinMaxRanker, datasets

WORLD = datasets.make_gaussian_groups()
VALIDATION = WORLD.sample([120, 90, 60], random_state=0)
STEPS, SIZE, ETA, RADIUS = 400, 5, 0.1, 0.9
LITERAL = {"n_steps": STEPS, "step_size": ETA, "radius": RADIUS, "standardize": False}


def project(theta):
    return theta * RADIUS / max(np.linalg.norm(theta), RADIUS)


def first_worst(risks):
    return np.argmax(np.array(risks) > max(risks) - 1e-12)


def published(draw, X, y, groups):
    """The slides' eight lines, as printed."""

    def loss(theta, A, a, B, b):
        return np.maximum(0, 1 - np.subtract.outer(A @ theta, B @ theta) * np.outer(a, 1 - b))

    rows = [np.flatnonzero(groups == i) for i in range(3)]
    sets = [(X[r[::2]], y[r[::2]], X[r[1::2]], y[r[1::2]]) for r in rows]
    theta, buffers = np.zeros(2), [deque([draw(i) for _ in range(SIZE)], SIZE) for i in range(3)]
    for _ in range(STEPS):
        i = first_worst([loss(theta, *pair).mean() for pair in sets])
        x, label = draw(i)
        pulls = [x - x2 for x2, y2 in buffers[i] if label > y2 and theta @ (x - x2) < 1]
        theta = project(theta + ETA * sum(pulls) / SIZE)
        buffers[i].append((x, label))
        yield theta


def default(draw, X, y, groups, cells=((0, 0), (1, 1), (2, 2))):
    """The same over (+, −) pairs, with a buffer for each group and class."""
    theta, turns = np.zeros(2), Counter()
    buffers = {(i, label): deque(maxlen=SIZE) for i in range(3) for label in (0, 1)}
    for i in range(3):
        while min(len(buffers[i, 0]), len(buffers[i, 1])) < SIZE:
            x, label = draw(i)
            buffers[i, label].append(x)
    for _ in range(STEPS):
        s = X @ theta
        margins = [
            s[(groups == a) & (y == 1), None] - s[(groups == b) & (y == 0)] for a, b in cells
        ]
        a, b = cell = cells[first_worst([np.maximum(0, 1 - m).mean() for m in margins])]
        i = cell[turns[cell] % 2]
        turns[cell] += 1
        x, label = draw(i)
        side = label if a == b else int(i == a)
        point = x if side == label else buffers[i, side][-1]
        gaps = point - np.array(buffers[b, 0]) if side else np.array(buffers[a, 1]) - point
        theta = project(theta + ETA * gaps[gaps @ theta < 1].sum(axis=0) / SIZE)
        buffers[i, label].append(x)
        yield theta


def across(*args):
    return default(*args, cells=list(np.ndindex(3, 3)))


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize(
    ("options", "transcription"),
    [({"as_published": True}, published), ({"pairs": "within"}, default), ({}, across)],
)
def test_compiled_iterates_equal_the_transcription(options, transcription, coarse):
    validation = (VALIDATION[0].round() if coarse else VALIDATION[0], *VALIDATION[1:])
    thetas = np.array(list(transcription(WORLD.source(1), *validation)))
    model = OnlineMinMaxRanker(buffer_size=SIZE, **LITERAL, **options)
    history = model.fit_stream(WORLD.source(1), validation).history_
    assert_allclose(history["last_coef"], thetas[history.index - 1], atol=1e-10)
    assert_allclose(model.coef_, thetas.mean(axis=0), atol=1e-10)
    assert_array_equal(history["picks"].sum(axis=1), history.index)


def test_active_sampling_equals_its_transcription():
    (X, y, groups), draw, theta, thetas = VALIDATION, WORLD.source(1), np.zeros(3), []
    centre = np.quantile(X, 0.5, axis=0, method="lower")
    for _ in range(STEPS):
        losses = np.logaddexp(0, (1 - 2 * y) * ((X - centre) @ theta[:2] + theta[2]))
        x, label = draw(first_worst([losses[groups == i].mean() for i in range(3)]))
        x = np.append(x - centre, 1)
        theta = project(theta - ETA * (expit(theta @ x) - label) * x)
        thetas.append(theta)
    model = ActiveSamplingClassifier(**LITERAL).fit_stream(WORLD.source(1), VALIDATION)
    mean = np.mean(thetas, axis=0)
    assert_allclose(model.predict_proba(X)[:, 1], expit((X - centre) @ mean[:2] + mean[2]))


def test_the_excess_risk_is_small_and_under_both_baselines():
    def excess(selection, seed):
        model = OnlineMinMaxRanker(
            pairs="within", n_steps=3000, selection=selection, random_state=seed
        )
        model.fit_stream(WORLD.source(seed), WORLD.sample([10_000] * 3, random_state=99 + seed))
        return WORLD.risks(model.coef_).max() - WORLD.optimum()[1]

    for seed in range(3):
        baselines = excess("uniform", seed), excess(dict(enumerate(WORLD.shares)), seed)
        assert 0 <= excess("worst", seed) < min(0.03, *baselines)


@pytest.mark.parametrize(
    ("selection", "shares"), [("uniform", [1 / 3] * 3), ("proportional", WORLD.shares)]
)
def test_baselines_pick_groups_at_their_rates(selection, shares):
    model = OnlineMinMaxRanker(pairs="within", selection=selection, random_state=0)
    picks = model.fit(*WORLD.sample([7000, 2000, 1000], random_state=0)).history_["picks"]
    assert_allclose(picks.iloc[-1] / 10_000, shares, atol=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"as_published": True}, {"pairs": "within"}, {"selection": "uniform"}]
)
def test_a_pickled_stream_goes_on_as_if_unbroken_and_does_not_grow(options):
    whole, broken = (OnlineMinMaxRanker(n_steps=2000, random_state=0, **options) for _ in "ab")
    whole.fit_stream(WORLD.source(1), VALIDATION)
    draw = WORLD.source(1)
    early = pickle.dumps(broken.fit_stream(draw, VALIDATION, n_steps=7))
    broken = pickle.loads(early).fit_stream(draw, n_steps=993)
    broken.fit_stream(draw, VALIDATION, n_steps=1000)
    assert broken.history_.equals(whole.history_) and broken.intercept_ == whole.intercept_
    assert len(pickle.dumps(whole)) < len(early) + 100 and len(whole.history_) <= 257


def test_a_tiny_group_does_not_claim_every_step():
    X, y, groups = datasets.GaussianGroups(np.full((2, 30), 0.3)).sample([5000, 30], 0)
    model = OnlineMinMaxRanker(pairs="within", min_count=1, random_state=0).fit(X, y, groups)
    assert model.history_["picks"].iloc[-1].min() > 500
    assert model.score(X[groups == 0], y[groups == 0]) > 0.85  # the best possible is 0.88


def test_the_published_form_has_neither_caps_nor_pairs_across_groups():
    model = OnlineMinMaxRanker(as_published=True, n_steps=50).fit(*VALIDATION)
    assert model.caps_.tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="no pairs across groups"):
        OnlineMinMaxRanker(as_published=True, pairs="all").fit(*VALIDATION)


def test_a_stream_follows_pos_label():
    (X, y, groups), draw, names = VALIDATION, WORLD.source(1), np.array(["paid", "default"])

    def named(group):
        x, label = draw(group)
        return x, names[label]

    model = OnlineMinMaxRanker(n_steps=200, pos_label="default")
    model.fit_stream(named, (X, names[y], groups))
    plain = OnlineMinMaxRanker(n_steps=200).fit_stream(WORLD.source(1), VALIDATION)
    assert_array_equal(model.coef_, plain.coef_)


def test_a_large_group_s_validation_rows_are_not_trained_on():
    # Each row has a feature of its own, which gets a weight only if that row is trained on.
    X, y = sparse.eye_array(6000, format="csr"), np.arange(6000) % 2
    model = OnlineMinMaxRanker(n_steps=300, buffer_size=1, standardize=False, random_state=0)
    with pytest.warns(UserWarning, match="no sensitive_features"):
        model.fit(X, y)
    assert model.history_["risk"].iloc[-1, 0] == pytest.approx(1)


def test_the_ranker_s_threshold_is_the_best_on_the_validation_rows():
    X, y, groups = VALIDATION
    model = OnlineMinMaxRanker(n_steps=500).fit_stream(WORLD.source(1), VALIDATION)
    false, true, _ = roc_curve(y, model.decision_function(X))
    best = (1 + true - false).max() / 2
    assert balanced_accuracy_score(y, model.predict(X)) == pytest.approx(best)


def test_split_off_rows_keep_each_group_s_base_rate_for_the_log_loss():
    X, y, groups = datasets.GaussianGroups([[1.0]], base_rates=[0.1]).sample(30_000, 0)
    model = ActiveSamplingClassifier(random_state=0).fit(X, y, groups)
    expected = log_loss(y, model.predict_proba(X))
    assert model.history_["risk"].iloc[-1, 0] == pytest.approx(expected, abs=0.04)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("calls", [3, 900])
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda: ([1, 2, 3], 1), ValueError, "shape"),
        (lambda: ([1, np.nan], 1), ValueError, "NaN"),
        (lambda: ([1, 2], "yes"), ValueError, "y is 'yes'"),
        (lambda: None, ValueError, r"must return \(x, y\)"),
        (interrupt, KeyboardInterrupt, None),
    ],
)
def test_a_fault_in_the_source_loses_nothing(fault, error, message, calls):
    draw, left = WORLD.source(1), iter(range(calls))
    model = OnlineMinMaxRanker(n_steps=1000)
    with pytest.raises(error, match=message):
        model.fit_stream(lambda g: fault() if next(left, None) is None else draw(g), VALIDATION)
    assert (model.n_steps_ > 0) == (calls == 900) == model.coef_.any()
    model.fit_stream(draw, n_steps=1000 - model.n_steps_)
    whole = OnlineMinMaxRanker(n_steps=1000).fit_stream(WORLD.source(1), VALIDATION)
    assert_array_equal(model.coef_, whole.coef_)


@pytest.mark.parametrize("as_published", [False, True])
def test_a_source_that_never_yields_a_class_is_given_up_on(as_published):
    with pytest.raises(ValueError, match=r"draw\(0\) gave no positive"):
        OnlineMinMaxRanker(as_published=as_published).fit_stream(lambda g: ([0, 1], 0), VALIDATION)


def test_validation_rows_are_checked():
    X, y, groups = VALIDATION
    with pytest.raises(ValueError, match="Group 2 has no validation pairs"):
        OnlineMinMaxRanker().fit_stream(WORLD.source(0), (X, y * (groups < 2), groups))
    with pytest.raises(ValueError, match="validation must be a tuple"):
        OnlineMinMaxRanker().fit_stream(WORLD.source(0))
    with pytest.raises(ValueError, match="training rows' groups"):
        OnlineMinMaxRanker().fit(X, y, groups, validation=(X, y, groups % 2))
    started = OnlineMinMaxRanker(n_steps=5).fit_stream(WORLD.source(0), VALIDATION)
    with pytest.raises(ValueError, match="validation differs"):
        started.fit_stream(WORLD.source(0), (X + 1, y, groups))


@pytest.mark.parametrize(("as_published", "patience"), [(False, 10_000), (True, 1000)])
def test_the_wait_for_a_class_spans_calls_and_ends_once_it_has_come(as_published, patience):
    one_group, left = (*VALIDATION[:2], np.zeros(270)), iter(range(10**6))
    model = OnlineMinMaxRanker(as_published=as_published, buffer_size=1, n_steps=400)
    with pytest.raises(ValueError, match=f"no negative point in {patience:,} draws"):
        for _ in range(3):
            model.fit_stream(lambda g: ([next(left), 1], 1), one_group)
    assert next(left) == patience
    labels = iter([0])
    model.fit_stream(lambda g: ([0, 1], next(labels, 1)), n_steps=patience + 10)


def test_a_read_only_pickle_goes_on(tmp_path):
    model = OnlineMinMaxRanker(n_steps=300).fit_stream(WORLD.source(1), VALIDATION)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r").fit_stream(WORLD.source(2))
    assert mapped.history_.equals(model.fit_stream(WORLD.source(2)).history_)
