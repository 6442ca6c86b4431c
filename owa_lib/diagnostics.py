"""Where a fitted model fails: by band of rarity, and by group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import is_classifier, is_regressor

from ._models import front_steps, last_step, row_scores, target_variance, transform
from ._scaling import medians, shift
from ._validation import check_aligned, check_matrix, check_number, check_target
from .minmax.groups import encode_groups, group_name
from .rarity.density import density_scale, density_scores
from .rarity.estimators import OWAClassifier, OWARegressor
from .rarity.weights import rarest


def _preprocessing(model: Any) -> list[Any]:
    """List the transformers before a fitted model's last step, looking inside searches too."""
    last = last_step(model)
    inner = getattr(last, "best_estimator_", None)
    if isinstance(last, OWAClassifier | OWARegressor) and last.estimator is not None:
        inner = getattr(last, "estimator_", None)
    return front_steps(model) + ([] if inner is None else _preprocessing(inner))


def _seen(model: Any, X: Any) -> Any:
    return None if X is None else transform(_preprocessing(model), X)


def _wilson(score: float, n: int, z: float) -> tuple[float, float]:
    """Bound a share of right answers (Wilson's interval)."""
    middle, reach = (
        score + z**2 / (2 * n),
        z * np.sqrt(score * (1 - score) / n + (z / (2 * n)) ** 2),
    )
    low, high = (middle + np.array([-reach, reach])) / (1 + z**2 / n)
    return float(np.clip(low, 0, score)), float(np.clip(high, score, 1))


def _bonett(errors: np.ndarray, rows: np.ndarray, spread: np.ndarray, z: float) -> tuple:
    """Bound 1 − mean(errors[rows]), given each row's share of the variance that scales them.

    Squared errors are too skewed for a symmetric interval, so this works on their logarithm, with
    Bonett's small-sample corrections. The variance of y is an estimate too, and adds its noise.
    """
    n, mean = rows.sum(), errors[rows].mean()
    if n <= z + 1 or mean == 0:
        return -np.inf, 1.0
    influence = np.where(rows, errors / mean - 1, 0) / n - (spread - 1) / len(spread)
    inflation = n / (n - z)
    reach = z * inflation * np.sqrt(influence @ influence + 3 / n**2)
    return float(1 - mean * inflation * np.exp(reach)), float(1 - mean * inflation * np.exp(-reach))


def _bands(density: np.ndarray, edges: Sequence[float]) -> list[tuple[str, str, np.ndarray]]:
    """Cut the rows by rarity. Tied rows stay together, so a band may grow or vanish."""
    found, below, low = [], np.zeros(len(density), dtype=bool), 0.0
    for high in [*edges, 1]:
        upto = rarest(density, high)
        if (rows := upto & ~below).any():
            name = f"{100 * low:.3g}% to {100 * high:.3g}%" if low else f"rarest {100 * high:.3g}%"
            found.append(
                ("rarity", f"commonest {100 - 100 * low:.3g}%" if high == 1 else name, rows)
            )
        below, low = upto, high
    return found


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    reference: Any = None,
    sensitive_features: Any = None,
    bands: Sequence[float] = (0.05, 0.1, 0.25, 0.5),
    confidence: float = 0.95,
    min_count: int = 30,
    **density: Any,
) -> pd.DataFrame:
    """Score a fitted model on all rows, on each band of rarity, and on each group.

    The score is accuracy, or 1 − squared error / variance of all y. For a ranker's AUC by group,
    see `group_auc`.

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
    bands : sequence of float, default=(0.05, 0.1, 0.25, 0.5)
        Where the bands end, as rising shares of the rows, rarest first.
    confidence : float, default=0.95
        Of each interval by itself: among many slices, expect a few to miss.
    min_count : int, default=30
        A slice with fewer rows is marked as too small to judge.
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
    check_aligned(X=X, y=y, sensitive_features=sensitive_features)
    y = check_target(y, labels=is_classifier(model))
    known = getattr(model, "classes_", None)
    if known is not None and len(y) and set(y.tolist()).isdisjoint(known.tolist()):
        raise ValueError(f"y has none of the model's classes {known.tolist()}. Use its labels.")
    groups, codes = ([], 0) if sensitive_features is None else encode_groups(sensitive_features)
    rarity = density_scores(_seen(model, X), _seen(model, reference), **density)
    variance = target_variance(y, is_classifier(model))
    scores = row_scores(np.ravel(model.predict(X)), y, variance)
    spread = (y - y.mean()) ** 2 / variance if variance else scores
    z = ndtri((1 + confidence) / 2)

    def describe(kind: str, name: str, rows: Any) -> tuple:
        n, score = int(rows.sum()), scores[rows].mean()
        interval = _bonett(1 - scores, rows, spread, z) if variance else _wilson(score, n, z)
        return name, n, score, interval, n < min_count, kind

    table = [describe("all", "all rows", np.ones(len(y), dtype=bool))]
    table += [describe(*band) for band in _bands(rarity, bands)]
    table += [describe("group", group_name(g), codes == k) for k, g in enumerate(groups)]
    return pd.DataFrame(table, columns=["slice", "n", "score", "interval", "too_small", "kind"])


def rare_features(
    X: Any, *, model: Any = None, reference: Any = None, rare: float = 0.1, **density: Any
) -> pd.DataFrame:
    """Find which features set the rarest rows apart.

    Rare rows lie farther from the centre of the data than the rest. That excess of squared
    distance is a sum over the features, and each feature's share of it is reported.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows.
    model : fitted estimator or Pipeline, optional
        If given, the features are those that its last step sees.
    reference, **density
        As in `audit`.
    rare : float, default=0.1
        The share of the rows that are rare.

    Returns
    -------
    DataFrame
        A row for each feature, largest share first: feature, share, and its mean and standard
        deviation among the rare rows and the others.

    Examples
    --------
    >>> import numpy as np
    >>> from owa_lib import rare_features
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> X[:50, 2] += 20
    >>> rare_features(X, rare=0.05)["feature"][0]
    'x2'
    """
    check_number(rare, "rare", 0, 1, above=True)
    seen, reference = _seen(model, X), _seen(model, reference)
    chosen, matrix = rarest(density_scores(seen, reference, **density), rare), check_matrix(seen)
    if chosen.all():
        raise ValueError("No row is rarer than another at this share. Lower rare, or add features.")
    base = matrix if reference is None else check_matrix(reference)
    Z = density_scale(base, density.get("standardize", True))(matrix)
    sides = np.array([chosen / chosen.sum(), ~chosen / (~chosen).sum()])
    excess = np.maximum([1, -1] @ (sides @ (Z * Z)), 0)
    centre = medians(matrix)
    centred = shift(matrix, centre)
    means = sides @ centred
    deviations = np.sqrt(np.maximum(sides @ (centred * centred) - means**2, 0))
    table = pd.DataFrame(
        {
            "feature": _feature_names(model, X, seen, matrix.shape[1]),
            "share": excess / (excess.sum() or 1),
            "rare_mean": means[0] + centre,
            "other_mean": means[1] + centre,
            "rare_std": deviations[0],
            "other_std": deviations[1],
        }
    )
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _feature_names(model: Any, X: Any, seen: Any, d: int) -> list:
    names = getattr(X, "columns", None)
    try:
        for step in _preprocessing(model):
            names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):  # a step that does not name its output
        names = getattr(seen, "columns", None)
    return [f"x{j}" for j in range(d)] if names is None else list(names)
