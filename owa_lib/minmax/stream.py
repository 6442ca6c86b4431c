"""The slides' online algorithm. `take_steps` is its loop, with the lines numbered as they are.

Its variants are in `losses.py`, the ways to pick a group in `selection.py`, and the ways to draw
a point in `sources.py`.
"""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from .._runtime import compiled, progress
from ._steps import descend, only
from .losses import Loss, add_gradient, push, worst
from .selection import AtRandom, UnderCaps, allow
from .sources import Source, Table

CHECKPOINTS = 256
STOP = -1  # in place of a label

# numba renews a loop on disk when its own file or its defaults change, but not for what it calls.
_CALLED = ["_compiling.py", "_steps.py", "_worst.py", "losses.py", "selection.py"]
_VERSION = crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _CALLED))


class Descent(NamedTuple):
    """Where the descent has got to, and how it goes on."""

    theta: np.ndarray
    theta_sum: np.ndarray  # of all the iterates so far
    picks: np.ndarray  # the steps that each cell has had
    step_size: float
    radius: float


class Scratch(NamedTuple):
    """What a step writes and then forgets."""

    x: np.ndarray  # the fresh point
    y: np.ndarray  # of length 1: its label
    gradient: np.ndarray
    rivals: np.ndarray  # marks the cells that the step may pick


@compiled(error_model="numpy")
def take_steps(
    descent: Descent,
    loss: Loss,
    selector: UnderCaps | AtRandom,
    scratch: Scratch,
    first_step: int,
    version: int = _VERSION,
) -> Iterator[int]:
    """Yield a group, learn from the point that the caller then puts in `x` and `y[0]`, and repeat.

    With pairs within groups, as in the slides, a cell is a group.
    """
    # 1. Input: θ, and the validation sets, which `loss` holds.
    # 2. Its buffers begin full: `Stream.run` sees to that.
    theta, theta_sum, picks, step_size, radius = descent
    x, y, gradient, rivals = scratch
    step, moved, cell = first_step, True, 0
    # 3. For t = 1, ..., T:
    while True:
        # 4. Find the cell that is worst on the validation sets. Its two groups take turns.
        if allow(selector, rivals, picks, step) or moved:  # else the last choice stands
            cell = only(rivals) if only(rivals) >= 0 else worst(loss, theta, rivals)
        group = loss.cells[cell, picks[cell] % 2]
        # 5. Sample one point of that group.
        yield group
        if y[0] == STOP:
            return
        # 6. Take the mean gradient of its pairs with the buffer.
        add_gradient(loss, gradient, theta, cell, group, x, y[0])
        # 7. Step, and project onto the ball.
        moved = descend(theta, gradient, step_size, radius, theta_sum)
        # 8. Put the point in the buffer: first in, first out.
        push(loss, group, x, y[0])
        picks[cell] += 1
        step += 1


class Stream:
    """One run of the algorithm: all that it needs to go on. It does not grow with the steps."""

    def __init__(self, loss: Loss, selector: UnderCaps | AtRandom, step_size: float, radius: float):
        self.loss, self.selector = loss, selector
        theta = np.zeros(loss.buffers.shape[-1] + loss.has_intercept)
        picks = np.zeros(len(loss.cells), dtype=int)
        self.descent = Descent(theta, np.zeros_like(theta), picks, step_size, radius)
        self.history = History(self.checkpoint())

    @property
    def step(self) -> int:
        """The steps taken so far."""
        return int(self.descent.picks.sum())

    def run(self, source: Source | Table, n_steps: int) -> None:
        """Fill any buffers that are not yet full, and take more steps."""
        source.fill_buffers()
        x, y, first = np.zeros(self.loss.buffers.shape[-1]), np.zeros(1, dtype=int), self.step
        rivals = np.zeros(len(self.loss.cells), dtype=bool)
        scratch = Scratch(x, y, np.zeros_like(self.descent.theta), rivals)
        steps = take_steps(self.descent, self.loss, self.selector, scratch, first)
        try:
            group = next(steps)
            for step in progress(range(first, first + n_steps), "steps"):
                if step == self.history.due:
                    self.history.add(self.checkpoint())
                y[0] = source.draw(group, step, x)
                group = next(steps)
        finally:  # numba frees a generator's arrays only if it comes to its end
            y[0] = STOP
            next(steps, None)

    def checkpoint(self) -> "Checkpoint":
        """Return where the run has got to."""
        mean = self.descent.theta_sum / max(self.step, 1)
        return Checkpoint(mean, self.descent.theta.copy(), self.descent.picks.copy())

    def tabulate(self, scale: np.ndarray, features: Any, groups: list) -> pd.DataFrame:
        """Tabulate the checkpoints and the latest step, with θ divided by the features' `scale`."""
        points, d = self.history.by_step() | {self.step: self.checkpoint()}, len(scale)
        means, lasts, picks = (np.array(part) for part in zip(*points.values(), strict=True))
        rows = np.c_[means[:, :d] / scale, lasts[:, :d] / scale, picks, self.loss.risks(means)]
        across = len(self.loss.cells) > len(groups)
        cells = [(groups[a], groups[b]) if across else groups[a] for a, b in self.loss.cells]
        keys = {"coef": features, "last_coef": features, "picks": cells, "risk": cells}
        columns = pd.MultiIndex.from_tuples([(k, v) for k, names in keys.items() for v in names])
        return pd.DataFrame(rows, pd.Index(points, name="step"), columns)

    def __setstate__(self, saved: dict) -> None:
        # A pickle may come back read-only, as it does from joblib's memory maps.
        self.__dict__.update(deepcopy(saved))


class Checkpoint(NamedTuple):
    """The mean of the iterates so far, the last of them, and each cell's count of steps."""

    mean: np.ndarray
    last: np.ndarray
    picks: np.ndarray


class History:
    """Evenly spaced checkpoints in a fixed room. When it fills, every other one is dropped."""

    def __init__(self, like: Checkpoint) -> None:
        self.columns = [np.zeros((CHECKPOINTS, len(part)), part.dtype) for part in like]
        self.count, self.stride, self.due = 0, 1, 1

    def add(self, checkpoint: Checkpoint) -> None:
        """Keep the checkpoint of the step that is `due`."""
        for column, part in zip(self.columns, checkpoint, strict=True):
            column[self.count] = part
        if self.count + 1 < CHECKPOINTS:
            self.count, self.due = self.count + 1, self.due + self.stride
            return
        halved = [column[1::2] for column in self.columns]
        self.columns = [np.concatenate([half, np.zeros_like(half)]) for half in halved]
        self.count, self.stride = CHECKPOINTS // 2, 2 * self.stride
        self.due += self.stride

    def by_step(self) -> dict[int, Checkpoint]:
        """Return the checkpoints that are kept."""
        return {
            (k + 1) * self.stride: Checkpoint(*(column[k] for column in self.columns))
            for k in range(self.count)
        }
