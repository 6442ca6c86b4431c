"""On which rows a search measures a shape's gain, and which of several clear gains it prefers."""

from collections.abc import Sequence

import numpy as np

from .._compare import sign_flip_test
from .._scoring import Mean, Metric
from .strays import APART, find_strays
from .tested import Tested
from .weights import rarest

CUTS = (1, 0.7, 0.5, 0.35, 0.25)  # of `rare`: a smaller minority would be diluted in one cut
EXCHANGE = 1.5  # what the strays must gain, for each point that the other rows lose
DOUBT = 30  # strays of a class at which its own score counts as much as that of all strays


class Judge:
    """Judges on the first so many of `tests`, for each of `sizes`. The clearest gain wins."""

    def __init__(self, tested: Tested, tests: np.ndarray, sizes: Sequence[int]) -> None:
        self.tested, self.tests = tested, tests
        self.cuts = [tests[:size] for size in sizes]

    def gains(self, metrics: list[Metric], baseline: Metric, cut: np.ndarray) -> np.ndarray:
        """Return a row of gains for each metric, with a column for each test of the cut."""
        return self.tested.gains(metrics, baseline, cut)

    def test(
        self, metrics: list[Metric], baseline: Metric, eligible: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return z by cut and metric, and each metric's p-value among the eligible ones."""
        gains = [self.gains(metrics, baseline, cut) for cut in self.cuts]
        units = baseline.units(self.tested.subjects)[self.tests]
        return sign_flip_test(gains, units, eligible, seed)

    def worst(self, metrics: list[Metric]) -> np.ndarray | None:
        """Return each metric's worst score, if that and not z is to choose the winner."""
        return None


class StrayJudge(Judge):
    """Judges on the strays. Of the clear gains, the one with the best worst cell wins.

    A cell is a class's strays, or the rest of that class.
    """

    def __init__(self, tested: Tested, strays: np.ndarray) -> None:
        super().__init__(tested, np.flatnonzero(strays), [strays.sum()])
        self.rest = np.flatnonzero(~strays)

    def gains(self, metrics: list[Metric], baseline: Metric, cut: np.ndarray) -> np.ndarray:
        """Return the gains, less a multiple of what the other rows lose.

        Strays with wrong labels are won only by losing as large a share of the rows around them.
        """
        rest = np.array([self.tested.score(metric, self.rest) for metric in [baseline, *metrics]])
        lost = np.fmax(rest[0] - rest[1:], 0)
        return super().gains(metrics, baseline, cut) - EXCHANGE * lost[:, None]

    def _worst_cell(self, metric: Metric) -> float:
        score, y = self.tested.score, self.tested.y
        of_strays = score(metric, self.tests)
        cells = [of_strays, score(metric, self.rest)]
        # Any other metric may have no meaning within one class.
        for label in np.unique(y) if isinstance(metric, Mean) else ():
            strays, rest = (tests[y[tests] == label] for tests in (self.tests, self.rest))
            if len(strays):
                trust = len(strays) / (len(strays) + DOUBT)
                cells.append(trust * score(metric, strays) + (1 - trust) * of_strays)
            if len(rest) >= DOUBT:
                cells.append(score(metric, rest))
        return min(cells)

    def worst(self, metrics: list[Metric]) -> np.ndarray:
        """Return each metric's score on its worst cell."""
        return np.array([self._worst_cell(metric) for metric in metrics])


class NoJudge(Judge):
    """Finds no gain, since the rare rows are only the tails of their classes."""

    def gains(self, metrics: list[Metric], baseline: Metric, cut: np.ndarray) -> np.ndarray:
        """Return zeros."""
        return np.zeros((len(metrics), len(cut)))


def _rarest_tests(tested: Tested, rarity: np.ndarray, share: float) -> np.ndarray:
    """Mark the tests of the rarest rows. A row counts once, however often it is tested."""
    _, first, row = np.unique(tested.rows, return_index=True, return_inverse=True)
    return rarest(rarity[first], share)[row]


def on_known_rows(tested: Tested, mask: np.ndarray) -> Judge:
    """Judge on a minority that the user has named."""
    tests = np.flatnonzero(mask[tested.rows])
    if not len(tests):
        raise ValueError("cv never tests a row of rare_mask. Use folds that test every row.")
    return Judge(tested, tests[np.argsort(tested.rows[tests], kind="stable")], [len(tests)])


def on_rarest_rows(tested: Tested, rarity: np.ndarray, rare: float) -> Judge:
    """Judge on several cuts of the rarest rows."""
    sizes = sorted({int(_rarest_tests(tested, rarity, rare * cut).sum()) for cut in CUTS})
    return Judge(tested, np.lexsort([tested.rows, rarity])[: sizes[-1]], sizes)


def on_strays(
    tested: Tested, rarity: np.ndarray, rare: float, affinity: np.ndarray
) -> tuple[Judge, float]:
    """Judge on the strays if they stand apart from their classes, and say how far they do."""
    among = _rarest_tests(tested, rarity, rare)
    codes = np.asarray(tested.classes).searchsorted(tested.y)
    strays = find_strays(affinity, codes, among)
    if strays.outlying:
        return on_rarest_rows(tested, rarity, rare), strays.distance
    if strays.distance > APART:
        return StrayJudge(tested, strays.far), strays.distance
    return NoJudge(tested, np.flatnonzero(among), [among.sum()]), strays.distance
