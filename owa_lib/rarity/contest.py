"""Whether any shape clearly beats the unweighted model, on out-of-fold scores."""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._compare import refitted_change
from .._folds import Split
from .._runtime import map_jobs
from .._scoring import Outputs, methods_needed
from . import judges
from .strays import affinities
from .tested import Tested
from .trial import Trials

PLAIN = 0  # the position of the unweighted model among the shapes
REFITS = 10  # of a noisy learner under each of two shapes, over all the folds together
STEADY = 0.01  # a refit's largest change, in spreads of the output, for a learner with no luck


class Outcome(NamedTuple):
    """What one split gives."""

    answers: list[Outputs]  # for each shape
    again: Outputs  # from a second fit of the unweighted model
    starved: np.ndarray
    order: np.ndarray  # the training rows' rarity
    rarity: np.ndarray | None  # the test rows'
    affinity: np.ndarray | None


def _try_shapes(
    trials: Trials, split: Split, rng: np.random.Generator, methods: list[str], by_rarity: bool
) -> Outcome:
    fold, rarity, affinity = trials.prepare(split), None, None
    classes = np.empty(0) if trials.classes is None else trials.classes
    if methods != ["predict"] and fold.weighted_classes.shape[1] < len(classes):
        raise ValueError("scoring needs every class in every training fold. Use fewer folds.")
    if by_rarity:
        rarity = trials.rarity(fold, split)
    if by_rarity and trials.ordering == "class_density":
        matrix, new, _ = fold.numbers
        affinity = affinities(matrix, classes.searchsorted(fold.train.y), len(classes), new)
    answers = [fold.answer(shape, methods) for shape in range(len(trials.shapes))]
    again = fold.answer_afresh(PLAIN, methods, rng)
    return Outcome(answers, again, fold.starved, fold.order, rarity, affinity)


def _refit(
    trials: Trials,
    split: Split,
    rng: np.random.Generator,
    order: np.ndarray,
    methods: list[str],
    shapes: list[int],
) -> list[Outputs]:
    fold = trials.prepare(split, order)
    return [fold.answer_afresh(shape, methods, rng) for shape in shapes]


def _differ(first: Outputs, second: Outputs, labels: bool) -> bool:
    """Tell whether two fits of one model differ by more than a change in the weights' digits."""
    for method, one in first.items():
        if labels and method == "predict":
            if (one != second[method]).any():
                return True
        elif np.abs(one - second[method]).max() > STEADY * one.std():
            return True
    return False


class Verdict(NamedTuple):
    """The end of a contest. Shapes go by their positions."""

    results: pd.DataFrame
    winner: int
    held_back: int | None  # a shape that would clearly beat the winner, but costs too much


class Contest:
    """Every shape against the first, the unweighted model, on the rows that some split tests."""

    def __init__(
        self,
        trials: Trials,
        splits: list[Split],
        scoring: Any,
        rare: float,
        mask: np.ndarray | None,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.trials, self.splits, self.seed, self.n_jobs = trials, splits, seed, n_jobs
        self.rng = np.random.default_rng(seed)
        self.methods = methods_needed(scoring, trials.estimator)
        self.tested = Tested(trials, splits, scoring)
        work = partial(_try_shapes, trials, methods=self.methods, by_rarity=mask is None)
        self.outcomes = self._map(work, "folds")
        by_shape = zip(*(outcome.answers for outcome in self.outcomes), strict=True)
        self.metrics = [self.tested.metric(answers) for answers in by_shape]
        self.separation = np.nan
        self.judge = self._judge(rare) if mask is None else judges.on_known_rows(self.tested, mask)

    def _map(self, work: Callable, label: str, *more: list) -> list[Any]:
        """Do some work on each split, with a generator of its own and its item of each list."""
        jobs = list(zip(self.splits, self.rng.spawn(len(self.splits)), *more, strict=True))
        return map_jobs(lambda job: work(*job), jobs, label, self.n_jobs)

    def _judge(self, rare: float) -> judges.Judge:
        """Find the rows that the ordering calls rare."""
        rarity = self.tested.by_row([outcome.rarity for outcome in self.outcomes])
        if self.outcomes[0].affinity is None:
            return judges.on_rarest_rows(self.tested, rarity, rare)
        affinity = np.concatenate([outcome.affinity for outcome in self.outcomes])
        judge, self.separation = judges.on_strays(self.tested, rarity, rare, affinity)
        return judge

    def _is_noisy(self) -> bool:
        labels = self.trials.classes is not None
        return any(_differ(each.answers[PLAIN], each.again, labels) for each in self.outcomes)

    def _confirm(self, shape: int, cut: np.ndarray) -> float:
        """Test one shape's gain on one cut again, on fits that had no part in choosing them."""
        n = max(ceil(REFITS / len(self.splits)), 2)
        # The check for luck has already refitted the unweighted model once.
        shapes = [shape] * n + [PLAIN] * (n - 1)
        work = partial(_refit, self.trials, methods=self.methods, shapes=shapes)
        by_split = self._map(work, "refits", [outcome.order for outcome in self.outcomes])
        refits = [*zip(*by_split, strict=True), [outcome.again for outcome in self.outcomes]]
        metrics = [self.tested.metric(answers) for answers in refits]
        pairs = zip(metrics[:n], metrics[n:], strict=True)
        gains = np.vstack([self.judge.gains([new], plain, cut) for new, plain in pairs])
        units = metrics[0].units(self.tested.subjects)
        return refitted_change(gains, units[cut], self.tested.folds[cut]).p_value

    def _scores(self) -> pd.DataFrame:
        score = self.tested.score
        table = pd.DataFrame({"shape": self.trials.shapes})
        table["rare"] = [score(metric, self.judge.tests) for metric in self.metrics]
        table["overall"] = [score(metric, self.tested.all) for metric in self.metrics]
        if (worst := self.judge.worst(self.metrics)) is not None:
            table["worst"] = worst
        return table.assign(drop=table["overall"][PLAIN] - table["overall"])

    def _challenge(
        self, table: pd.DataFrame, holder: int, eligible: np.ndarray, significance: float
    ) -> tuple[int | None, np.ndarray, np.ndarray]:
        """Return the best eligible shape that clearly beats `holder`, if any; z; and p-values."""
        z, p_value = self.judge.test(self.metrics, self.metrics[holder], eligible, self.seed)
        merit = (table["worst"].to_numpy() if "worst" in table else z.max(axis=0)).round(9)
        clear = eligible & (p_value <= significance) & (z.max(axis=0) > 0) & (merit > merit[holder])
        ranked = table.assign(merit=merit)[clear].sort_values(["merit", "overall"], ascending=False)
        return int(ranked.index[0]) if len(ranked) else None, z, p_value

    def decide(self, max_drop: float, significance: float) -> Verdict:
        """Choose the shape: the unweighted model, unless another clearly gains."""
        table = self._scores()
        whole = ~np.any([outcome.starved for outcome in self.outcomes], axis=0)
        eligible = whole & (table["drop"].to_numpy() <= max_drop)
        eligible[PLAIN] = True
        best, z, p_value = self._challenge(table, PLAIN, eligible, significance)
        p_value = np.where(eligible, p_value, np.nan)
        table = table.assign(eligible=eligible, z=z.max(axis=0), p_value=p_value, p_refit=np.nan)
        winner = best or PLAIN
        if winner != PLAIN and self._is_noisy():
            p_refit = self._confirm(winner, self.judge.cuts[z[:, winner].argmax()])
            table.loc[winner, "p_refit"] = p_refit
            winner = winner if p_refit <= significance else PLAIN
        dear, held_back = whole & ~eligible, None
        if dear.any():
            held_back = self._challenge(table, winner, dear, significance)[0]
        return Verdict(table, winner, held_back)
