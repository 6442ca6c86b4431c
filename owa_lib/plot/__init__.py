"""Pictures of results. Each function draws on an `ax`, returns it, and fits nothing."""

from ._style import COLOURS, MARKERS
from .cells import auc_table, roc_by_cell
from .fronts import fairness_front, pareto_front, ranker_front
from .plane import decision_boundary, rarity
from .reports import audit, audit_ranking
from .slices import slices

__all__ = [
    "COLOURS",
    "MARKERS",
    "auc_table",
    "audit",
    "audit_ranking",
    "decision_boundary",
    "fairness_front",
    "pareto_front",
    "ranker_front",
    "rarity",
    "roc_by_cell",
    "slices",
]
