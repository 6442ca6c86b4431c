"""A model's score on any subset of some rows, and each row's part in it.

Every metric is brought to one form: a value for each row, whose mean is the score and whose spread
is the score's noise. Intervals and tests then need to know of means alone. Larger is better.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags

from ._compare import placements
from ._tables import take_rows

METHODS = ("predict", "predict_proba", "decision_function")
BLOCKS = 40  # of subjects, which the jackknife leaves out in turn

Outputs = dict[str, np.ndarray]  # what each of a model's methods gave


@dataclass(frozen=True)
class Answers:
    """Some rows, their targets, and what a model said of them."""

    X: Any
    y: np.ndarray
    outputs: Outputs
    classes: np.ndarray | None  # None in regression

    def take(self, rows: np.ndarray) -> "Answers":
        """Select rows by position."""
        outputs = {method: output[rows] for method, output in self.outputs.items()}
        return replace(self, X=take_rows(self.X, rows), y=self.y[rows], outputs=outputs)


class Metric:
    """One model's score. `rows` holds positions, and `units` has an integer code for each of them.

    A score that does not exist, such as the recall of rows with no positive, is NaN.
    """

    name: str

    def score(self, rows: np.ndarray) -> float:
        """Score the rows."""
        raise NotImplementedError

    def units(self, subjects: np.ndarray) -> np.ndarray:
        """Number the sets of rows that are one piece of evidence each, given the subjects."""
        return subjects

    def shares(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return a value for each row: their mean is the score, and their spread its noise."""
        raise NotImplementedError

    def gains(self, baseline: Any, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return the like for the change from `baseline`, the same metric of another model."""
        return self.shares(rows, units) - baseline.shares(rows, units)


@dataclass
class Mean(Metric):
    """The mean of a value for each row, such as accuracy."""

    name: str
    values: np.ndarray
    spread: np.ndarray | None = None

    def score(self, rows: np.ndarray) -> float:
        """Average the rows' values."""
        return float(self.values[rows].mean()) if len(rows) else np.nan

    def shares(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return the rows' values."""
        return self.values[rows]


@dataclass
class Ratio(Metric):
    """One sum over another, such as recall: the positives found, over the positives."""

    name: str
    top: np.ndarray
    bottom: np.ndarray

    def _scale(self, rows: np.ndarray) -> float:
        return len(rows) / total if (total := self.bottom[rows].sum()) else np.nan

    def _excess(self, rows: np.ndarray, level: float) -> np.ndarray:
        return self.top[rows] - level * self.bottom[rows]

    def score(self, rows: np.ndarray) -> float:
        """Divide the sums."""
        total = self.bottom[rows].sum()
        return float(self.top[rows].sum() / total) if total else np.nan

    def shares(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Linearise the ratio about its value."""
        score = self.score(rows)
        return score + self._excess(rows, score) * self._scale(rows)

    def gains(self, baseline: Any, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Split the change exactly, so that a row on which the models agree gains 0."""
        level = baseline.score(rows)
        return (self._excess(rows, level) - baseline._excess(rows, level)) * self._scale(rows)


@dataclass
class Auc(Metric):
    """The share of the pairs, of one positive and one negative, that are in the right order."""

    name: str
    scores: np.ndarray
    positive: np.ndarray

    def placed(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the rows' `placements`, or None if they lack a class."""
        scores, positive = self.scores[rows], self.positive[rows]
        both = positive.any() and not positive.all()
        return placements(scores[positive], scores[~positive]) if both else None

    def score(self, rows: np.ndarray) -> float:
        """Return the AUC among the rows."""
        placed = self.placed(rows)
        return np.nan if placed is None else float(placed[0].mean())

    def shares(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Spread the AUC over the rows, as DeLong does."""
        placed, positive = self.placed(rows), self.positive[rows]
        shares = np.full(len(rows), np.nan)
        for side, members in zip(placed or (), (positive, ~positive), strict=False):
            shares[members] = side.mean() + (side - side.mean()) * len(rows) / len(side)
        return shares


class _Replay(BaseEstimator):
    """Stands in for a model before a scorer, and repeats what that model said."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        if answers.classes is not None:
            self.classes_ = answers.classes
        for method in answers.outputs:
            setattr(self, method, self._repeater(method))

    def _repeater(self, method: str) -> Callable:
        def repeat(X: Any) -> np.ndarray:
            if X is not self.answers.X:
                raise ValueError("scoring must ask the model about the very X that it is given.")
            return self.answers.outputs[method]

        repeat.__name__ = method  # by which scikit-learn tells the methods apart
        return repeat

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.answers.classes is None else "classifier"
        return tags


@dataclass
class Scorer(Metric):
    """Any scikit-learn scorer. Nothing is known of its form, so a jackknife finds the shares."""

    name: str
    scorer: Callable
    answers: Answers

    def call(self, rows: np.ndarray) -> float:
        """Score the rows, and let any error through."""
        answers = self.answers.take(rows)
        with warnings.catch_warnings(action="ignore"):  # of classes that these rows lack
            return float(self.scorer(_Replay(answers), answers.X, answers.y))

    def score(self, rows: np.ndarray) -> float:
        """Score the rows. Many scorers refuse rows that lack a class."""
        try:
            return self.call(rows)
        except ValueError:
            return np.nan

    def units(self, subjects: np.ndarray) -> np.ndarray:
        """Deal the subjects into blocks, since each unit costs a call of the scorer."""
        return np.random.default_rng(0).permutation(subjects.max() + 1)[subjects] % BLOCKS

    def shares(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Give each row its unit's pseudo-value. For a mean, that is the unit's own mean."""
        whole, shares = self.score(rows), np.empty(len(rows))
        for unit in np.unique(units):
            inside = units == unit
            without = self.score(rows[~inside])
            shares[inside] = (whole - without) * (~inside).sum() / inside.sum()
        return whole + shares - shares.mean()


def _positive_class(answers: Answers, name: str) -> Any:
    """Return the label 1, as scikit-learn does, or failing that the later of the two."""
    classes = [] if answers.classes is None else answers.classes.tolist()
    if len(classes) != 2:
        other = "roc_auc_ovr" if name == "roc_auc" else f"{name}_macro"
        raise ValueError(f"scoring={name!r} needs two classes. For more, use {other!r}.")
    return 1 if 1 in classes else classes[1]


def _default(answers: Answers) -> Metric:
    y, predicted = answers.y, answers.outputs["predict"]
    if answers.classes is not None:
        return Mean("accuracy", (predicted == y).astype(float))
    if y.min() == y.max():
        raise ValueError("y is constant, so no regression can be scored on it.")
    # The variance is that of all rows, so that slices can be compared.
    return Mean(
        "1 − squared error / variance",
        1 - (predicted - y) ** 2 / y.var(),
        (y - y.mean()) ** 2 / y.var(),
    )


def _counts(name: str, of_true: float, of_predicted: float) -> Callable[[Answers], Metric]:
    """Build the true positives, over a mix of the real positives and the predicted ones."""

    def build(answers: Answers) -> Metric:
        label = _positive_class(answers, name)
        true, predicted = answers.y == label, answers.outputs["predict"] == label
        bottom = of_true * true + of_predicted * predicted
        return Ratio(name if label == 1 else f"{name} of {label}", 1.0 * (true & predicted), bottom)

    return build


def _errors(name: str, power: int) -> Callable[[Answers], Metric]:
    return lambda answers: Mean(name, -(np.abs(answers.outputs["predict"] - answers.y) ** power))


def _log_loss(answers: Answers) -> Metric:
    chances = answers.outputs["predict_proba"]
    chance = np.sum(chances * (answers.y[:, None] == answers.classes), axis=1)
    return Mean("neg_log_loss", np.log(np.maximum(chance, np.finfo(chances.dtype).eps)))


def _roc_auc(answers: Answers) -> Metric:
    _positive_class(answers, "roc_auc")
    (scores,) = answers.outputs.values()
    positive = answers.y == np.asarray(answers.classes)[1]
    return Auc("roc_auc", scores if scores.ndim == 1 else scores[:, 1], positive)


class Form(NamedTuple):
    """A metric that has a closed form."""

    build: Callable[[Answers], Metric]
    methods: tuple[str, ...] = ("predict",)  # it reads the first of these that the model has
    classifier: bool | None = True  # None if it serves regressors too


FORMS = {
    None: Form(_default, classifier=None),
    "accuracy": Form(_default),
    "recall": Form(_counts("recall", 1, 0)),
    "precision": Form(_counts("precision", 0, 1)),
    "f1": Form(_counts("f1", 0.5, 0.5)),
    "neg_log_loss": Form(_log_loss, ("predict_proba",)),
    "roc_auc": Form(_roc_auc, ("decision_function", "predict_proba")),
    "neg_mean_absolute_error": Form(_errors("neg_mean_absolute_error", 1), classifier=False),
    "neg_mean_squared_error": Form(_errors("neg_mean_squared_error", 2), classifier=False),
}


def _form(scoring: Any, classifier: bool) -> Form | None:
    form = None if callable(scoring) else FORMS.get(scoring)
    return form if form and form.classifier in (None, classifier) else None


def methods_needed(scoring: Any, model: Any) -> list[str]:
    """Check the argument `scoring`, and list the model's methods that it may call."""
    named = isinstance(scoring, str) and scoring in get_scorer_names()
    if not (scoring is None or named or callable(scoring)):
        raise ValueError(
            f"scoring must be one scorer, or one of sklearn.metrics.get_scorer_names(), got "
            f"{scoring!r}."
        )
    if getattr(scoring, "__module__", "").startswith("sklearn.metrics.") and not hasattr(
        scoring, "set_score_request"
    ):
        raise ValueError("scoring is a metric, and not a scorer. Wrap it in make_scorer.")
    form = _form(scoring, is_classifier(model))
    offered = [method for method in (form.methods if form else METHODS) if hasattr(model, method)]
    if not offered:
        raise ValueError(f"scoring={scoring!r} needs a method that the model lacks.")
    return offered[:1] if form else offered


def ask(model: Any, X: Any, methods: list[str]) -> Outputs:
    """Call each of the model's methods on the rows."""
    outputs = {method: np.asarray(getattr(model, method)(X)) for method in methods}
    return {method: out.ravel() if out.size == len(out) else out for method, out in outputs.items()}


def _scorer_name(scoring: Any) -> str:
    if isinstance(scoring, str):
        return scoring
    function = getattr(scoring, "_score_func", scoring)
    sign = "neg_" if getattr(scoring, "_sign", 1) < 0 else ""
    return sign + getattr(function, "__name__", "score").replace("<lambda>", "score")


def build_metric(scoring: Any, answers: Answers) -> Metric:
    """Return the metric that `scoring` names, of answers from its `methods_needed`."""
    if form := _form(scoring, answers.classes is not None):
        return form.build(answers)
    metric = Scorer(_scorer_name(scoring), get_scorer(scoring), answers)
    try:
        metric.call(np.arange(len(answers.y)))
    except (AttributeError, ValueError) as error:
        raise ValueError(f"scoring={scoring!r} cannot score this model: {error}") from error
    return metric


def measure(model: Any, X: Any, y: np.ndarray, scoring: Any) -> Metric:
    """Ask a fitted model about the rows, once, and return its metric on them."""
    classes = np.asarray(model.classes_) if is_classifier(model) else None
    outputs = ask(model, X, methods_needed(scoring, model))
    return build_metric(scoring, Answers(X, y, outputs, classes))
