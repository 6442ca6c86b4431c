"""What the last step of a fitted model sees."""

from typing import Any, NamedTuple

from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier

from .._encoding import encode
from .._models import front_steps, last_step, transform
from .._validation import Matrix, column_names
from ..rarity.estimators import OWAClassifier, OWARegressor


def _inside(wrapper: Any) -> Any:
    """Return the fitted model to which a wrapper hands its rows as they are, if there is one."""
    if isinstance(wrapper, FrozenEstimator):
        return wrapper.estimator
    if isinstance(wrapper, OWAClassifier | OWARegressor):
        return None if wrapper.estimator is None else getattr(wrapper, "estimator_", None)
    if isinstance(wrapper, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return getattr(wrapper, "estimator_", wrapper.estimator)
    if isinstance(wrapper, CalibratedClassifierCV):  # its members differ only in their folds
        return wrapper.calibrated_classifiers_[0].estimator
    if isinstance(wrapper, OneVsRestClassifier):
        return wrapper.estimators_[0]
    return getattr(wrapper, "best_estimator_", getattr(wrapper, "regressor_", None))


def preprocessing(model: Any, documents: bool = False) -> list[Any]:
    """List the transformers before a fitted model's last step, looking inside wrappers too.

    The members of a vote or a stack each see their own features, so the raw columns serve for all.
    But `documents` have no columns, and then the first member's features are taken.
    """
    last, steps = last_step(model), front_steps(model)
    inner, documents = _inside(last), documents and not steps
    if inner is None and documents and hasattr(last, "named_estimators_"):
        inner = last.estimators_[0]
    return steps + ([] if inner is None else preprocessing(inner, documents))


class Seen(NamedTuple):
    """Rows and any reference, in the same columns of numbers."""

    rows: Matrix
    reference: Matrix | None
    names: list


def _column_names(steps: list[Any], X: Any, output: Any) -> list | None:
    """Name the columns that the `steps` make of `X`."""
    names = column_names(X)
    try:
        for step in steps:
            names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):  # a step that does not name its output
        return column_names(output)
    return None if names is None else list(names)


def seen_as_numbers(model: Any, X: Any, reference: Any) -> Seen:
    """Return both tables as a fitted model's last step sees them, with any text or gaps encoded."""
    flat = isinstance(X[0], str) if isinstance(X, list) and X else len(getattr(X, "shape", ())) == 1
    steps = preprocessing(model, documents=flat)
    output = transform(steps, X)
    if reference is None:
        (rows, _, names), base = encode(output), None
    else:
        base, rows, names = encode(transform(steps, reference), output)
    names = names or _column_names(steps, X, output)
    return Seen(rows, base, names or [f"x{j}" for j in range(rows.shape[1])])
