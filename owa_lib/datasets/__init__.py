"""Generators of the book's examples, and six data sets of the UCI repository."""

from .synthetic import make_rare_clusters
from .uci import UCI_NAMES, fetch

__all__ = ["UCI_NAMES", "fetch", "make_rare_clusters"]
