"""Audits: a row for each slice or cell, with its interval."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._validation import check_number
from ._style import COLOURS, check_columns, get_axes, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    ax, names = get_axes(ax), []
    colours = {"all": COLOURS[6], "rarity": COLOURS[0], "group": COLOURS[1], "class": COLOURS[2]}
    for place, row in enumerate(report.itertuples()):
        _estimate(ax, place, row.score, row.interval, row.too_small, colours[row.kind])
        if row.kind == "all":
            ax.axvline(row.score, color=COLOURS[7], linestyle=":", zorder=0)
        names.append(
            f"{plain_text(row.slice)} ({row.n:,} rows{', too few' if row.too_small else ''})"
        )
    _name_rows(ax, names)
    ax.set_xlabel("score, with its interval")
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
        ax.axvline(0, color=COLOURS[7], linestyle=":", zorder=0)
    _name_rows(ax, [_cell_name(cell) for cell in cells.itertuples()])
    shown = f" ({len(cells)} of {len(report):,} cells)" if len(cells) < len(report) else ""
    ax.set_xlabel(f"{'change in AUC' if change else 'AUC'}, with its interval")
    ax.set_ylabel(f"positives over negatives{shown}")
    ax.locator_params(axis="x", nbins=6)  # long names leave the axis little width
    ax.grid(axis="y", color="0.93")
    ax.legend(kinds.values(), kinds, fontsize="small")
    return ax
