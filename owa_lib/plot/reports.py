"""Audits: a row for each slice or cell, with its interval."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._validation import check_number
from ._style import COLOURS, check_columns, get_axes, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = {"all": COLOURS[6], "rarity": COLOURS[0], "group": COLOURS[1], "class": COLOURS[2]}
GUIDE: dict[str, Any] = {"color": COLOURS[7], "linestyle": ":", "zorder": 0}


def _estimate(
    ax: "Axes", place: int, value: float, interval: Any, small: bool, colour: str, marker: str = "o"
) -> Any:
    """Draw a value on its interval, faint and hollow if it rests on too little."""
    ax.plot(interval, [place, place], color=colour, alpha=0.4 if small else 1)
    return ax.plot(value, place, marker, color=colour, mfc="white" if small else colour)[0]


def _name_rows(ax: "Axes", names: list[str]) -> None:
    """Name the rows from the top down, in smaller type if they would overlap."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    room = 72 * ax.bbox.height / ax.figure.dpi / len(names)  # points for each row
    usual = ax.yaxis.get_major_ticks()[0].label1.get_fontsize()  # there even where it is hidden
    ax.tick_params(axis="y", labelsize=min(usual, 0.85 * room))


def _slice_name(row: Any, value: float, metric: str) -> str:
    """Name a slice, and its metric if that is not the axis's own `metric`."""
    own = "" if row.metric == metric else f": {plain_text(row.metric)}"
    remark = ", no score" if np.isnan(value) else ", too few" if row.too_small else ""
    return f"{plain_text(row.slice)}{own} ({row.n:,} rows{remark})"


def _finite(intervals: pd.Series, values: pd.Series) -> np.ndarray:
    """Cut an endless interval off just beyond all else that is drawn."""
    ends = np.array(intervals.tolist(), dtype=float)
    drawn = np.append(ends, values)
    if not len(drawn := drawn[np.isfinite(drawn)]):
        return ends
    margin = 0.1 * (np.ptp(drawn) or 1)
    return ends.clip(drawn.min() - margin, drawn.max() + margin)


def audit(report: pd.DataFrame, *, change: bool = False, ax: "Axes | None" = None) -> "Axes":
    """Draw each slice's score and interval, against the score on all rows.

    Parameters
    ----------
    report : DataFrame
        From `audit`. Slices too small to judge are drawn hollow. A slice with another metric than
        the first, such as a class's recall, is drawn as a diamond and says so, as does the axis.
    change : bool, default=False
        Draw the change from the baseline instead, against no change.
    ax : Axes, optional
        Where to draw; by default a new figure, tall enough for the slices.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import Identity, OWAClassifier, audit, datasets, plot
    >>> X, y, _ = datasets.make_rare_clusters(2000, random_state=0)
    >>> model = OWAClassifier().fit(X[:1000], y[:1000])
    >>> plain = OWAClassifier(phi=Identity()).fit(X[:1000], y[:1000])
    >>> report = audit(model, X[1000:], y[1000:], scoring="f1", baseline=plain)
    >>> ax = plot.audit(report)
    >>> ax = plot.audit(report, change=True)
    """
    value, interval = ("change", "change_interval") if change else ("score", "interval")
    source = "the result of audit" + (", called with baseline=" if change else "")
    check_columns(report, "report", ["slice", "n", "too_small", "kind", value, interval], source)
    report = report.assign(metric=report.get("metric", "score"))
    metric, *others = report["metric"].unique()
    ax, names = get_axes(ax, height=1 + 0.18 * min(len(report), 100)), []
    intervals = _finite(report[interval], report[value])
    for place, row in enumerate(report.itertuples()):
        found, marker = getattr(row, value), "o" if row.metric == metric else "D"
        _estimate(ax, place, found, intervals[place], row.too_small, KINDS[row.kind], marker)
        names.append(_slice_name(row, found, metric))
        if row.kind == "all" and not change:  # the line passes only the slices that it compares
            alike = np.flatnonzero(report["metric"] == row.metric)
            ax.plot([found] * 2, [alike[0] - 0.5, alike[-1] + 0.5], **GUIDE)
    if change:
        ax.axvline(0, **GUIDE)
    _name_rows(ax, names)
    label = f"{'change in ' if change else ''}{plain_text(metric)}, with its interval"
    ax.set_xlabel(label + (f"\n(diamonds: {plain_text(tuple(others))})" if others else ""))
    return ax


def _cell_name(cell: Any) -> str:
    remark = " (no pairs)" if np.isnan(cell.auc) else " (too few)" if cell.too_small else ""
    return f"{plain_text(cell.positives)} over {plain_text(cell.negatives)}{remark}"


def audit_ranking(
    report: pd.DataFrame, ax: "Axes | None" = None, *, change: bool = False, max_cells: int = 50
) -> "Axes":
    """Draw each cell's AUC and its interval, worst first.

    Parameters
    ----------
    report : DataFrame
        From `audit_ranking`. Cells too small to judge come last, and are drawn hollow.
    ax : Axes, optional
        Where to draw; by default a new figure, tall enough for the cells.
    change : bool, default=False
        Draw the change from the baseline instead. The cells keep their order, so that the two
        pictures can stand side by side.
    max_cells : int, default=50
        Draw no more than so many. The axis says if any were left out.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import audit_ranking, datasets, plot
    >>> X, y, group = datasets.make_gaussian_groups().sample(1000, random_state=0)
    >>> report = audit_ranking(y, X.sum(axis=1), group, baseline=X[:, 0])
    >>> ax = plot.audit_ranking(report)
    >>> ax = plot.audit_ranking(report, change=True)
    """
    value, interval = ("change", "change_interval") if change else ("auc", "interval")
    source = "the result of audit_ranking" + (", called with baseline=" if change else "")
    check_columns(report, "report", ["positives", "negatives", value, interval], source)
    check_number(max_cells, "max_cells", 1, integer=True)
    cells = report.sort_values(["too_small", "auc"]).head(max_cells)
    ax = get_axes(ax, height=1 + 0.18 * len(cells))
    kinds: dict[str, Any] = {}
    for place, (_, cell) in enumerate(cells.iterrows()):
        within = cell.positives == cell.negatives
        colour, marker = (COLOURS[1], "s") if within else (COLOURS[0], "o")
        dot = _estimate(ax, place, cell[value], cell[interval], cell.too_small, colour, marker)
        kinds.setdefault("within a group" if within else "between groups", dot)
    if change:
        ax.axvline(0, **GUIDE)
    _name_rows(ax, [_cell_name(cell) for cell in cells.itertuples()])
    shown = f" ({len(cells)} of {len(report):,} cells)" if len(cells) < len(report) else ""
    ax.set_xlabel(f"{'change in AUC' if change else 'AUC'}, with its interval")
    ax.set_ylabel(f"positives over negatives{shown}")
    ax.locator_params(axis="x", nbins=6)  # long names leave the axis little width
    ax.grid(axis="y", color="0.93")
    ax.legend(kinds.values(), kinds, fontsize="small")
    return ax
