"""Numbers, tables and notes, as a page shows them."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, display

from .._compare import paired_change


class Text(str):
    """A string that the page shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def num(value: Any, spec: str = ".2f") -> Text:
    """Format a computed value for the prose."""
    text = value if isinstance(value, str) else format(value, spec)
    if text[:1] in ("-", "+") and not text.strip("-+0.%"):  # a zero has no sign
        text = text[1:]
    return Text("−" + text[1:] if text[:1] == "-" else text)


def reach(values: Any, *, overlap: float = 0.0) -> float:
    """Return half the width of the 95% interval for a mean: what ± means in the book.

    `overlap` is that of `paired_change`, for values from splits of one table.
    """
    return paired_change(0, np.asarray(values), overlap=overlap).reach()


def pm(values: Any, digits: int = 3, *, overlap: float = 0.0, sign: bool = False) -> Text:
    """Format a mean, ± its `reach`. With `sign`, a positive mean gets a plus."""
    mean = num(np.mean(values), f"{'+' if sign else ''}.{digits}f")
    return Text(f"{mean}\xa0±\xa0{reach(values, overlap=overlap):.{digits}f}")


def table(frame: pd.DataFrame | pd.Series, digits: int = 3, index: bool = True) -> HTML:
    """Show a table with a fixed number of digits."""
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    html = frame.to_html(
        float_format=lambda value: num(value, f".{digits}f"), index=index, border=0, na_rep="–"
    )
    return HTML(f'<div class="owa-table tex2jax_ignore mathjax_ignore" tabindex="0">{html}</div>')


def note(text: str, *, alert: bool = False) -> None:
    """Put a line on the page: a quiet one, or an alert that the reader should not miss."""
    # Inline, since a notebook has no style sheet of ours.
    look = "border-left:4px solid #e69f00;padding:.3em .7em" if alert else "font-style:italic"
    html = f'<p class="owa-note tex2jax_ignore mathjax_ignore" style="{look}">{escape(text)}</p>'
    display({"text/html": html, "text/plain": text}, raw=True)
