"""What the library needs to know of someone else's estimator or pipeline."""

from inspect import Parameter, signature
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_memory, has_fit_parameter


class Rows(NamedTuple):
    """Training rows, with their targets and any weights."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None


def last_step(model: Any) -> Any:
    """Return the estimator at the end of any nest of pipelines."""
    return last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def _is_sampler(step: Any) -> bool:
    """Tell a step of imbalanced-learn, which adds or drops rows in training and only then."""
    return hasattr(step, "fit_resample")


def has_sampler(model: Any) -> bool:
    """Tell whether any nest of pipelines changes its training rows."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    return _is_sampler(model) or any(map(has_sampler, steps))


def _fit_step(step: Any, rows: Rows) -> tuple[Any, Rows]:
    X, y, weights = rows
    if not _is_sampler(step):
        joint = hasattr(step, "fit_transform")
        return step, rows._replace(
            X=step.fit_transform(X, y) if joint else step.fit(X, y).transform(X)
        )
    X, y = step.fit_resample(X, y)
    if weights is None or np.ptp(weights) == 0:
        return step, Rows(X, y, None if weights is None else np.full(len(y), weights[0]))
    if not hasattr(step, "sample_indices_"):
        raise ValueError(
            f"{type(step).__name__} makes new rows, which have no sample_weight. Leave out "
            "sample_weight, or use a sampler that picks rows, such as RandomOverSampler."
        )
    return step, Rows(X, y, weights[step.sample_indices_])


def fit_front(model: Any, rows: Rows) -> Rows:
    """Fit all but the last step, in place and unweighted, and return what that step will see."""
    if not isinstance(model, Pipeline):
        return rows
    fit_step = check_memory(model.memory).cache(_fit_step)
    model.steps = list(model.steps)
    for k, (name, step) in enumerate(model.steps[:-1]):
        if step not in (None, "passthrough"):
            fitted, rows = fit_step(step, rows)
            model.steps[k] = name, fitted
    return fit_front(model[-1], rows)


def front_steps(model: Any) -> list[Any]:
    """List the transformers that new rows pass through before the last step."""
    if not isinstance(model, Pipeline):
        return []
    steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    return [step for step in steps if not _is_sampler(step)] + front_steps(model[-1])


def transform(steps: list[Any], X: Any) -> Any:
    """Pass `X` through fitted transformers."""
    for step in steps:
        X = step.transform(X)
    return X


class WeightedPipeline(Pipeline):
    """A pipeline that takes `sample_weight`, so that a wrapper around it will hand weights on."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the last step under the weights, and the steps before it without them."""
        fit_last(self, fit_front(self, Rows(X, y, sample_weight)))
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the weights, as a plain estimator would."""
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=True)
        return request


def _inner_models(model: Any) -> dict[str, Any]:
    """Find the predictors that a wrapper holds directly, under their names in `set_params`."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    return {
        name: value
        for name, value in params.items()
        if "__" not in name and hasattr(value, "fit") and hasattr(value, "predict")
    }


def reads_raw_tables(model: Any) -> bool:
    """Tell whether a model may take gaps or text: it says so, or holds a model that may."""
    if isinstance(model, Pipeline) or not hasattr(model, "__sklearn_tags__"):
        return True
    inputs = get_tags(model).input_tags
    declared = inputs.allow_nan or inputs.categorical or inputs.string
    held = [value for value in model.get_params().values() if hasattr(value, "fit")]
    return declared or any(map(reads_raw_tables, held))


def _check_learner(model: Any) -> None:
    if isinstance(model, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator never learns, so sample_weight would change nothing. Pass the "
            "estimator inside it."
        )
    parameters = signature(model.fit).parameters.values() if hasattr(model, "fit") else ()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise ValueError(
            f"estimator {type(model).__name__} takes no sample_weight in fit, so rare rows cannot "
            "be given more weight. Choose an estimator that does."
        )


def _requesting_weights(consumer: Any) -> Any:
    """Let a model or a scorer ask for weights, in case its wrapper can only route them."""
    with config_context(enable_metadata_routing=True):
        for method in ("fit", "score"):
            request = getattr(consumer, f"set_{method}_request", None)
            if request and {"sample_weight", "kwargs"} & set(signature(request).parameters):
                request(sample_weight=True)
    return consumer


def _taking_weights(inner: Any, wrapper: Any) -> Any:
    """Return a wrapper's inner model in a form to which that wrapper will hand weights."""
    if isinstance(inner, Pipeline):
        if any(_is_sampler(step) for _, step in inner.steps):
            raise ValueError(
                f"sample_weight cannot pass a sampler inside {type(wrapper).__name__}. Make "
                f"{type(wrapper).__name__} the last step of the pipeline instead."
            )
        return WeightedPipeline(**inner.get_params(deep=False))
    if has_fit_parameter(wrapper, "sample_weight") and not has_fit_parameter(
        inner, "sample_weight"
    ):
        # Such a wrapper looks for the argument by name, and may go on without it.
        return WeightedPipeline([("model", inner)])
    return _requesting_weights(inner)


def _open_to_weights(model: Any) -> None:
    """Follow the weights down to each model that learns, and clear their way or refuse."""
    learner = last_step(model)
    _check_learner(learner)
    bagged = isinstance(learner, BaggingClassifier | BaggingRegressor)
    for name, inner in _inner_models(learner).items():
        if bagged and not isinstance(last_step(inner), FrozenEstimator):
            continue  # bagging draws its rows by weight, and so serves any model
        _open_to_weights(inner)
        learner.set_params(**{name: _taking_weights(inner, learner)})
        if getattr(learner, "scoring", None) in get_scorer_names():
            learner.set_params(scoring=_requesting_weights(get_scorer(learner.scoring)))


def weighable_clone(model: Any) -> Any:
    """Clone a model so that `fit_last` brings weights to whatever learns in it, or refuse it."""
    _check_learner(last_step(model))
    model = clone(model)
    _open_to_weights(model)
    return model


def fit_last(model: Any, rows: Rows) -> Any:
    """Fit the last step of a `weighable_clone`, alike with metadata routing on or off."""
    learner = last_step(model)
    try:
        with config_context(enable_metadata_routing=False):
            learner.fit(rows.X, rows.y, sample_weight=rows.weights)
    except ValueError as error:
        # Some wrappers, such as OneVsRestClassifier, say at once that they only route weights.
        if "enable_metadata_routing" not in str(error):
            raise
        with config_context(enable_metadata_routing=True):
            learner.fit(rows.X, rows.y, sample_weight=rows.weights)
    return learner


def reseeded(model: Any, rng: np.random.Generator) -> Any:
    """Clone a model, with a new seed wherever it has one."""
    seeds = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return clone(model).set_params(**{name: int(rng.integers(2**31 - 1)) for name in seeds})
