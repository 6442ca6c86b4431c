"""Generators of the book's examples, and six data sets of the UCI repository."""

from .gaussian import GaussianGroups, make_gaussian_groups
from .synthetic import make_rare_clusters, make_spurious
from .uci import UCI_NAMES, fetch

__all__ = [
    "UCI_NAMES",
    "GaussianGroups",
    "fetch",
    "make_gaussian_groups",
    "make_rare_clusters",
    "make_spurious",
]
