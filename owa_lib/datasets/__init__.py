"""Generators of the book's examples, and real data sets."""

from .gaussian import GaussianGroups, make_gaussian_groups
from .real import fetch
from .shortcuts import plant_shortcut
from .sources import NAMES, UCI_NAMES
from .synthetic import make_rare_clusters, make_spurious

__all__ = [
    "NAMES",
    "UCI_NAMES",
    "GaussianGroups",
    "fetch",
    "make_gaussian_groups",
    "make_rare_clusters",
    "make_spurious",
    "plant_shortcut",
]
