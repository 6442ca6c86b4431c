"""Where an online step gets its point: from the user's function, or from a table.

Both fill a loss's first buffers. Their `draw` then writes a standardised point to `out`, and
returns its label: 1 for a positive and 0 for a negative.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._scaling import divide, shift
from .._validation import Matrix
from ._steps import standardise, uniform
from .losses import Loss


class Coding(NamedTuple):
    """What the validation rows fix about a point: its groups, classes, columns and units."""

    groups: list
    classes: list
    names: list  # of the features, if they have any
    centre: np.ndarray
    scale: np.ndarray


def _plain(x: Any, names: list) -> Any:
    """Take a point out of a sparse row, or out of pandas in the order of the features."""
    if isinstance(x, pd.Series | pd.DataFrame):
        return (x if not names or x.keys().tolist() == names else x[names]).to_numpy()
    return x.toarray() if sparse.issparse(x) else x


class Source:
    """Fresh points from ``function(group)``. A bad one is refused before it touches the state.

    `waited` counts, by group and label, the draws in a row that have missed a class.
    """

    def __init__(
        self, function: Callable[[Any], Any], coding: Coding, loss: Loss, waited: list[list[int]]
    ) -> None:
        self.function, self.loss, self.waited = function, loss, waited
        self.groups, self.classes, self.names, self.centre, self.scale = coding
        self.watched = set(range(len(self.groups)))  # the groups that may still lack a class
        self.shapes = (len(self.scale),), (1, len(self.scale))

    def fill_buffers(self) -> None:
        """Draw from each group until its buffers are full."""
        x = np.zeros(len(self.scale))
        for group in range(len(self.groups)):
            while not self.loss.is_filled(group):
                label = self.draw(group, 0, x)
                self.loss.push(group, x, label)

    def draw(self, group: int, step: int, out: np.ndarray) -> int:
        """Call the function once."""
        point = self.function(self.groups[group])
        try:
            x, y = point
            x = np.asarray(x if isinstance(x, np.ndarray) else _plain(x, self.names), float)
            if x.shape not in self.shapes:
                raise ValueError(f"x has shape {x.shape}")
            if not standardise(x.ravel(), self.centre, self.scale, out):
                raise ValueError("x has NaN or infinity")
            if y not in self.classes:
                raise ValueError(f"y is {y!r}")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"draw({self.groups[group]!r}) must return (x, y), with {len(out)} finite numbers "
                f"in x and y among {self.classes}, but: {error}. What was learnt is kept; call "
                "fit_stream to go on."
            ) from error
        label = self.classes.index(y)
        if group in self.watched:
            self._count_the_wait(group, label)
        return label

    def _count_the_wait(self, group: int, label: int) -> None:
        """Give up on a group that goes too long without a class that the loss lacks."""
        waited, other = self.waited[group], 1 - label
        waited[label] = 0
        if self.loss.lacks(group, other):
            waited[other] += 1
            if waited[other] >= self.loss.patience:
                waited[other] = 0
                raise ValueError(
                    f"draw({self.groups[group]!r}) gave no {'positive' if other else 'negative'} "
                    f"point in {self.loss.patience:,} draws. Ranking needs both classes from "
                    "every group."
                )
        elif not self.loss.lacks(group, label):
            self.watched.remove(group)


class Table:
    """Rows drawn with replacement. `rng` picks the first buffers, and `seed` the later rows."""

    def __init__(
        self, table: tuple[Matrix, Any, Any], coding: Coding, loss: Loss, rng: Any, seed: int
    ) -> None:
        X, positive, codes = table
        self.Z, self.labels = divide(shift(X, coding.centre), coding.scale), positive.astype(int)
        self.groups, self.loss, self.rng, self.seed = coding.groups, loss, rng, seed
        ends = np.cumsum(np.bincount(codes))
        self.members = np.split(np.argsort(codes, kind="stable"), ends[:-1])

    def _read(self, row: int, out: np.ndarray) -> int:
        Z = self.Z
        if isinstance(Z, np.ndarray):
            out[:] = Z[row]
        else:
            stored = slice(Z.indptr[row], Z.indptr[row + 1])
            out.fill(0)
            out[Z.indices[stored]] = Z.data[stored]
        return self.labels.item(row)

    def fill_buffers(self) -> None:
        """Fill each buffer from its group's rows of the classes that it takes."""
        *_, size, n_features = self.loss.buffers.shape
        x = np.zeros(n_features)
        for group, rows in enumerate(self.members):
            for taken in self.loss.buffer_labels:
                pool = rows[np.isin(self.labels[rows], taken)]
                if not len(pool):
                    raise ValueError(
                        f"Group {self.groups[group]!r} has no training rows of one class. Give it "
                        "more rows, or merge it with another group."
                    )
                for row in self.rng.choice(pool, size):
                    label = self._read(row, x)
                    self.loss.push(group, x, label)

    def draw(self, group: int, step: int, out: np.ndarray) -> int:
        """Pick one of the group's rows."""
        rows = self.members[group]
        luck = uniform(self.seed, 2 * step + 1)  # the even counters pick a baseline's cells
        return self._read(rows.item(int(luck * len(rows))), out)
