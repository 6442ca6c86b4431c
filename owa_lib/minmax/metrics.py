"""How well scores rank: the pairwise hinge risk, and AUC by group."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.metrics import make_scorer

from .._validation import check_aligned, check_classes, check_target, check_vector
from .groups import by_cell, check_pairs, encode_groups, name_cells
from .pairs import Hinge, Pairs


def positives(y: Any, pos_label: Any = None) -> np.ndarray:
    """Mark the rows of the positive class, which is by default the larger of the two labels."""
    classes, codes = check_classes(check_target(y, labels=True))
    if len(classes) > 2:
        raise ValueError(f"y has {len(classes)} classes, and ranking needs two. Merge some.")
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(f"pos_label={pos_label!r} is not among the labels {classes.tolist()}.")
    return codes == (1 if pos_label is None else classes.tolist().index(pos_label))


def pairwise_hinge(
    y: Any, scores: Any, *, as_published: bool = False, pos_label: Any = None
) -> tuple[float, np.ndarray]:
    """Compute the mean of max(0, 1 − (s₊ − s₋)) over (+, −) pairs, and its gradient, by sorting.

    Parameters
    ----------
    y : array-like of shape (n,)
        Two classes.
    scores : array-like of shape (n,)
        Higher for the positive class.
    as_published : bool, default=False
        Use the loss as the slides print it: the mean over all n² ordered pairs, of which any that
        is not (+, −) costs 1.
    pos_label : label, optional
        The positive class; by default the larger label.

    Returns
    -------
    risk : float
        By default, at least 1 − AUC.
    gradient : ndarray of shape (n,)
        In the scores; ``X.T @ gradient`` is that in a linear model's coefficients. A pair whose
        margin is exactly 1 adds nothing.

    Examples
    --------
    >>> from owa_lib import pairwise_hinge
    >>> pairwise_hinge([1, 0, 0], [2.0, 1.5, 0.0])
    (0.25, array([-0.5,  0.5,  0. ]))
    """
    check_aligned(y=y, scores=scores)
    scores, positive = check_vector(scores, "scores"), positives(y, pos_label)
    hinge = Hinge(Pairs(positive, np.zeros(len(scores), dtype=int), 1, False), scores)
    q = positive.mean() * (1 - positive.mean()) if as_published else 1.0
    return float(1 - q + q * hinge.risks().item()), hinge.gradient(np.full((1, 1), q))


def _cell_aucs(y: Any, scores: Any, groups: Any, pairs: str, pos_label: Any) -> Any:
    if groups is None:
        raise ValueError(
            "No sensitive_features arrived. In a search or a cross-validation they reach the "
            "scorer only by metadata routing: call sklearn.set_config(enable_metadata_routing=True)"
            ", and pass sensitive_features to fit."
        )
    check_aligned(y=y, scores=scores, sensitive_features=groups)
    scores, positive = check_vector(scores, "scores"), positives(y, pos_label)
    labels, codes = encode_groups(groups)
    check_pairs(pairs, len(labels))
    aucs = Pairs(positive, codes, len(labels), pairs == "within").auc(scores)
    if np.isnan(aucs).any():
        cells = name_cells(np.isnan(aucs), labels)
        warnings.warn(f"These cells have no pairs, so their AUC is NaN: {cells}.", stacklevel=3)
    return by_cell(aucs, labels)


def group_auc(
    y: Any, scores: Any, sensitive_features: Any, *, pos_label: Any = None
) -> pd.DataFrame:
    """Tabulate the chance that a positive of one group outranks a negative of another.

    Parameters
    ----------
    y : array-like of shape (n,)
        Two classes.
    scores : array-like of shape (n,)
        Higher for the positive class. A tie counts a half.
    sensitive_features : array-like of shape (n,) or (n, k)
        Each row's group. Several columns give their intersections. At most 500 groups.
    pos_label : label, optional
        The positive class; by default the larger label.

    Returns
    -------
    DataFrame
        The positives' group by the negatives' group. A cell with no pairs is NaN, with a warning.

    Examples
    --------
    >>> from owa_lib import group_auc
    >>> group_auc([1, 0, 1, 0], [4, 3, 2, 1], ["a", "a", "b", "b"])
    negatives    a    b
    positives
    a          1.0  1.0
    b          0.0  1.0
    """
    return _cell_aucs(y, scores, sensitive_features, "all", pos_label)


def worst_group_auc(
    y: Any,
    scores: Any,
    sensitive_features: Any = None,
    pairs: str = "all",
    *,
    pos_label: Any = None,
) -> float:
    """Return the lowest AUC among the cells of `group_auc` that have pairs.

    `worst_group_auc_scorer` is this metric as a scorer, for `GridSearchCV` and its kin. It gets
    the groups by metadata routing, so call ``sklearn.set_config(enable_metadata_routing=True)``.

    Parameters
    ----------
    y, scores, sensitive_features, pos_label
        As in `group_auc`.
    pairs : {"all", "within"}, default="all"
        Every cell, or only those that compare a group with itself.

    Returns
    -------
    float

    Examples
    --------
    >>> from owa_lib import worst_group_auc
    >>> table = [1, 0, 1, 0], [4, 3, 2, 1], ["a", "a", "b", "b"]
    >>> worst_group_auc(*table), worst_group_auc(*table, pairs="within")
    (0.0, 1.0)
    """
    return float(_cell_aucs(y, scores, sensitive_features, pairs, pos_label).min(axis=None))


with config_context(enable_metadata_routing=True):
    worst_group_auc_scorer = make_scorer(
        worst_group_auc, response_method=("decision_function", "predict_proba")
    ).set_score_request(sensitive_features=True)
