"""What the last step of a fitted model sees."""

from typing import Any, NamedTuple

from .._encoding import encode
from .._models import front_steps, last_step, transform
from .._validation import Matrix, column_names
from ..rarity.estimators import OWAClassifier, OWARegressor


def preprocessing(model: Any) -> list[Any]:
    """List the transformers before a fitted model's last step, looking inside searches too."""
    last = last_step(model)
    inner = getattr(last, "best_estimator_", None)
    if isinstance(last, OWAClassifier | OWARegressor) and last.estimator is not None:
        inner = getattr(last, "estimator_", None)
    return front_steps(model) + ([] if inner is None else preprocessing(inner))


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
    steps = preprocessing(model)
    output = transform(steps, X)
    if reference is None:
        (rows, _, names), base = encode(output), None
    else:
        base, rows, names = encode(transform(steps, reference), output)
    names = names or _column_names(steps, X, output)
    return Seen(rows, base, names or [f"x{j}" for j in range(rows.shape[1])])
