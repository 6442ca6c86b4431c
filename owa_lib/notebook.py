"""What only the book's chapters need: style, sliders, recorded results. Not a public interface."""

import base64
import io
import itertools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, display
from matplotlib_inline.backend_inline import set_matplotlib_formats

from ._runtime import map_jobs
from .datasets.uci import SOURCES, fetch
from .plot import COLOURS

RESULTS = Path(__file__).parents[1] / "book" / "results"
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, GREY = COLOURS


def setup() -> None:
    """Give the page the book's figure style, and keep progress bars off it."""
    os.environ.setdefault("TQDM_DISABLE", "1")
    plt.figure()  # starts the inline backend, which would otherwise reset the format below
    plt.close()
    set_matplotlib_formats("retina")
    plt.rcParams.update(
        {
            "axes.prop_cycle": plt.cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 11,
            "figure.constrained_layout.use": True,
            "figure.dpi": 96,
            "figure.figsize": (7.2, 3.8),
            "font.size": 10,
            "legend.edgecolor": "none",
            "legend.fontsize": 9,
        }
    )


class Text(str):
    """A string that the page shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def num(value: Any, spec: str = ".2f") -> Text:
    """Format a computed value for the prose."""
    text = value if isinstance(value, str) else format(value, spec)
    if text[:1] == "-" and not text.strip("-0.%"):  # a zero has no sign
        text = text[1:]
    return Text("−" + text[1:] if text[:1] == "-" else text)


def report(**values: Text) -> None:
    """Hand numbers to the pages that quote this chapter, through MyST-NB's glue."""
    from myst_nb import glue  # imports Sphinx, which only this cell needs

    for key, value in values.items():
        glue(key, "".join(value), display=False)  # a plain str, or it is read back as a number


def table(frame: pd.DataFrame | pd.Series, digits: int = 3, index: bool = True) -> HTML:
    """Show a table with a fixed number of digits."""
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    html = frame.to_html(
        float_format=lambda value: num(value, f".{digits}f"), index=index, border=0, na_rep="–"
    )
    return HTML(f'<div class="owa-table tex2jax_ignore mathjax_ignore" tabindex="0">{html}</div>')


def note(text: str) -> None:
    """Say on the page where a result came from."""
    display(HTML(f'<p class="owa-note"><em>{escape(text)}</em></p>'))


# An attribute rather than a script, so that it needs no ids and runs wherever the HTML lands.
_SLIDE = """
let k = 0;
for (const s of this.querySelectorAll('input')) {
  const label = JSON.parse(s.dataset.labels)[s.value];
  s.nextElementSibling.textContent = label;
  s.setAttribute('aria-valuetext', label);
  k = k * (+s.max + 1) + +s.value;
}
this.querySelectorAll('img').forEach((img, i) => { img.style.display = i == k ? '' : 'none'; });
"""


def sliders(
    draw: Callable[..., Any],
    controls: dict[str, Sequence],
    *,
    caption: str,
    alt: str,
    start: Sequence | None = None,
) -> HTML:
    """Draw a figure for each setting of the controls, and show one at a time with no kernel.

    `draw` takes one value for each control and returns a Figure. A control that is a dict maps
    each label to its value. `start` holds the label that each control opens on.
    """
    options = [c if isinstance(c, dict) else {v: v for v in c} for c in controls.values()]
    first = tuple(start or (next(iter(option)) for option in options))
    inputs, images = [], []
    for name, option, chosen in zip(controls, options, first, strict=True):
        labels, shown = escape(json.dumps([str(key) for key in option])), escape(str(chosen))
        inputs.append(
            f'<label style="display:flex;gap:.8em"><span>{escape(name)}</span>'
            f'<input type="range" min="0" max="{len(option) - 1}" autocomplete="off" '
            f'value="{list(option).index(chosen)}" data-labels="{labels}" '
            f'aria-label="{escape(name)}" aria-valuetext="{shown}"><b>{shown}</b></label>'
        )
    for keys in itertools.product(*options):
        figure = draw(*(option[key] for option, key in zip(options, keys, strict=True)))
        file = io.BytesIO()
        figure.savefig(file, format="webp", dpi=130, pil_kwargs={"quality": 85, "method": 2})
        plt.close(figure)
        setting = ", ".join(f"{name}: {key}" for name, key in zip(controls, keys, strict=True))
        images.append(
            f'<img alt="{escape(f"{alt} ({setting})")}" '
            f'style="{"" if keys == first else "display:none"}" '
            f'src="data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}">'
        )
    return HTML(
        f'<figure class="owa-sliders" oninput="{escape(_SLIDE)}">{"".join(images + inputs)}'
        f"<figcaption><p>{escape(caption)}</p></figcaption></figure>"
    )


def _missing(data: Iterable[str]) -> list[str]:
    absent = []
    for name in data:
        try:
            fetch(name, download=False)
        except FileNotFoundError:
            absent.append(name)
    return absent


def recorded(
    name: str,
    run: Callable[[Any], pd.DataFrame],
    parts: Iterable,
    *,
    seed: int | str,
    atol: float,
    data: Sequence[str] = (),
    live: Iterable | None = None,
) -> pd.DataFrame:
    """Return ``run(part)`` for every part, as one table with a column "part".

    The table is computed afresh and compared with its record, to within `atol`. The record stands
    in for it where the UCI sets in `data` are missing, and where `live` names the few parts that
    are quick enough to rerun. ``$OWA_RESULTS`` may be "check" (a difference is an error), "strict"
    (missing data is one too) or "write" (compute everything, and record it).
    """
    mode, path, parts = os.environ.get("OWA_RESULTS", ""), RESULTS / f"{name}.csv", list(parts)
    sums = {file: sha for key in data for file, sha in SOURCES[key].checksums.items()}
    header = f"# {json.dumps({'seed': seed, 'sha256': sums})}\n"

    def compute(chosen: list) -> str:
        tables = map_jobs(run, chosen, name, -1 if len(chosen) > 2 and mode == "write" else None)
        whole = pd.concat(t.assign(part=part) for t, part in zip(tables, chosen, strict=True))
        return whole.to_csv(index=False, float_format="%.6g", lineterminator="\n")

    def read(text: str) -> pd.DataFrame:
        return pd.read_csv(io.StringIO(text))

    absent = _missing(data)
    if absent and (mode in ("strict", "write") or not path.exists()):
        call = f"[owa_lib.datasets.fetch(name) for name in {absent}]"
        raise FileNotFoundError(f"This experiment needs UCI files. Download them with {call}")
    if mode == "write":
        path.write_text(header + compute(parts), encoding="utf-8")
    elif not path.exists() and not mode:
        return read(compute(parts))
    stamp, _, text = path.read_text(encoding="utf-8").partition("\n")
    record = read(text)
    if mode == "write":
        return record
    if absent:
        note(
            "The UCI files are not on this machine, so these are the recorded results. "
            "To compute them afresh, run: make data book"
        )
        return record

    chosen = parts if live is None else list(live)
    fresh = read(compute(chosen))
    expected = record[record["part"].isin(chosen)].reset_index(drop=True)
    try:
        if f"{stamp}\n" != header or set(record["part"]) != set(parts):
            raise AssertionError(f"{path.name} was recorded from other data, seeds or parts.")
        pd.testing.assert_frame_equal(fresh, expected, check_dtype=False, rtol=1e-5, atol=atol)
    except AssertionError:
        if mode:
            raise
        shown = "The fresh results follow" if live is None else "The record follows"
        note(f"This run differs from the book's record. {shown}; make results records anew.")
    else:
        margin = f" to within {atol:g}" if atol else ""
        note(
            f"Computed afresh, and equal to the book's record{margin}."
            if live is None
            else f"Slow, so recorded by make results. Rerun here: {len(chosen)} of {len(parts)} "
            f"parts, equal to the record{margin}."
        )
    return fresh if live is None else record
