"""Shapes: the function φ that gives the rarest share t of the rows the share φ(t) of the weight."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Shape = Callable[[Any], Any]


def _check_exponent(exponent: float) -> None:
    if not (isinstance(exponent, Real) and 0 < exponent <= 1):
        raise ValueError(f"exponent must be a number in (0, 1], got {exponent!r}.")


@dataclass(frozen=True)
class Identity:
    """The shape φ(t) = t: every row weighs the same.

    Examples
    --------
    >>> from owa_lib import Identity
    >>> Identity()([0.1, 0.5])
    array([0.1, 0.5])
    """

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """Return the share of the weight that the rarest share `t` of the rows holds."""
        return np.asarray(t, dtype=float) + 0.0


@dataclass(frozen=True)
class Power:
    """The shape φ(t) = t ** exponent, which is infinitely steep at the rarest row.

    Parameters
    ----------
    exponent : float
        In (0, 1]. The smaller it is, the more weight the rarest rows take.

    Examples
    --------
    >>> from owa_lib import Power
    >>> Power(0.5)([0.01, 0.25])
    array([0.1, 0.5])
    """

    exponent: float

    def __post_init__(self) -> None:
        _check_exponent(self.exponent)

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """Return the share of the weight that the rarest share `t` of the rows holds."""
        return np.asarray(t, dtype=float) ** self.exponent


@dataclass(frozen=True)
class PiecewiseLinear:
    """The paper's equation (4): the rarest share `prop` of the rows counts `p` times.

    The other rows share what weight is left, which is nothing when ``p * prop == 1``.

    Parameters
    ----------
    p : float
        Weight of a rare row, where the mean weight is 1. At most ``1 / prop``.
    prop : float
        Share of the rows that count as rare, in (0, 1).

    Examples
    --------
    >>> from owa_lib import PiecewiseLinear
    >>> PiecewiseLinear(4, 0.1)([0.05, 0.1, 1])
    array([0.2, 0.4, 1. ])
    """

    p: float
    prop: float

    def __post_init__(self) -> None:
        if not (isinstance(self.prop, Real) and 0 < self.prop < 1):
            raise ValueError(f"prop must be a number in (0, 1), got {self.prop!r}.")
        if not (isinstance(self.p, Real) and self.p >= 0):
            raise ValueError(f"p must be a number of at least 0, got {self.p!r}.")
        if self.p * self.prop > 1 + 1e-12:
            raise ValueError(
                f"p * prop = {self.p * self.prop:g} is above 1, which gives negative weights. "
                f"With prop={self.prop:g}, keep p at or below {1 / self.prop:g}."
            )

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """Return the share of the weight that the rarest share `t` of the rows holds."""
        knee = min(self.p * self.prop, 1.0)
        return np.interp(np.asarray(t, dtype=float), [0, self.prop, 1], [0, knee, 1])

    def __repr__(self) -> str:
        return f"PiecewiseLinear(p={self.p:.12g}, prop={self.prop:.12g})"


@dataclass(frozen=True)
class InverseS:
    """The shape φ(t) = tᵃ / (tᵃ + (1 − t)ᵃ), which favours the rarest and the commonest rows.

    The paper's Remark 1 asks for a shape that protects both ends. The formula is ours.

    Parameters
    ----------
    exponent : float, default=0.5
        The power a, in (0, 1]. The smaller it is, the more weight both ends take.

    Examples
    --------
    >>> from owa_lib import InverseS
    >>> InverseS(0.5)([0.1, 0.5, 0.9])
    array([0.25, 0.5 , 0.75])
    """

    exponent: float = 0.5

    def __post_init__(self) -> None:
        _check_exponent(self.exponent)

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """Return the share of the weight that the rarest share `t` of the rows holds."""
        t = np.asarray(t, dtype=float)
        return t**self.exponent / (t**self.exponent + (1 - t) ** self.exponent)


def paper_grid() -> list[Shape]:
    """List the 35 distinct, valid shapes among the paper's 45 pairs (p, prop).

    Six pairs give negative weights, and the five with p = 1 are all `Identity`.

    Returns
    -------
    list of shapes
        ``Identity()``, then `PiecewiseLinear` by p and by prop.

    Examples
    --------
    >>> from owa_lib import paper_grid
    >>> paper_grid()[:2]
    [Identity(), PiecewiseLinear(p=1.5, prop=0.1)]
    """
    pairs = [(half / 2, percent) for half in range(3, 11) for percent in range(10, 31, 5)]
    return [Identity(), *(PiecewiseLinear(p, pct / 100) for p, pct in pairs if p * pct <= 100)]
