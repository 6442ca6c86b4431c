"""Any table as numbers between which distances mean something, to measure rarity on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ._tables import as_category, as_frame, as_numbers, count_levels, is_ordered
from ._validation import Matrix, check_matrix, column_names, n_rows

MAX_LEVELS = 50  # of one column; its other values share one more column

Column = tuple[str, np.ndarray]  # a name, and a value for each row


class Encoded(NamedTuple):
    """Two tables in the same columns of finite numbers."""

    reference: Matrix
    rows: Matrix | None
    names: list | None  # None if the tables were numbers already, and so kept their columns


def is_plain(X: Any) -> bool:
    """Say whether `X` needs no encoding: it holds no text, dates, categories or gaps."""
    if sparse.issparse(X) or n_rows(X) == 0:
        return True
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return bool(np.isfinite(X).all())
    return all(
        column.dtype.kind in "biufc" and np.isfinite(as_numbers(column)).all()
        for _, column in as_frame(X).infer_objects().items()
    )


def _number_columns(name: str, column: pd.Series, n_reference: int) -> Iterator[Column]:
    """Fill the gaps with the median and mark them, so that a gap is one step from any value."""
    values = as_numbers(column)
    known = values[:n_reference][np.isfinite(values[:n_reference])]
    if len(known):
        ends = {"neginf": known.min(), "posinf": known.max()}
        yield name, np.nan_to_num(values, nan=np.quantile(known, 0.5, method="lower"), **ends)
    if np.isnan(values).any():
        yield f"{name} is missing", np.isnan(values)


def _level_columns(name: str, column: pd.Series, n_reference: int) -> Iterator[Column]:
    """Give each common value a column. An ID has no common value, and so gets none."""
    counts = count_levels(column.iloc[:n_reference])
    if len(counts) > MAX_LEVELS:
        counts = counts[counts > np.sort(counts)[-MAX_LEVELS - 1]]
    codes, missing = as_category(column, counts.index).codes, column.isna().to_numpy()
    for code, level in enumerate(counts.index):
        yield f"{name} = {level}", codes == code
    if len(counts) and (other := (codes < 0) & ~missing).any():
        yield f"{name} = (other)", other
    if missing.any():
        yield f"{name} is missing", missing


def _stack(reference: Any, X: Any) -> pd.DataFrame:
    """Put the reference above the other rows, if any."""
    frames = [as_frame(table) for table in (reference, X) if table is not None]
    if frames[0].shape[1] != frames[-1].shape[1]:
        raise ValueError(
            f"X has {frames[-1].shape[1]} columns and reference has {frames[0].shape[1]}. "
            "They need the same columns."
        )
    numbered = [frame.set_axis(range(frame.shape[1]), axis=1) for frame in frames]
    return pd.concat(numbered, ignore_index=True)


def encode(reference: Any, X: Any = None) -> Encoded:
    """Turn `reference`, and any other rows `X`, into numbers. Only `reference` sets the rules.

    A number stays, a date becomes seconds, a category becomes a column of 0 and 1 for each of its
    values, and gaps get such a column too. A table of finite numbers is left as it is.
    """
    given = column_names(reference)
    if given is not None and column_names(X) not in (None, given):
        raise ValueError("X and reference need the same columns, in the same order.")
    if is_plain(reference) and (X is None or is_plain(X)):
        return Encoded(check_matrix(reference), None if X is None else check_matrix(X), None)

    table, n, columns = _stack(reference, X), n_rows(reference), list[Column]()
    for j, (_, own) in enumerate(as_frame(reference).items()):
        expand = _number_columns if is_ordered(own) and own.notna().any() else _level_columns
        name = f"x{j}" if given is None else str(given[j])
        columns += expand(name, table[j].rename(name), n)
    if not columns:
        raise ValueError(
            "X holds only free text or IDs, on which rarity cannot be measured. Turn it into "
            "numbers in a Pipeline, with the model as its last step."
        )
    names, values = zip(*columns, strict=True)
    matrix = np.column_stack(values).astype(float, copy=False)
    return Encoded(matrix[:n], None if X is None else matrix[n:], list(names))
