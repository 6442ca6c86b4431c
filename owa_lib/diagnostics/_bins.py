"""Each column as a few numbered bins, and any choice of those bins as a condition in words.

Bin 0 holds the missing values. A column of numbers or dates is cut at round values. A column of
categories has a bin for each common one, and a last bin for all the others.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._tables import DATES, as_category, count_levels, is_ordered
from .rules import Among, Condition, Place, Range, numbers

MAX_DISTINCT = 128  # values of a column, up to which each has a bin of its own
MARKS = 96  # quantiles, between which any other column is cut
MAX_LEVELS = 254  # with the missing values and the others, as many as a byte can number
MIN_LEVEL = 5  # rows. An ID, or free text, has no value as common as that.
SHORT = 8  # characters of a number that is worth quoting in full


def _marks(known: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Return rising values, with one cut to fall between each and the next."""
    if len(distinct) <= MAX_DISTINCT:
        return distinct
    # Closer together in the tails, where a small slice needs a finer cut.
    shares = np.sin(np.linspace(0, np.pi / 2, MARKS)) ** 2
    marks = np.unique(known[np.round(shares * (len(known) - 1)).astype(int)])
    # A very common value, such as 0, gets a bin of its own.
    first, after = known.searchsorted(marks), known.searchsorted(marks, "right")
    common = distinct.searchsorted(marks[after - first > len(known) / 16])
    return np.union1d(marks, distinct[np.clip([common - 1, common + 1], 0, len(distinct) - 1)])


def round_numbers(marks: np.ndarray) -> np.ndarray:
    """Return the number with the fewest digits from each mark up to, but short of, the next."""
    finite = np.nan_to_num(marks)
    low, high = finite[:-1], finite[1:]
    cuts = np.where((low <= 0) & (high > 0), 0.0, np.nan)
    with np.errstate(all="ignore"):
        # Under an infinity any number will do, so take one of the size of its neighbour.
        ends = np.abs(np.where(np.isinf(marks), 0, marks).astype(float))
        size = np.floor(np.log10(np.maximum(np.maximum(ends[:-1], ends[1:]), 1e-280)))
        start = np.where(np.isinf(marks[:-1]), high - 10**size, low).astype(float)
        for digits in range(16):
            if not np.isnan(cuts).any():
                break
            up, down = 10 ** np.maximum(size - digits, 0), 10 ** np.maximum(digits - size, 0)
            for step in (0, 1):
                tried = (np.floor(start * down / up) + step) * up / down
                seen = tried.astype(marks.dtype)  # as the column will be compared with it
                cuts = np.where(np.isnan(cuts) & (low <= seen) & (seen < high), tried, cuts)
    return np.where(np.isnan(cuts), low, cuts)


def round_dates(marks: np.ndarray) -> np.ndarray:
    """Return the roundest moment, in seconds, after each mark and no later than the next."""
    low, high = marks[:-1], marks[1:]
    cuts, moments = np.full(len(low), np.nan), np.floor(high).astype(np.int64).astype("M8[s]")
    for unit in ("Y", "M", "D", "h", "m", "s"):
        tried = moments.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64)
        cuts = np.where(np.isnan(cuts) & (tried > low), tried, cuts)
    return cuts[~np.isnan(cuts)]


def _number_text(value: Any) -> str:
    return str(value + 0).removesuffix(".0")  # adding 0 turns −0 into 0


def _date_text(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00").replace("T", " ")


def _level_text(level: Any) -> str:
    """Quote a category that could be taken for part of the sentence."""
    text = str(level)
    unclear = re.search(r"^$|^\s|\s$|[,{}\n]| and | or |^missing$", text)
    return repr(text) if unclear else text


@dataclass
class Bins:
    """A column's place, each row's bin, and the number of bins."""

    place: Place
    codes: np.ndarray
    count: int

    def describe(self, chosen: np.ndarray) -> tuple[Range | Among, str]:
        """Return the values in some of the bins after bin 0, and the words for them."""
        raise NotImplementedError

    def condition(self, chosen: np.ndarray) -> Condition:
        """Turn a boolean for each bin into the condition that those bins' rows meet."""
        missing, chosen = bool(chosen[0] and not self.codes.all()), chosen[1 : self.count]
        if not chosen.any():
            return Condition(self.place, Among(()), True, f"{self.place} is missing")
        if chosen.all():
            return Condition(self.place, Among((), True), False, f"{self.place} is not missing")
        values, words = self.describe(chosen)
        return Condition(self.place, values, missing, f"({words} or missing)" if missing else words)


@dataclass
class LevelBins(Bins):
    """Categories."""

    levels: pd.Index

    def describe(self, chosen: np.ndarray) -> tuple[Among, str]:
        """List the categories that are in or, if all the rare ones are in, those that are out."""
        negated = bool(chosen[-1])
        listed = tuple(self.levels[chosen[:-1] != negated])
        names = sorted(
            map(_level_text, listed), key=lambda name: (name.isdigit() * len(name), name)
        )
        text = ", ".join(names)
        if len(listed) == 1:
            return Among(listed, negated), f"{self.place} {'≠' if negated else '='} {text}"
        return Among(listed, negated), f"{self.place} {'not in' if negated else 'in'} {{{text}}}"


@dataclass
class CutBins(Bins):
    """Ordered values, between cuts."""

    cuts: np.ndarray
    unit: str

    def ends(self, chosen: np.ndarray) -> tuple[float | None, float | None]:
        """Return the cuts below and above a run of bins."""
        run, ends = np.flatnonzero(chosen), [None, *self.cuts.tolist(), None]
        return ends[run[0]], ends[run[-1] + 1]

    def between(self, low: str, high: str, signs: str) -> str:
        """Word a range. `signs` has the signs for above, for a lower end, and for an upper end."""
        if not high:
            return f"{self.place} {signs[0]} {low}{self.unit}"
        start = f"{low}{self.unit} {signs[1]} " if low else ""
        return f"{start}{self.place} {signs[2]} {high}{self.unit}"


@dataclass
class DateBins(CutBins):
    """Dates. A cut belongs to the bin above it, as midnight does to the day that it starts."""

    def describe(self, chosen: np.ndarray) -> tuple[Range, str]:
        """Give the first moment that is in, and the first that is out."""
        ends = self.ends(chosen)
        low, high = ("" if end is None else _date_text(end) for end in ends)
        return Range(*ends, with_low=True, with_high=False), self.between(low, high, "≥≤<")


@dataclass
class NumberBins(CutBins):
    """Numbers. A cut belongs to the bin below it."""

    sole: np.ndarray  # each bin's value, or NaN if it has several
    boolean: bool

    def describe(self, chosen: np.ndarray) -> tuple[Range, str]:
        """Give the range or, if it holds a single short value, that value."""
        value, *others = self.sole[chosen]
        if not others and np.isfinite(value) and len(text := _number_text(value)) <= SHORT:
            words = f"{self.place} = {bool(value) if self.boolean else text}{self.unit}"
            return Range(float(text), float(text), with_low=True), words
        ends = self.ends(chosen)
        low, high = ("" if end is None else _number_text(end) for end in ends)
        return Range(*ends), self.between(low, high, "><≤")


def _number_rows(values: np.ndarray, cuts: np.ndarray, side: Any) -> np.ndarray:
    codes = 1 + cuts.astype(values.dtype).searchsorted(values, side)
    return np.where(np.isnan(values), 0, codes).astype(np.uint8)


def _cut(column: pd.Series, place: Place) -> Bins:
    values, kind = numbers(column), pd.api.types.infer_dtype(column)
    known = np.sort(values[~np.isnan(values)])
    distinct = np.r_[known[:1], known[1:][known[1:] != known[:-1]]]
    marks = _marks(known, distinct)
    if kind in DATES:
        cuts, unit = round_dates(marks), " UTC" if getattr(column.dtype, "tz", None) else ""
        return DateBins(place, _number_rows(values, cuts, "right"), len(cuts) + 2, cuts, unit)
    cuts, unit = round_numbers(marks), " seconds" if column.dtype.kind == "m" else ""
    starts = np.r_[0, distinct.searchsorted(cuts.astype(values.dtype), "right"), len(distinct)]
    sole = np.where(np.diff(starts) == 1, np.r_[distinct, np.nan][starts[:-1]], np.nan)
    codes, sole = _number_rows(values, cuts, "left"), sole.astype(values.dtype)
    return NumberBins(place, codes, len(cuts) + 2, cuts, unit, sole, kind == "boolean")


def _list(column: pd.Series, place: Place) -> Bins:
    counts = count_levels(column)
    # In the order of their words, which is the same in every kind of table.
    counts = counts[counts.to_numpy() >= MIN_LEVEL].sort_index(key=lambda index: index.map(str))
    levels = counts.index[np.argsort(-counts.to_numpy(), kind="stable")[:MAX_LEVELS]]
    found = as_category(column, levels).codes.astype(int)
    codes = np.where(column.isna(), 0, 1 + np.where(found < 0, len(levels), found))
    return LevelBins(place, codes.astype(np.uint8), len(levels) + 2, levels)


def bin_column(column: pd.Series, place: Place) -> Bins:
    """Put a column's rows into bins. No target or loss has a say in them."""
    return _cut(column, place) if is_ordered(column) else _list(column, place)
