"""Which cells an online step may pick. It takes the worst of them, and a baseline allows one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._validation import check_choice, check_weights
from ._compiling import method
from ._steps import uniform

allow = method("allow")


class UnderCaps(NamedTuple):
    """Allows each cell until it has had its cap, which is a share of the steps."""

    caps: np.ndarray

    def allow(self, rivals: np.ndarray, picks: np.ndarray, step: int) -> bool:
        """Mark the allowed cells in `rivals`, and tell whether the marks changed."""
        changed = False
        for cell in range(len(rivals)):
            allowed = picks[cell] < self.caps[cell] * (step + 1)
            changed |= allowed != rivals[cell]
            rivals[cell] = allowed
        return changed


class AtRandom(NamedTuple):
    """Allows one cell, drawn by fixed chances."""

    cumulative: np.ndarray
    seed: int

    def allow(self, rivals: np.ndarray, picks: np.ndarray, step: int) -> bool:
        """Mark that cell alone."""
        luck, below = uniform(self.seed, 2 * step), 0.0  # the odd counters draw a table's rows
        for cell in range(len(rivals)):
            rivals[cell] = below <= luck < self.cumulative[cell]
            below = self.cumulative[cell]
        return True


def make_selector(
    selection: Any, cells: np.ndarray, groups: list, sizes: np.ndarray, caps: np.ndarray, seed: int
) -> UnderCaps | AtRandom:
    """Read the estimators' parameter `selection`. `sizes` counts each group's rows."""
    if isinstance(selection, Mapping):
        if set(selection) != set(groups):
            raise ValueError(f"selection must give a share to each of the groups {groups}.")
        shares = check_weights([selection[group] for group in groups], "selection")
    else:
        check_choice(selection, "selection, unless a dict,", ["worst", "uniform", "proportional"])
        if selection == "worst":
            return UnderCaps(caps)
        shares = np.ones(len(groups)) if selection == "uniform" else sizes
    across = len(cells) > len(groups)
    running = np.cumsum(shares[cells].prod(axis=1) if across else shares)
    return AtRandom(running / running[-1], seed)
