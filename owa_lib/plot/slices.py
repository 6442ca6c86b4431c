"""The slices on which a model fails, each beside the score elsewhere."""

from typing import TYPE_CHECKING

import pandas as pd

from ._style import COLOURS, check_columns, get_axes, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 44  # characters in a line of a slice's name


def _name(words: str, n: int) -> str:
    """Add the slice's size, and break a long name between its conditions."""
    first, *others = plain_text(words).split(" and ")
    lines = [first]
    for part in [*(f"and {other}" for other in others), f"({n:,} rows)"]:
        if len(lines[-1]) + len(part) < WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return "\n".join(lines)


def slices(found: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each slice's score and interval, and the score on the rows outside it.

    Parameters
    ----------
    found : DataFrame
        From `find_slices`. If it is empty, the picture says so.
    ax : Axes, optional
        Where to draw; by default a new figure, tall enough for the slices.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from owa_lib import OWAClassifier, datasets, find_slices, plot
    >>> X, y, _ = datasets.make_rare_clusters(4000, random_state=0)
    >>> model = OWAClassifier().fit(X[:1000], y[:1000])
    >>> ax = plot.slices(find_slices(model, X[1000:], y[1000:], random_state=0))
    """
    if isinstance(found, pd.DataFrame) and found.empty:
        ax = get_axes(ax)
        ax.text(0.5, 0.5, "No slice was confirmed.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    needed = ["slice", "n", "score", "interval", "elsewhere", "metric"]
    check_columns(found, "found", needed, "the result of find_slices")
    names = [_name(words, n) for words, n in zip(found["slice"], found["n"], strict=True)]
    lines = 1 + max(name.count("\n") for name in names)
    ax, places = get_axes(ax, height=1 + (0.1 + 0.15 * lines) * len(found)), range(len(found))
    ax.plot(found["score"], places, "o", color=COLOURS[1], label="in the slice")
    ax.plot(found["elsewhere"], places, "s", color=COLOURS[0], label="elsewhere")
    for place, interval in enumerate(found["interval"]):
        ax.plot(interval, [place, place], color=COLOURS[1])
    ax.set_yticks(places, names, fontsize="small")
    ax.set_ylim(len(found) - 0.5, -0.5)
    ax.set_xlabel(f"{plain_text(found['metric'].iloc[0])}, with its interval")
    ax.locator_params(axis="x", nbins=6)  # long names leave the axis little width
    ax.grid(axis="y", color="0.93")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
    return ax
