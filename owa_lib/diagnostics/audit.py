"""Where a fitted model fails: by band of rarity, by group, and by class."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from .._folds import find_subjects
from .._groups import encode_groups, group_name
from .._scoring import Mean, Metric, measure
from .._validation import check_aligned, check_number, check_target
from ..rarity.density import density_scores
from ..rarity.weights import rarest
from ._steps import seen_as_numbers
from .intervals import count_evidence, gain_interval, score_interval


class Slice(NamedTuple):
    """Some rows, by position, under a name."""

    kind: str
    name: str
    rows: np.ndarray


def _bands(density: np.ndarray, edges: Sequence[float]) -> list[Slice]:
    """Cut the rows by rarity. Tied rows stay together, so a band may grow or vanish."""
    found, below, low = [], np.zeros(len(density), dtype=bool), 0.0
    for high in [*edges, 1]:
        upto = rarest(density, high)
        if len(rows := np.flatnonzero(upto & ~below)):
            name = f"{100 * low:.3g}% to {100 * high:.3g}%" if low else f"rarest {100 * high:.3g}%"
            name = f"commonest {100 - 100 * low:.3g}%" if high == 1 else name
            found.append(Slice("rarity", name, rows))
        below, low = upto, high
    return found


def _groups(sensitive_features: Any) -> list[Slice]:
    if sensitive_features is None:
        return []
    names, codes = encode_groups(sensitive_features)
    return [Slice("group", group_name(g), np.flatnonzero(codes == k)) for k, g in enumerate(names)]


def _classes(y: np.ndarray) -> list[Slice]:
    codes, labels = pd.factorize(y, sort=True)
    return [Slice("class", f"class {c}", np.flatnonzero(codes == k)) for k, c in enumerate(labels)]


def _class_metric(metric: Metric, model: Any, X: Any, y: np.ndarray) -> Metric:
    """Return a metric that exists on the rows of one class. There, accuracy is the recall."""
    if isinstance(metric, Mean):
        return metric
    recall = measure(model, X, y, "accuracy")
    recall.name = "recall"
    return recall


def _check_model(model: Any, name: str, y: np.ndarray) -> None:
    known = getattr(model, "classes_", None)
    if known is not None and len(y) and set(y.tolist()).isdisjoint(np.asarray(known).tolist()):
        raise ValueError(
            f"y has none of the {name}'s classes {np.asarray(known).tolist()}. Use its labels."
        )


def _warn_of_gaps(table: pd.DataFrame) -> None:
    gaps = table[table.filter(["score", "change"]).isna().any(axis=1)]
    if len(gaps):
        names = ", ".join(map(repr, gaps["slice"][:6]))
        more = f" and {len(gaps) - 6} more" if len(gaps) > 6 else ""
        warnings.warn(
            f"{gaps['metric'].iloc[0]} does not exist in {names}{more}, and is NaN there. Such "
            "rows lack a class, or the model never predicts it for them. Use wider slices.",
            stacklevel=3,
        )


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    baseline: Any = None,
    reference: Any = None,
    sensitive_features: Any = None,
    groups: Any = None,
    bands: Sequence[float] = (0.05, 0.1, 0.25, 0.5),
    classes: bool = True,
    confidence: float = 0.95,
    min_count: int = 30,
    **density: Any,
) -> pd.DataFrame:
    """Score a fitted model on all rows, on each band of rarity, and on each group.

    The score is accuracy, or 1 − squared error / variance of all y. For a ranker's AUC by group,
    see `audit_ranking`.

    Parameters
    ----------
    model : classifier, regressor or Pipeline
        Already fitted. Rarity is measured on what its last step sees.
    X, y : array-like
        Rows that the model was not trained on.
    reference : array-like, optional
        The training rows, which define what is rare; by default `X` itself.
    sensitive_features : array-like of shape (n,) or (n, k), optional
        Each row's group; several columns give their intersections.
    groups : array-like of shape (n,), optional
        Each row's subject, if one can have several rows. A subject, or a set of equal rows, counts
        once in the intervals: see `find_subjects`.
    bands : sequence of float, default=(0.05, 0.1, 0.25, 0.5)
        Where the bands end, as rising shares of the rows, rarest first.
    confidence : float, default=0.95
        Of each interval by itself: among many slices, expect a few to miss.
    min_count : int, default=30
        A slice with fewer subjects is marked as too small to judge.
    **density
        Options of `density_scores`.

    Returns
    -------
    DataFrame
        A row for each slice: slice, n, score, interval (low, high), too_small, and kind ("all",
        "rarity" or "group"). Regression intervals are too narrow if errors have very heavy tails.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from owa_lib import audit, datasets
    >>> X, y, _ = datasets.make_rare_clusters(4000, random_state=0)
    >>> model = LogisticRegression().fit(X[:2000], y[:2000])
    >>> report = audit(model, X[2000:], y[2000:], reference=X[:2000])
    >>> report[["slice", "n", "score"]].head(2).round(1)
           slice     n  score
    0   all rows  2000    0.8
    1  rarest 5%   100    0.5
    """
    check_number(confidence, "confidence", 0, 0.9999, above=True)
    check_number(min_count, "min_count", 1, integer=True)
    if np.ndim(bands) != 1 or not (np.diff([0, *bands, 1]) > 0).all():
        raise ValueError(f"bands must be rising shares between 0 and 1, got {bands!r}.")
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError("model must be a fitted scikit-learn classifier, regressor or pipeline.")
    check_aligned(X=X, y=y, sensitive_features=sensitive_features, groups=groups)
    y = check_target(y, labels=is_classifier(model))
    _check_model(model, "model", y)
    by_group, subjects = _groups(sensitive_features), find_subjects(X, groups, y=y)
    models = [model] if baseline is None else [model, baseline]
    metrics = [measure(each, X, y, scoring) for each in models]
    seen = seen_as_numbers(model, X, reference)
    by_rarity = _bands(density_scores(seen.rows, seen.reference, **density), bands)

    def describe(part: Slice, metric: Metric, old: Metric | None = None) -> dict[str, Any]:
        score = metric.score(part.rows)
        line = {
            "slice": part.name,
            "n": len(part.rows),
            "score": score,
            "interval": score_interval(metric, part.rows, subjects, confidence),
            "too_small": np.isnan(score) or count_evidence(metric, part.rows, subjects) < min_count,
            "kind": part.kind,
            "metric": metric.name,
        }
        if old is not None:
            line["change"] = score - old.score(part.rows)
            line["change_interval"] = gain_interval(metric, old, part.rows, subjects, confidence)
        return line

    slices = [Slice("all", "all rows", np.arange(len(y))), *by_rarity, *by_group]
    lines = [describe(part, *metrics) for part in slices]
    if classes and is_classifier(model):
        metrics = [_class_metric(*pair, X, y) for pair in zip(metrics, models, strict=True)]
        lines += [describe(part, *metrics) for part in _classes(y)]
    table = pd.DataFrame(lines)
    _warn_of_gaps(table)
    return table
