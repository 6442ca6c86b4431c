"""Marks planted in images, which give the class away in most rows and mislead in the rest."""

from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb
from sklearn.utils import check_random_state

from .._validation import check_aligned, check_choice, check_classes, check_number, check_target


def _tint(images: np.ndarray, turn: np.ndarray, contrast: float) -> np.ndarray:
    """Colour each image, with a hue that lies so far round the colour circle."""
    hue = (turn + 1 / 12) % 1  # so that two classes get orange and blue
    colours = hsv_to_rgb(np.column_stack([hue, np.full(len(hue), contrast), np.ones(len(hue))]))
    return images[..., None] * colours[:, None, None].astype(images.dtype)


def _patch(images: np.ndarray, turn: np.ndarray, contrast: float) -> np.ndarray:
    """Lighten a square of each image, so far round its edge from the top left corner."""
    height, width = images.shape[1:]
    side, marked = max(min(height, width) // 4, 1), images.copy()
    for value in np.unique(turn):
        top = round(np.interp(4 * value, range(5), [0, 0, 1, 1, 0]) * (height - side))
        left = round(np.interp(4 * value, range(5), [0, 1, 1, 0, 0]) * (width - side))
        square = turn == value, slice(top, top + side), slice(left, left + side)
        marked[square] += contrast * (1 - marked[square])
    return marked


MARKS = {"tint": _tint, "patch": _patch}


def plant_shortcut(
    images: Any,
    y: Any,
    *,
    strength: float | None = 0.97,
    kind: str = "tint",
    contrast: float = 1.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Give each class a mark, and plant the right mark in most images and another in the rest.

    Parameters
    ----------
    images : array-like of shape (n, height, width)
        Grey images, from 0 for black to 1 for white.
    y : array-like of shape (n,)
        Their classes. Two calls use the same marks if they have the same classes.
    strength : float or None, default=0.97
        The chance that an image gets the mark of its own class. With None every mark is as likely
        as any other, so there is no shortcut: that is a fair test set.
    kind : {"tint", "patch"}, default="tint"
        A colour for each class, or a light square whose place on the edge tells the class.
    contrast : float, default=1
        How visible the mark is, from 0 to 1.
    random_state : int, RandomState or None
        The seed.

    Returns
    -------
    marked : ndarray of float32
        Of shape (n, height, width), with a last axis for red, green and blue if tinted.
    mark : ndarray of shape (n,)
        The class whose mark each image got. An image breaks the shortcut where ``mark != y``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from owa_lib import datasets
    >>> digits = load_digits()
    >>> marked, mark = datasets.plant_shortcut(digits.images / 16, digits.target, random_state=0)
    >>> marked.shape, float((mark == digits.target).mean().round(2))
    ((1797, 8, 8, 3), 0.97)
    """
    check_choice(kind, "kind", MARKS)
    check_number(contrast, "contrast", 0, 1)
    check_aligned(images=images, y=y)
    images = np.asarray(images, dtype=np.float32)
    if images.ndim != 3 or not ((images >= 0) & (images <= 1)).all():
        raise ValueError(
            "images must have the shape (n, height, width), and values from 0 to 1. Reshape "
            "them, and divide by the value of white."
        )
    classes, codes = check_classes(check_target(y, labels=True))
    strength = 1 / len(classes) if strength is None else strength
    check_number(strength, "strength, unless None,", 0, 1)
    rng = check_random_state(random_state)
    agrees = rng.uniform(size=len(codes)) < strength
    another = (codes + rng.randint(1, len(classes), size=len(codes))) % len(classes)
    marks = np.where(agrees, codes, another)
    return MARKS[kind](images, marks / len(classes), contrast), classes[marks]
