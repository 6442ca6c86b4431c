"""Pictures of results. Each function draws on an `ax`, returns it, and fits nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from ._validation import check_aligned, check_matrix, check_target, check_vector
from .minmax.groups import encode_groups, group_name
from .minmax.metrics import group_auc, positives
from .rarity import sweep
from .shapes import Identity, PiecewiseLinear

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "o^sDvPX"


def _axes(ax: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt  # slow to import, and most programs never draw

    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _text(value: Any) -> str:
    """Keep a user's text from being typeset as mathematics, or hidden from a legend."""
    text = group_name(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _plane(X: Any, ax: "Axes | None") -> tuple[np.ndarray, "Axes"]:
    points = check_matrix(X)
    if points.shape[1] != 2:
        raise ValueError(f"X must have two columns to be drawn, got {points.shape[1]}.")
    ax = _axes(ax)
    labels = [_text(name) for name in X.columns] if hasattr(X, "columns") else ["$x_1$", "$x_2$"]
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return (points if isinstance(points, np.ndarray) else points.toarray()), ax


def decision_boundary(model: Any, X: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows by class, over the regions that a fitted classifier gives to each class.

    Parameters
    ----------
    model : classifier
        Fitted on two features.
    X : array-like of shape (n, 2)
        The rows to draw.
    y : array-like of shape (n,)
        Their labels.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import OWAClassifier, datasets, plot
    >>> X, y, _ = datasets.make_rare_clusters(random_state=0)
    >>> ax = plot.decision_boundary(OWAClassifier().fit(X, y), X, y)
    """
    check_aligned(X=X, y=y)
    y = check_target(y, labels=True)
    points, ax = _plane(X, ax)
    margin = 0.05 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    xx, yy = np.meshgrid(*np.linspace(points.min(0) - margin, points.max(0) + margin, 400).T)
    grid = np.column_stack([xx.ravel(), yy.ravel()])
    if hasattr(model, "feature_names_in_"):
        grid = pd.DataFrame(grid, columns=getattr(X, "columns", model.feature_names_in_))
    predicted = np.reshape(model.predict(grid), xx.shape)
    for k, label in enumerate(np.union1d(y, predicted)):
        colour, region = COLOURS[k % len(COLOURS)], (predicted == label).astype(float)
        if region.any():
            ax.contourf(xx, yy, region, [0.5, 1.5], colors=[colour], alpha=0.12)
        if k and region.any() and not region.all():
            ax.contour(xx, yy, region, [0.5], colors="black", linewidths=1)
        style: dict[str, Any] = dict(
            s=14, marker=MARKERS[k % len(MARKERS)], alpha=0.7, linewidths=0
        )
        ax.scatter(*points[y == label].T, color=colour, label=_text(label), **style)
    ax.legend(title="class", loc="upper left")
    return ax


def rarity(X: Any, scores: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows, coloured by their density, with the rarest darkest and on top.

    Parameters
    ----------
    X : array-like of shape (n, 2)
        The rows, or any two coordinates for them.
    scores : array-like of shape (n,)
        From `density_scores`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import datasets, density_scores, plot
    >>> X, _, _ = datasets.make_rare_clusters(random_state=0)
    >>> ax = plot.rarity(X, density_scores(X))
    """
    check_aligned(X=X, scores=scores)
    scores = check_vector(scores, "scores")
    points, ax = _plane(X, ax)
    order = np.argsort(-scores)
    x1, x2 = points[order].T
    dots = ax.scatter(x1, x2, c=scores[order], s=14, cmap="viridis", linewidths=0)
    ax.figure.colorbar(dots, ax=ax, label="density (low is rare)")
    return ax


def _label_points(ax: "Axes", points: np.ndarray, labels: Sequence[str]) -> None:
    """Label points in order of priority, passing over any that would crowd an earlier label."""
    spans = np.abs([np.diff(ax.get_xlim())[0], np.diff(ax.get_ylim())[0]])
    placed: list[np.ndarray] = []
    for point, label in zip(points, labels, strict=True):
        if not any((np.abs(point - other) / spans < [0.2, 0.07]).all() for other in placed):
            placed.append(point)
            ax.annotate(label, point, xytext=(5, 5), textcoords="offset points", fontsize="small")


def pareto_front(results: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each shape's mean score on rare rows against that on all rows, and join the front.

    Bars span one standard error, as if the splits were independent. Splits of one table share
    rows, so the bars show the noise of splitting, not that of drawing another table.

    Parameters
    ----------
    results : DataFrame
        From `sweep` or from `pareto_front`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from owa_lib import datasets, plot, sweep
    >>> X, y, _ = datasets.make_rare_clusters(random_state=0)
    >>> ax = plot.pareto_front(sweep(LogisticRegression(), X, y, cv=5))
    """
    table = results if "on_front" in results else sweep.pareto_front(results)
    plain = table["shape"].isin([Identity(), repr(Identity())])
    front = table[table["on_front"]].sort_values("rare", ascending=False)
    ax = _axes(ax)
    rest = table[~table["on_front"] & ~plain]
    ax.plot(rest["overall"], rest["rare"], ".", color=COLOURS[7], label="other shapes")
    for rows, style, colour, label in [
        (front, "o-", COLOURS[0], "Pareto front"),
        (table[plain], "s", COLOURS[1], "unweighted"),
    ]:
        if len(rows):
            dy, dx = (rows[f"{c}_std"] / np.sqrt(rows["n_splits"]) for c in ("rare", "overall"))
            bars: dict[str, Any] = dict(elinewidth=0.7, ecolor=colour + "66", markersize=5)
            ax.errorbar(
                rows["overall"], rows["rare"], dy, dx, style, color=colour, label=label, **bars
            )
    ax.margins(0.12)
    named = front[~plain[front.index]]
    labels = [
        f"({phi.p:g}, {phi.prop:g})" if isinstance(phi, PiecewiseLinear) else _text(phi)
        for phi in (getattr(shape, "__name__", shape) for shape in named["shape"])
    ]
    _label_points(ax, named[["overall", "rare"]].to_numpy(), labels)
    ax.set(xlabel="score on all rows", ylabel="score on rare rows")
    ax.legend()
    return ax


def auc_table(table: pd.DataFrame, *, vmin: float = 0.5, ax: "Axes | None" = None) -> "Axes":
    """Draw the table of `group_auc`, with the worst cell outlined.

    Parameters
    ----------
    table : DataFrame
        From `group_auc`.
    vmin : float, default=0.5
        The AUC that gets the darkest colour; 1 gets the lightest.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import datasets, group_auc, plot
    >>> X, y, groups = datasets.make_gaussian_groups().sample(1000, random_state=0)
    >>> ax = plot.auc_table(group_auc(y, X[:, 0], groups))
    """
    ax, values = _axes(ax), table.to_numpy(dtype=float)
    image = ax.imshow(values, cmap="cividis", vmin=vmin, vmax=1, aspect="auto")
    if len(values) > 12:  # no room for numbers
        ax.figure.colorbar(image, ax=ax, label="AUC")
    else:
        for (i, j), auc in np.ndenumerate(values):
            text = "–" if np.isnan(auc) else f"{auc:.{3 if len(values) < 7 else 2}f}"
            ink = "white" if auc < (1 + vmin) / 2 else "black"
            ax.text(j, i, text, ha="center", va="center", color=ink, fontsize="small")
    i, j = np.unravel_index(np.nanargmin(values), values.shape)
    corners = np.array([[-1, -1, 1, 1], [-1, 1, 1, -1]]) / 2 + [[j], [i]]
    ax.fill(*corners, fill=False, edgecolor=COLOURS[1], linewidth=3, clip_on=False, zorder=3)
    names = [_text(group) for group in table.columns]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if len("".join(names)) > 30 else {}
    ax.set_xticks(range(len(names)), names, **slant)
    ax.set_yticks(range(len(table)), [_text(group) for group in table.index])
    ax.set(xlabel="group of the negatives", ylabel="group of the positives")
    return ax


def roc_by_cell(
    y: Any,
    scores: Any,
    sensitive_features: Any,
    *,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a ROC curve for each cell of `group_auc`, and name the six worst.

    Parameters
    ----------
    y, scores, sensitive_features, pos_label
        As in `group_auc`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import datasets, plot
    >>> X, y, groups = datasets.make_gaussian_groups().sample(1000, random_state=0)
    >>> ax = plot.roc_by_cell(y, X[:, 0], groups)
    """
    aucs = group_auc(y, scores, sensitive_features, pos_label=pos_label).to_numpy()
    scores, positive = check_vector(scores, "scores"), positives(y, pos_label)
    (groups, codes), ax = encode_groups(sensitive_features), _axes(ax)
    worst_first = np.argsort(aucs, axis=None)[: min(np.isfinite(aucs).sum(), 100)]
    for rank, (a, b) in enumerate(zip(*np.unravel_index(worst_first, aucs.shape), strict=True)):
        rows = np.where(positive, codes == a, codes == b)
        curve = roc_curve(positive[rows], scores[rows])[:2]
        if rank < 6:
            label = f"{_text(groups[a])} over {_text(groups[b])}: {aucs[a, b]:.3f}"
            ax.plot(*curve, "-" if a == b else "--", color=COLOURS[rank], label=label)
        else:
            ax.plot(*curve, color=COLOURS[7], linewidth=0.5, zorder=1)
    ax.plot([0, 1], [0, 1], ":", color=COLOURS[7])
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.legend(title="positives over negatives: AUC", loc="lower right")
    return ax


def fairness_front(front: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the worst cell's AUC against the overall AUC, as `fairness` grows.

    Parameters
    ----------
    front : DataFrame
        From `fairness_front`. Concatenate those of several splits to get means, with bars of one
        standard error.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import datasets, fairness_front, plot
    >>> X, y, groups = datasets.make_gaussian_groups().sample(1000, random_state=0)
    >>> ax = plot.fairness_front(fairness_front(X, y, groups))
    """
    runs, ax = front.groupby("fairness")[["overall_auc", "worst_auc"]], _axes(ax)
    means, errors = runs.mean(), runs.sem().fillna(0).to_numpy()
    (overall, worst), (dx, dy) = means.to_numpy().T, errors.T
    ax.errorbar(overall, worst, dy, dx, "o-", color=COLOURS[0], elinewidth=0.7)
    ax.margins(0.15)
    ends_first = means.iloc[[0, -1, *range(1, len(means) - 1)]]
    _label_points(ax, ends_first.to_numpy(), [f"{value:g}" for value in ends_first.index])
    ax.set(xlabel="overall AUC (points are labelled by fairness)", ylabel="AUC of the worst cell")
    return ax


def audit(report: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each slice's score and interval, against the score on all rows.

    Parameters
    ----------
    report : DataFrame
        From `audit`. Slices too small to judge are drawn hollow.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import OWAClassifier, audit, datasets, plot
    >>> X, y, _ = datasets.make_rare_clusters(2000, random_state=0)
    >>> model = OWAClassifier().fit(X[:1000], y[:1000])
    >>> ax = plot.audit(audit(model, X[1000:], y[1000:]))
    """
    ax, names = _axes(ax), []
    colours = {"all": COLOURS[6], "rarity": COLOURS[0], "group": COLOURS[1]}
    for place, row in enumerate(report.itertuples()):
        colour = colours[row.kind]
        ax.plot(row.interval, [place, place], color=colour, alpha=0.4 if row.too_small else 1)
        ax.plot(row.score, place, "o", color=colour, mfc="white" if row.too_small else colour)
        if row.kind == "all":
            ax.axvline(row.score, color=COLOURS[7], linestyle=":", zorder=0)
        names.append(f"{_text(row.slice)} ({row.n:,} rows{', too few' if row.too_small else ''})")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="score, with its interval", ylim=(len(names) - 0.5, -0.5))
    return ax
