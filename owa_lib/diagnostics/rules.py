"""Conditions on a table's columns, which can be read aloud, and applied to any rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._tables import as_category, as_frame, as_numbers
from .._validation import column_names


class Table:
    """The columns of any table, one at a time, so that a sparse one is never dense as a whole."""

    def __init__(self, X: Any) -> None:
        self.names = column_names(X)
        self.data = sparse.csc_array(X, copy=True) if sparse.issparse(X) else as_frame(X)
        self.n_rows, self.width = self.data.shape

    def __getitem__(self, position: int) -> pd.Series:
        if sparse.issparse(self.data):
            return pd.Series(self.data[:, [position]].toarray().ravel())
        return self.data.iloc[:, position]


def numbers(column: pd.Series) -> np.ndarray:
    """Read an ordered column. Short floats stay short, since their 0.1 is above a double's."""
    size = getattr(column.dtype, "itemsize", 8) if column.dtype.kind == "f" else 8
    return as_numbers(column).astype(f"f{min(size, 8)}", copy=False)


@dataclass(frozen=True)
class Place:
    """Where a column is: under its name if the tables have names, and else at its position."""

    position: int
    width: int
    name: Hashable = None
    by_name: bool = False
    repeated: bool = False

    @classmethod
    def of(cls, table: Table, position: int) -> "Place":
        """Note how to find one of this table's columns again."""
        if table.names is None:
            return cls(position, table.width)
        name = table.names[position]
        repeated = table.names.count(name) > 1
        return cls(position, table.width, name, not repeated, repeated)

    def __str__(self) -> str:
        if self.repeated:
            return f"{self.name} (column {self.position})"
        name = self.name if self.by_name else self.position
        return f"x{name}" if isinstance(name, Integral) else str(name)

    def read(self, table: Table) -> pd.Series:
        """Return this column of another table."""
        if self.by_name and table.names is not None:
            if table.names.count(self.name) != 1:
                raise ValueError(f"X needs one column named {self.name!r}, which the slice uses.")
            return table[table.names.index(self.name)]
        if table.width != self.width:
            raise ValueError(
                f"X has {table.width} columns, and the slice was found among {self.width}. "
                "Pass the same columns, in the same order."
            )
        return table[self.position]


@dataclass(frozen=True)
class Range:
    """Numbers or dates from `low` to `high`. An end that is None sets no limit."""

    low: float | None
    high: float | None
    with_low: bool = False
    with_high: bool = True

    def holds(self, column: pd.Series) -> np.ndarray:
        """Mark the values in the range."""
        values = numbers(column)
        inside = np.ones(len(values), dtype=bool)
        if self.low is not None:
            inside &= values >= self.low if self.with_low else values > self.low
        if self.high is not None:
            inside &= values <= self.high if self.with_high else values < self.high
        return inside


@dataclass(frozen=True)
class Among:
    """Some categories, or all but those."""

    levels: tuple
    negated: bool = False

    def holds(self, column: pd.Series) -> np.ndarray:
        """Mark the values that are listed, or those that are not."""
        levels = pd.Index(self.levels, dtype=object, tupleize_cols=False)
        return (as_category(column, levels).codes >= 0) != self.negated


@dataclass(frozen=True)
class Condition:
    """What one column must hold, and whether a missing value will do."""

    place: Place
    values: Range | Among
    missing: bool
    words: str

    def holds(self, table: Table) -> np.ndarray:
        """Mark the rows that meet the condition."""
        column = self.place.read(table)
        return np.where(column.isna(), self.missing, self.values.holds(column))


@dataclass(frozen=True, repr=False)
class Rule:
    """A slice's conditions. ``rule(X)`` marks the rows of any table that meet them all.

    Columns are found by name, or by position if either table has no names. A missing value meets
    a condition only if its words say so.
    """

    conditions: tuple[Condition, ...]

    def __call__(self, X: Any) -> np.ndarray:
        """Return a boolean for each row of `X`."""
        table = X if isinstance(X, Table) else Table(X)
        return np.logical_and.reduce([condition.holds(table) for condition in self.conditions])

    def __str__(self) -> str:
        return " and ".join(condition.words for condition in self.conditions)

    def __repr__(self) -> str:
        return f"Rule({str(self)!r})"
