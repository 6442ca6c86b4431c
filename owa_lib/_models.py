"""What the library needs to know of someone else's estimator or pipeline."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline


def last_step(model: Any) -> Any:
    """Return the estimator at the end of any nest of pipelines."""
    return last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def fit_front(model: Any, X: Any, y: np.ndarray) -> Any:
    """Fit all but the last step, in place and unweighted, and return what that step will see."""
    if not isinstance(model, Pipeline):
        return X
    if len(model) > 1:
        front = model[:-1]
        X = front.fit_transform(X, y)
        model.steps[:-1] = front.steps  # a pipeline with a cache fits clones
    return fit_front(model[-1], X, y)


def front_steps(model: Any) -> list[Any]:
    """List the transformers that come before the last step."""
    if not isinstance(model, Pipeline):
        return []
    steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    return steps + front_steps(model[-1])


def transform(steps: list[Any], X: Any) -> Any:
    """Pass `X` through fitted transformers."""
    for step in steps:
        X = step.transform(X)
    return X


def check_takes_weights(model: Any) -> None:
    """Refuse a model whose last step cannot be given `sample_weight`."""
    last = last_step(model)
    parameters = signature(last.fit).parameters.values() if hasattr(last, "fit") else ()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise ValueError(
            f"estimator {type(last).__name__} takes no sample_weight in fit, so rare rows cannot "
            "be given more weight. Choose an estimator that does."
        )


def row_scores(predicted: np.ndarray, y: np.ndarray, variance: float | None) -> np.ndarray:
    """Score each row: right or wrong, or 1 − squared error / `variance` where one is given."""
    if variance is None:
        return (predicted == y).astype(float)
    return 1 - (predicted - y) ** 2 / variance


def target_variance(y: np.ndarray, classifier: bool) -> float | None:
    """Return the `variance` for `row_scores`: that of all y, so that slices can be compared."""
    if classifier:
        return None
    if y.min() == y.max():
        raise ValueError("y is constant, so no regression can be scored on it.")
    return float(y.var())
