import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from owa_lib import (
    Identity,
    OWAClassifier,
    OWARegressor,
    PiecewiseLinear,
    datasets,
    rarity_weights,
)

X, y, minority = datasets.make_rare_clusters(400, random_state=0)
PHI = PiecewiseLinear(5, 0.1)


def test_example_one_gains_on_the_minority_at_a_small_cost():
    scores = []
    for seed in range(100):
        train = datasets.make_rare_clusters(random_state=2 * seed)[:2]
        X_new, y_new, rare = datasets.make_rare_clusters(random_state=2 * seed + 1)
        for phi in (Identity(), PiecewiseLinear(5, 0.2)):
            right = OWAClassifier(phi=phi, standardize=False).fit(*train).predict(X_new) == y_new
            scores.append([right[rare].mean(), right.mean()])
    plain, weighted = np.reshape(scores, (100, 2, 2)).mean(axis=0)
    assert plain[0] == pytest.approx(0.52, abs=0.03)
    assert weighted[0] >= 0.66 and plain[1] - weighted[1] < 0.04


def test_the_defaults_are_scaled_linear_models_under_rarity_weights():
    wine, kind = load_wine(return_X_y=True)
    Z, exact = StandardScaler().fit_transform(wine), LogisticRegression(tol=1e-10, max_iter=9999)
    exact.fit(Z, kind, sample_weight=rarity_weights(wine, PHI))
    fitted = OWAClassifier().fit(wine, kind)
    assert_allclose(fitted.predict_proba(wine), exact.predict_proba(Z), atol=1e-5)

    table, target = load_diabetes(return_X_y=True, scaled=False)
    Z = StandardScaler().fit_transform(table)
    exact = Ridge().fit(Z, target, sample_weight=rarity_weights(table, PHI))
    assert_allclose(OWARegressor().fit(table, target).predict(table), exact.predict(Z))


def test_a_given_estimator_gets_x_untouched_and_weights_multiplied():
    given = np.random.default_rng(0).uniform(size=len(y))
    model = OWAClassifier(LinearSVC()).fit(X, y, sample_weight=given)
    assert_allclose(model.weights_, given * rarity_weights(X, PHI))
    expected = LinearSVC().fit(X, y, sample_weight=model.weights_)
    assert_allclose(model.decision_function(X), expected.decision_function(X))
    assert not hasattr(model, "predict_proba")
    assert not hasattr(OWAClassifier(HistGradientBoostingClassifier()), "predict_log_proba")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_a_pipeline_on_a_raw_frame_is_weighted_by_what_its_last_step_sees(
    routing, nested, tmp_path
):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "town": np.where(X[:, 0] > 2, "p", "q")})
    frame.loc[::9, "a"] = np.nan
    front = make_column_transformer((SimpleImputer(), ["a", "b"]), (OneHotEncoder(), ["town"]))
    last = make_pipeline("passthrough", LogisticRegression()) if nested else LogisticRegression()
    with config_context(enable_metadata_routing=routing):
        model = OWAClassifier(make_pipeline(front, last, memory=str(tmp_path))).fit(frame, y)
    Z = clone(front).fit_transform(frame)
    expected = LogisticRegression().fit(Z, y, sample_weight=rarity_weights(Z, PHI))
    assert_allclose(model.predict_proba(frame), expected.predict_proba(Z))
    assert not hasattr(front, "transformers_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OWAClassifier(KNeighborsClassifier()), "takes no sample_weight"),
        (OWAClassifier(make_pipeline(StandardScaler(), KNeighborsClassifier())), "sample_weight"),
        (OWAClassifier(Ridge()), "OWARegressor"),
        (OWAClassifier(phi=lambda t: 1 - t), "phi"),
        (OWAClassifier(phi=PiecewiseLinear(50, 0.02), ordering=lambda X, y: ~y), r"\[False\] with"),
    ],
)
def test_a_model_that_cannot_work_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, minority)
