"""Where a fitted model fails."""

from .audit import audit
from .features import rare_features
from .ranking import audit_ranking
from .slices import find_slices

__all__ = ["audit", "audit_ranking", "find_slices", "rare_features"]
