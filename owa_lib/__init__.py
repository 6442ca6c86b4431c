"""Models that do not fail the rare case or the small group."""

from . import datasets, plot
from ._compare import paired_change
from ._folds import find_subjects
from .aggregation import (
    andness,
    choquet_integral,
    effective_sample_size,
    owa,
    owa_weights,
    rank_weights,
    weighted_log_likelihood,
    worst_case_distribution,
)
from .diagnostics import audit, audit_ranking, find_slices, rare_features
from .minmax.active import ActiveSamplingClassifier
from .minmax.metrics import group_auc, pairwise_hinge, worst_group_auc, worst_group_auc_scorer
from .minmax.online import OnlineMinMaxRanker
from .minmax.ranker import MinMaxRanker, fairness_front
from .minmax.ranker_cv import MinMaxRankerCV
from .minmax.regression import MinMaxRegressor
from .rarity.density import density_scores
from .rarity.estimators import OWAClassifier, OWARegressor
from .rarity.neighbours import neighbour_scores
from .rarity.search import OWASearchCV, search_grid
from .rarity.sweep import pareto_front, screen, sweep
from .rarity.weights import rarity_weights
from .shapes import Identity, InverseS, PiecewiseLinear, Power, paper_grid

__all__ = [
    "ActiveSamplingClassifier",
    "Identity",
    "InverseS",
    "MinMaxRanker",
    "MinMaxRankerCV",
    "MinMaxRegressor",
    "OWAClassifier",
    "OWARegressor",
    "OWASearchCV",
    "OnlineMinMaxRanker",
    "PiecewiseLinear",
    "Power",
    "andness",
    "audit",
    "audit_ranking",
    "choquet_integral",
    "datasets",
    "density_scores",
    "effective_sample_size",
    "fairness_front",
    "find_slices",
    "find_subjects",
    "group_auc",
    "neighbour_scores",
    "owa",
    "owa_weights",
    "paired_change",
    "pairwise_hinge",
    "paper_grid",
    "pareto_front",
    "plot",
    "rank_weights",
    "rare_features",
    "rarity_weights",
    "screen",
    "search_grid",
    "sweep",
    "weighted_log_likelihood",
    "worst_case_distribution",
    "worst_group_auc",
    "worst_group_auc_scorer",
]
