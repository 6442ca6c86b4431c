"""The three variants of the online algorithm. Each class holds all that sets its variant apart.

A label is 1 for a positive and 0 for a negative. A cell is the group of the positives with the
group of the negatives. The methods `worst`, `add_gradient` and `push` are compiled into the loop in
`stream.py`, which is why a loss is a named tuple of arrays.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import row_norms

from .._validation import Matrix
from ._compiling import method
from ._steps import (
    DenseRows,
    SparseRows,
    add_hinge_gradient,
    add_log_loss_gradient,
    as_rows,
    copy_to,
    log_losses,
    times,
)
from ._worst import OUT, first_highest, worst_cell
from .linear import best_threshold
from .pairs import Hinge, Pairs

worst, add_gradient, push = method("worst"), method("add_gradient"), method("push")


class Arrays(NamedTuple):
    """What every loss holds: the validation rows, and the buffers."""

    rows: DenseRows | SparseRows  # group by group, and in each the negatives first
    starts: np.ndarray  # where each of those blocks starts
    cells: np.ndarray
    shares: np.ndarray  # of each cell's validation pairs, those that are (+, −)
    buffers: np.ndarray  # points, by group, buffer and slot
    labels: np.ndarray  # of those points
    pushed: np.ndarray  # how many points have come, by group and label


class Loss(Arrays):
    """What the algorithm asks of a variant."""

    buffer_labels: tuple[tuple[int, ...], ...] = ()  # what each of a group's buffers takes
    has_intercept = False  # as the last entry of θ
    ignores_base_rates = False  # if so, validation rows may be split off class by class
    patience = 10_000  # draws in a row that may miss a class which the loss `lacks`

    @classmethod
    def start(
        cls, Z: Matrix, positive: np.ndarray, codes: np.ndarray, cells: np.ndarray, size: int
    ) -> Self:
        """Take the validation rows, and make empty buffers of `size` points."""
        blocks, n_groups = 2 * codes + positive, cells.max() + 1
        slots = n_groups, len(cls.buffer_labels), size
        return cls(
            rows=as_rows(Z[np.argsort(blocks, kind="stable")]),
            starts=np.append(0, np.cumsum(np.bincount(blocks, minlength=2 * n_groups))),
            cells=cells,
            shares=np.ones(len(cells)),
            buffers=np.zeros((*slots, Z.shape[1])),
            labels=np.zeros(slots, dtype=int),
            pushed=np.zeros((n_groups, 2), dtype=int),
        )

    def counts(self) -> np.ndarray:
        """Count the validation rows by group and label."""
        return np.diff(self.starts).reshape(-1, 2)

    def codes_and_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each validation row's group, and whether it is positive."""
        blocks = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return blocks // 2, blocks % 2 == 1

    def is_filled(self, group: int) -> bool:
        """Tell whether a group's buffers are full."""
        pushed, size = self.pushed[group].tolist(), self.buffers.shape[2]
        return all(sum(pushed[k] for k in taken) >= size for taken in self.buffer_labels)

    @staticmethod
    def typical_gradient(Z: Matrix, positive: np.ndarray) -> float:
        """Return G, which sets the default step size."""
        raise NotImplementedError

    def measurable(self) -> np.ndarray:
        """Mark the groups that have the validation rows for a risk."""
        raise NotImplementedError

    def lacks(self, group: int, label: int) -> bool:
        """Tell whether a group can teach nothing until more points of a class have come."""
        raise NotImplementedError

    def risks(self, thetas: np.ndarray) -> np.ndarray:
        """Return each cell's validation risk, in a row for each θ."""
        raise NotImplementedError

    def intercept(self, theta: np.ndarray) -> float:
        """Return what to add to the scores, so that 0 parts the classes."""
        raise NotImplementedError

    def worst(self, theta: np.ndarray, rivals: np.ndarray) -> int:
        """Return the cell of highest risk among those marked. Ties go to the first."""
        raise NotImplementedError

    def add_gradient(
        self, out: np.ndarray, theta: np.ndarray, cell: int, group: int, x: np.ndarray, label: int
    ) -> None:
        """Add to `out` the gradient of the loss of a fresh point, which `group` gave for `cell`."""
        raise NotImplementedError

    def push(self, group: int, x: np.ndarray, label: int) -> None:
        """Put a point in its buffer, in place of the oldest."""
        raise NotImplementedError


class PairwiseLoss(Loss):
    """The default ranker: the mean hinge of (+, −) pairs, with a buffer for each class."""

    buffer_labels: tuple[tuple[int, ...], ...] = (0,), (1,)
    ignores_base_rates = True

    @staticmethod
    def typical_gradient(Z: Matrix, positive: np.ndarray) -> float:
        """Return the root-mean-square norm of a pair's difference."""
        norms = row_norms(Z, squared=True)
        cross = (positive / positive.sum()) @ Z @ ((~positive / (~positive).sum()) @ Z)
        return np.sqrt(max(norms[positive].mean() + norms[~positive].mean() - 2 * cross, 0)) or 1.0

    def measurable(self) -> np.ndarray:
        """Mark the groups that have both classes."""
        return self.counts().min(axis=1) > 0

    def lacks(self, group: int, label: int) -> bool:
        """Tell whether that buffer has yet to fill."""
        return self.pushed.item(group, label) < self.buffers.shape[2]

    def risks(self, thetas: np.ndarray) -> np.ndarray:
        """Average the loss over each cell's pairs."""
        (codes, positive), n_groups = self.codes_and_labels(), len(self.pushed)
        pairs = Pairs(positive, codes, n_groups, within=len(self.cells) == n_groups)
        Z = self.rows.matrix()
        hinges = [Hinge(pairs, Z @ theta).risks().ravel() for theta in thetas]
        return 1 - self.shares * (1 - np.array(hinges))

    def intercept(self, theta: np.ndarray) -> float:
        """Put 0 at the best balanced accuracy on the validation rows."""
        return -best_threshold(self.rows.matrix() @ theta, self.codes_and_labels()[1])

    worst = worst_cell

    def add_gradient(
        self, out: np.ndarray, theta: np.ndarray, cell: int, group: int, x: np.ndarray, label: int
    ) -> None:
        """Pair the point with the cell's buffer of the other class."""
        of_positives, of_negatives = self.cells[cell, 0], self.cells[cell, 1]
        if group != (of_positives if label else of_negatives):
            # The cell wants this group's other class, so the newest such point stands in.
            label = 1 - label
            x = self.buffers[group, label, (self.pushed[group, label] - 1) % self.buffers.shape[2]]
        other = (of_negatives, 0) if label else (of_positives, 1)
        add_hinge_gradient(out, theta, x, label, self.buffers[other], self.labels[other])

    def push(self, group: int, x: np.ndarray, label: int) -> None:
        """Use the buffer of the point's group and class."""
        slot = self.pushed[group, label] % self.buffers.shape[2]
        copy_to(self.buffers[group, label, slot], x)
        self.labels[group, label, slot] = label
        self.pushed[group, label] += 1


class PrintedLoss(PairwiseLoss):
    """The slides to the letter: two validation sets, and one buffer for each group.

    A pair (z, z′) has a hinge if z is positive and z′ negative. Any other pair costs 1.
    """

    buffer_labels = ((0, 1),)
    ignores_base_rates = False
    patience = 1000  # here each draw of the wait uses up a step

    @classmethod
    def start(
        cls, Z: Matrix, positive: np.ndarray, codes: np.ndarray, cells: np.ndarray, size: int
    ) -> Self:
        """Deal a group's rows to S and S′ by turns. Only S's positives meet S′'s negatives."""
        in_first = pd.Series(codes).groupby(codes).cumcount().to_numpy() % 2 == 0
        used = np.flatnonzero(in_first == positive)
        loss = super().start(Z[used], positive[used], codes[used], cells, size)
        all_pairs = np.bincount(codes, in_first) * np.bincount(codes, ~in_first)
        return loss._replace(shares=loss.counts().prod(axis=1) / all_pairs.clip(1))

    def lacks(self, group: int, label: int) -> bool:
        """Tell whether that class has never come."""
        return not self.pushed.item(group, label)

    def add_gradient(
        self, out: np.ndarray, theta: np.ndarray, cell: int, group: int, x: np.ndarray, label: int
    ) -> None:
        """Pair a positive with its group's whole buffer. A negative's loss is constant."""
        if label:
            add_hinge_gradient(out, theta, x, label, self.buffers[group, 0], self.labels[group, 0])

    def push(self, group: int, x: np.ndarray, label: int) -> None:
        """Use the group's one buffer."""
        slot = (self.pushed[group, 0] + self.pushed[group, 1]) % self.buffers.shape[2]
        copy_to(self.buffers[group, 0, slot], x)
        self.labels[group, 0, slot] = label
        self.pushed[group, label] += 1


class LogLoss(Loss):
    """Active sampling: the log loss of single points, with an intercept and no buffers."""

    has_intercept = True

    @staticmethod
    def typical_gradient(Z: Matrix, positive: np.ndarray) -> float:
        """Return the root-mean-square norm of a row with its 1."""
        return np.sqrt(row_norms(Z, squared=True).mean() + 1)

    def measurable(self) -> np.ndarray:
        """Mark the groups that have any rows."""
        return self.counts().sum(axis=1) > 0

    def lacks(self, group: int, label: int) -> bool:
        """Say no: a point of either class teaches by itself."""
        return False

    def risks(self, thetas: np.ndarray) -> np.ndarray:
        """Average the log loss over each group's rows."""
        Z = self.rows.matrix()
        return np.array([log_losses(Z @ t[:-1], t[-1], self.starts) for t in thetas])

    def intercept(self, theta: np.ndarray) -> float:
        """Return the one that was learnt."""
        return theta[-1]

    def worst(self, theta: np.ndarray, rivals: np.ndarray) -> int:
        """Compare the groups' log losses."""
        risks = log_losses(times(self.rows, theta[:-1]), theta[-1], self.starts)
        for group in range(len(risks)):
            risks[group] = risks[group] if rivals[group] else OUT
        return first_highest(risks)

    def add_gradient(
        self, out: np.ndarray, theta: np.ndarray, cell: int, group: int, x: np.ndarray, label: int
    ) -> None:
        """Take the point alone."""
        add_log_loss_gradient(out, theta, x, label)

    def push(self, group: int, x: np.ndarray, label: int) -> None:
        """Keep nothing."""
