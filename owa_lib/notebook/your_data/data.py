"""A table as it was read, and its split into training rows and held-out rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from ..._folds import deal_folds, find_subjects
from ..._scoring import measure
from .cells import Rule


@dataclass
class Data:
    """A table's rows, what is asked of them, and an account of how they were read."""

    X: pd.DataFrame  # numbers, dates and labels
    y: pd.Series
    g: pd.Series | None  # each row's group
    subjects: pd.Series | None
    classify: bool
    positive: Any  # None unless there are two classes
    scoring: Any  # the metric, as scikit-learn takes it
    metric: str  # and in words
    rules: dict[str, Rule]  # by which the cells became X
    columns: pd.DataFrame  # what became of each column
    notes: list[str]  # what else was done
    doubts: list[str]  # what only the reader can settle

    def guess(self, rows: "Data") -> float:
        """Score, on `rows`, always answering the commonest class or the mean of these rows."""
        fixed = (DummyClassifier() if self.classify else DummyRegressor()).fit(self.X, self.y)
        with warnings.catch_warnings(action="ignore"):  # of the classes that it never predicts
            metric = measure(fixed, rows.X, rows.y.to_numpy(), self.scoring)
        return metric.score(np.arange(len(rows.y)))

    @property
    def unit(self) -> float:
        """The metric's scale: 1 for a share, and for an error, that of always answering alike."""
        error = -self.guess(self)
        return error if error > 1e-12 else 1.0


def split(data: Data, random_state: int = 0) -> tuple[Data, Data]:
    """Return the training rows, and a third of the subjects to hold out, balanced by class.

    Examples
    --------
    >>> import pandas as pd
    >>> from owa_lib.notebook import your_data
    >>> data = your_data.read(pd.DataFrame({"x": range(0, 600, 10), "y": [0, 1] * 30}), "y")
    >>> [len(part.y) for part in your_data.split(data)]
    [40, 20]
    """
    subjects = pd.Series(find_subjects(data.X, data.subjects, y=data.y), data.y.index)
    strata = pd.factorize(data.y, sort=True)[0] if data.classify else np.zeros(len(data.y), int)
    held = deal_folds(subjects.to_numpy(), strata, 3, random_state) == 0

    def take(rows: np.ndarray) -> Data:
        y, g = data.y[rows], None if data.g is None else data.g[rows]
        if y.nunique() < (data.y.nunique() if data.classify else 2):
            raise ValueError(
                f"Some values of {y.name!r} belong to too few subjects, or distinct rows, to be "
                "both trained on and held out. Merge the smallest classes, or bring more rows."
            )
        return replace(data, X=data.X[rows], y=y, g=g, subjects=subjects[rows])

    return take(~held), take(held)
