"""Saving models that read raw rows, without mixing two runs or losing a file."""

from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from . import cells
from .data import Data


class Saved(NamedTuple):
    """The files that a run wrote, and the folder that took any earlier ones."""

    model: Path
    ranker: Path | None
    earlier: Path | None


def _pack(data: Data, fitted: Any) -> bytes:
    # With the rules' code inside it, the file loads where the book's packages are not installed.
    cloudpickle.register_pickle_by_value(cells)
    reader = FunctionTransformer(cells.read_rows, kw_args={"rules": data.rules})
    return cloudpickle.dumps(Pipeline([("read", reader), ("model", fitted)]))


def _set_aside(paths: list[Path]) -> Path | None:
    """Move those of the files that exist into a new folder beside them."""
    if not (there := [path for path in paths if path.exists()]):
        return None
    folders = (there[0].with_name(f"owa-earlier-{k}") for k in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir()
    for path in there:
        path.rename(folder / path.name)
    return folder


def save(data: Data, folder: str | Path, model: Any, ranker: Any = None) -> Saved:
    """Write a model, and any ranker, each behind the rules that read the table's cells.

    Files of either name are first moved to a new folder, so what is left is all from this run.

    Examples
    --------
    >>> your_data.save(data, ".", model).model.name  # doctest: +SKIP
    'owa-model.joblib'
    """
    folder = Path(folder).expanduser().resolve()
    model_path, ranker_path = folder / "owa-model.joblib", folder / "owa-ranker.joblib"
    fits = {model_path: model, ranker_path: ranker}
    packed = {path: _pack(data, fitted) for path, fitted in fits.items() if fitted is not None}
    folder.mkdir(parents=True, exist_ok=True)
    earlier = _set_aside(list(fits))
    for path, content in packed.items():
        path.write_bytes(content)
    return Saved(model_path, None if ranker is None else ranker_path, earlier)
