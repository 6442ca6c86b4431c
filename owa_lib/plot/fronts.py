"""Trade-offs between all rows and those served worst."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..rarity import sweep
from ..shapes import Identity, PiecewiseLinear
from ._style import COLOURS, check_columns, get_axes, label_points, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pareto_front(results: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each shape's mean score on rare rows against that on all rows, and join the front.

    Bars are 95% intervals, as if the splits were independent. Splits of one table share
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
    ax = get_axes(ax)
    rest = table[~table["on_front"] & ~plain]
    ax.plot(rest["overall"], rest["rare"], ".", color=COLOURS[7], label="other shapes")
    for rows, style, colour, label in [
        (front, "o-", COLOURS[0], "Pareto front"),
        (table[plain], "s", COLOURS[1], "unweighted"),
    ]:
        if len(rows):
            reach = stdtrit(rows["n_splits"] - 1, 0.975) / np.sqrt(rows["n_splits"])
            dy, dx = reach * rows["rare_std"], reach * rows["overall_std"]
            bars: dict[str, Any] = dict(elinewidth=0.7, ecolor=colour + "66", markersize=5)
            ax.errorbar(
                rows["overall"], rows["rare"], dy, dx, style, color=colour, label=label, **bars
            )
    ax.margins(0.12)
    named = front[~plain[front.index]]
    labels = [
        f"({phi.p:g}, {phi.prop:g})" if isinstance(phi, PiecewiseLinear) else plain_text(phi)
        for phi in (getattr(shape, "__name__", shape) for shape in named["shape"])
    ]
    label_points(ax, named[["overall", "rare"]].to_numpy(), labels)
    ax.set(xlabel="score on all rows", ylabel="score on rare rows")
    ax.legend()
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
    runs, ax = front.groupby("fairness")[["overall_auc", "worst_auc"]], get_axes(ax)
    means, errors = runs.mean(), runs.sem().fillna(0).to_numpy()
    (overall, worst), (dx, dy) = means.to_numpy().T, errors.T
    ax.errorbar(overall, worst, dy, dx, "o-", color=COLOURS[0], elinewidth=0.7)
    ax.margins(0.15)
    ends_first = means.iloc[[0, -1, *range(1, len(means) - 1)]]
    label_points(ax, ends_first.to_numpy(), [f"{value:g}" for value in ends_first.index])
    ax.set(xlabel="overall AUC (points are labelled by fairness)", ylabel="AUC of the worst cell")
    return ax


def ranker_front(results: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw each candidate's worst cell against its overall AUC, and mark the one chosen.

    A line joins the front: the candidates that no other beats on both.

    Parameters
    ----------
    results : DataFrame
        The `results_` of a `MinMaxRankerCV`, whose first row is the plain model. Candidates that
        were not eligible are drawn hollow.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from owa_lib import plot
    >>> results = pd.DataFrame({"overall_auc": [0.9, 0.895, 0.87], "worst_auc": [0.7, 0.8, 0.82]})
    >>> results = results.assign(eligible=[True, True, False], chosen=[False, True, False])
    >>> ax = plot.ranker_front(results)
    """
    needed = ["overall_auc", "worst_auc", "eligible", "chosen"]
    check_columns(results, "results", needed, "the results_ of a fitted MinMaxRankerCV")
    points = results[["overall_auc", "worst_auc"]].to_numpy(dtype=float)
    eligible, chosen = results[["eligible", "chosen"]].to_numpy(dtype=bool).T
    best_first = points[np.lexsort(-points.T[::-1])]
    front = best_first[best_first[:, 1] == np.fmax.accumulate(best_first[:, 1])]
    ax = get_axes(ax)
    ax.plot(*front.T, color=COLOURS[7], linewidth=1, label="front")
    plain = np.arange(len(points)) == 0
    marks: list[tuple[np.ndarray, str, dict[str, Any]]] = [
        (~eligible & ~plain, "not eligible", dict(color=COLOURS[7], mfc="white", ms=5)),
        (eligible & ~plain, "eligible", dict(color=COLOURS[0], ms=5)),
        (plain, "plain model", dict(color=COLOURS[1], marker="s", ms=7)),
        (chosen, "chosen", dict(color=COLOURS[6], mfc="none", ms=14, mew=1.5)),
    ]
    for rows, label, style in marks:
        if rows.any():
            ax.plot(*points[rows].T, linestyle="", label=label, **{"marker": "o", **style})
    ax.margins(0.08)
    ax.set(xlabel="overall AUC, cross-validated", ylabel="AUC of the worst cell")
    ax.legend()
    return ax
