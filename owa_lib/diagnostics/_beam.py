"""The search for slices: a beam search over binned columns, repeated on the rows that are left."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from ._bins import Bins, CutBins
from ._losses import Losses
from ._scan import Scale, merit, narrow, scan

BEAM = 6  # slices of each length that are extended
BROAD = 0.1  # the share of the rows beyond which a slice is no more important for being larger
PAIR_WORK = 4e9  # multiplications that the look at all pairs of columns may take
MAX_PARTS = 1024  # coarse parts of columns that it crosses


class Term(NamedTuple):
    """A condition: its column, a boolean for each bin, and its price."""

    column: int
    chosen: np.ndarray
    price: float


class Candidate(NamedTuple):
    """Conditions on different columns, and the merit of the rows that meet them all."""

    merit: float
    terms: tuple[Term, ...]


def _best(candidates: list[Candidate], count: int) -> list[Candidate]:
    """Keep the best few, and only one on each set of columns, so that the beam stays varied."""
    kept: dict[frozenset, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: -round(candidate.merit, 6)):
        kept.setdefault(frozenset(term.column for term in candidate.terms), candidate)
    return list(kept.values())[:count]


class Search:
    """The rows on which slices are sought. Those of a slice that was found are set aside.

    A slice must have `least` weight. `tick` is called for each pass over the columns.
    """

    def __init__(
        self, bins: list[Bins], rows: np.ndarray, losses: Losses, least: float, tick: Callable
    ) -> None:
        self.tick = tick
        counted = losses.weights > 0
        self.codes = np.array([column.codes[rows[counted]] for column in bins])
        self.counts = np.array([column.count for column in bins])
        self.ordered = np.array([isinstance(column, CutBins) for column in bins])
        self.weight, centred = losses.weights[counted], losses.centred[counted]
        self.excess = self.weight * centred
        variance, third = (np.average(centred**k, weights=self.weight) for k in (2, 3))
        self.scale = Scale(variance, max(third / variance, 0.0), float(least), np.inf)
        self.broad = BROAD * self.weight.sum()
        self.column_price = np.log(len(bins))

    def _meet(self, terms: tuple[Term, ...]) -> np.ndarray:
        """Return the positions of the rows that meet every condition."""
        rows = np.arange(len(self.weight), dtype=np.uint32)
        for term in terms:
            rows = narrow(rows, self.codes[term.column], term.chosen)
        return rows

    def totals(self, terms: tuple[Term, ...]) -> tuple[float, float, float]:
        """Return a slice's excess loss, its weight and its price."""
        rows, price = self._meet(terms), float(sum(term.price for term in terms))
        return self.excess.take(rows).sum(), self.weight.take(rows).sum(), price

    def _judge(self, terms: tuple[Term, ...]) -> Candidate:
        return Candidate(merit(*self.totals(terms), self.scale), terms)

    def _scan(self, terms: tuple[Term, ...], paid: float) -> tuple[np.ndarray, ...]:
        self.tick()
        rows = self._meet(terms)
        excess, weight = self.excess.take(rows), self.weight.take(rows)
        return scan(self.codes, self.counts, self.ordered, rows, excess, weight, paid, self.scale)

    def _extend(self, terms: tuple[Term, ...]) -> list[Candidate]:
        """Return the best ways to add one condition."""
        paid = sum(term.price for term in terms)
        merits, prices, chosen = self._scan(terms, paid + self.column_price)
        merits[[term.column for term in terms]] = -np.inf
        return [
            Candidate(merits[j], (*terms, Term(j, chosen[j], prices[j] - paid)))
            for j in np.argsort(-merits.round(6), kind="stable")[:BEAM]
            if merits[j] > -np.inf
        ]

    def _polish(self, candidate: Candidate) -> Candidate:
        """Drop each condition in turn, or choose it afresh given the others, while that helps."""
        settled = 0  # conditions in a row that could not be bettered
        while settled < len(candidate.terms):
            first, *rest = candidate.terms
            others = tuple(rest)
            options = ([self._judge(others)] if others else []) + self._extend(others)
            best = _best([candidate, *options], 1)[0]
            if best.merit > candidate.merit + 1e-6:
                candidate, settled = best, int(len(best.terms) > len(others))
            else:
                candidate, settled = Candidate(candidate.merit, (*others, first)), settled + 1
        return candidate

    def _coarse_parts(self, j: int) -> Iterator[Term]:
        """Cut a column blindly: into its low, high and middle values, or its commonest ones."""
        shares = np.bincount(self.codes[j], self.weight, 256) / self.weight.sum()
        parts = [np.arange(256) == k for k in np.flatnonzero(shares[: self.counts[j] - 1] > 0.05)]
        if self.ordered[j]:
            place = np.r_[np.nan, np.cumsum(shares[1:]) - shares[1:] / 2 + shares[0] / 2]
            parts = [place < 0.4, place > 0.6, np.abs(place - 0.5) < 0.2, np.isnan(place)]
        price = self.column_price + np.log(self.counts[j]) + 1  # no less than a scan would ask
        return (Term(j, part, price) for part in parts if 0.05 < shares @ part < 0.95)

    def pairs(self) -> list[tuple[Term, ...]]:
        """Cross coarse parts of all columns, for the failures of which no one column shows a sign.

        If there are too many, the columns that come first by themselves are taken, and fewer rows.
        """
        order = np.argsort(-self._scan((), 0.0)[0].round(6), kind="stable")
        parts = [part for j in order[:MAX_PARTS] for part in self._coarse_parts(j)][:MAX_PARTS]
        if not parts:
            return []
        step = int(np.ceil(len(self.weight) * max(len(parts), 256) ** 2 / PAIR_WORK))
        inside = np.array([part.chosen[self.codes[part.column, ::step]] for part in parts], "f4")
        excess, weight = (
            inside * values[::step].astype("f4") @ inside.T for values in (self.excess, self.weight)
        )
        columns = np.array([part.column for part in parts])
        clarity = np.where(columns[:, None] < columns, excess / np.sqrt(weight + 1), 0).ravel()
        top = np.argsort(-clarity, kind="stable")[: 2 * BEAM]
        return [(parts[k // len(parts)], parts[k % len(parts)]) for k in top if clarity[k] > 0]

    def best(self, depth: int, pairs: list[tuple[Term, ...]]) -> Candidate | None:
        """Return the slice of most merit with up to `depth` conditions, if any has enough rows."""
        beam, winners = [Candidate(0.0, ())], []
        for length in range(1, depth + 1):
            found = [longer for candidate in beam for longer in self._extend(candidate.terms)]
            if length == 2:
                found += map(self._polish, _best([self._judge(pair) for pair in pairs], 2))
            if beam := _best(found, BEAM):
                beam[0] = self._polish(beam[0])
                winners.append(beam[0])
        return max(winners, key=lambda winner: round(winner.merit, 6), default=None)

    def set_aside(self, terms: tuple[Term, ...]) -> None:
        """Leave a slice's rows out of later searches."""
        left = np.ones(len(self.weight), dtype=bool)
        left[self._meet(terms)] = False
        self.codes = self.codes.compress(left, axis=1)
        self.excess, self.weight = self.excess[left], self.weight[left]


def _sharpen(search: Search, found: Candidate, depth: int, pairs: list) -> Candidate:
    """Put a narrower slice in the place of a broad one, if its rows are clearly worse still."""
    excess, weight, _ = search.totals(found.terms)
    if weight <= search.broad:
        return found
    capped = copy(search)
    capped.scale = search.scale._replace(most=search.broad)
    sharp = capped.best(depth, pairs) or found
    own_excess, own_weight, price = search.totals(sharp.terms)
    beyond = own_excess - own_weight * excess / weight
    return sharp if merit(beyond, own_weight, price, search.scale) > 0 else found


def propose(search: Search, depth: int) -> Iterator[tuple[Term, ...]]:
    """Yield the best slice, then the best of the rows that are left, down to one of no merit."""
    pairs = search.pairs() if depth > 1 else []
    while (found := search.best(depth, pairs)) is not None:
        found = _sharpen(search, found, depth, pairs)
        yield tuple(sorted(found.terms, key=lambda term: term.column))
        if found.merit <= 0:
            return
        search.set_aside(found.terms)
