"""Rules that turn cells, as people type them, into numbers, dates and labels.

A saved model carries a copy of this module, so it imports nothing from `owa_lib`.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Number
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

# Marks of a missing value, as `key` spells them. "None" and "NA" can be labels, but not numbers.
GAPS = frozenset(["", "?", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!"])
GAPS |= {"#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"}
NO_NUMBER = GAPS | {"na", "n.a", "none", "nil", "nat", "missing", "unknown", "-", "--", "---"}
NO_NUMBER |= {"inf", "-inf", "infinity", "-infinity"}

PUNCTUATION = str.maketrans("−–—‘’“”", "---''\"\"", "\u200b\ufeff")
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|zł|kr\.?|Rs\.?"
WORD = r"(?:[^\W\d_]|[%°/$€£¥₹₩₽₺]){1,12}(?:(?<=m)[23])?"
AMOUNT = re.compile(
    rf"(?P<front>[-+(~≈' ]*(?P<currency>{CURRENCY})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][-+]?\d+)?(?P<back>[-+)]?) ?"
    rf"(?P<unit>(?!(?:st|nd|rd|th)\b){WORD}(?: {WORD})?)?\.?\)?"
)
# By decimal mark: the whole part, with any marks between thousands, and then the fraction.
DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d\d\d?)*[{other}' ]\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
PLAIN = re.compile(r"-?\d+(\.\d+)?")
THREE_FIELDS = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)((?:[ T,].*)?)")
CLOCK = re.compile(r"(?:(\d+) days? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLEAR_DATE = re.compile(  # in which the day cannot be taken for the month
    rf"(?i)(?:19|20)\d\d-[01]\d$|(?:[a-z]+,? )?(?:\d\d?\w*[-./ ]+{MONTH}[-,/ ]+\d\d"
    rf"|{MONTH}[- ]\d\d?(?:st|nd|rd|th)?[-, ]+\d\d|{MONTH}[- ]\d{{4}})"
)


def spelling(cell: Any) -> str:
    """Write a cell as it looks, without padding. A gap is empty."""
    if not isinstance(cell, str):
        cell = "" if pd.isna(cell) is True else str(cell)
    return " ".join(normalize("NFC", cell).replace("\0", "").split())


def tidy(cell: Any) -> str:
    """Write a cell with plain letters, digits, dashes and quotes."""
    text = spelling(cell)
    return text if text.isascii() else normalize("NFKC", text).translate(PUNCTUATION).strip()


def key(cell: Any) -> str:
    """Spell alike what means the same: "Yes" and "yes.", or "007" and the 7.0 that pandas reads."""
    text = tidy(cell).casefold().rstrip(".")
    if PLAIN.fullmatch(text):
        text = text.rstrip("0").rstrip(".") if "." in text else text
        return text.lstrip("0") or "0"
    return text


def each(column: pd.Series, read: Callable[[Any], Any]) -> pd.Series:
    """Apply a function to a column, once for each distinct cell."""
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # cells that hold lists
        codes, distinct = pd.factorize(column.map(spelling))
    values = pd.Series([read(cell) for cell in distinct.tolist()], dtype=object)
    return values.iloc[codes].set_axis(column.index).rename(column.name)


def find_column(names: Iterable, wanted: Any) -> Any:
    """Return the name that is `wanted`, or else one that differs only in spelling."""
    names = list(names)
    close = [name for name in names if name == wanted] or [
        n for n in names if key(n) == key(wanted)
    ]
    if not close:
        raise ValueError(f"No column is called {wanted!r}. There are {names}.")
    return close[0]


def place(cells: pd.Series) -> str:
    """Name the first of some cells, by its column, line and value."""
    (value,) = cells.head(1).tolist()
    return f"Column {cells.name!r}, {cells.index.name or 'row'} {cells.index[0]}: {value!r}"


def unit_of(amount: re.Match) -> str:
    """Return what stands beside a number, such as "kg" or "$", in the singular."""
    return (amount["currency"] or "") + re.sub(r"(?<=\w{3})s$", "", amount["unit"] or "")


@dataclass(frozen=True)
class Numbers:
    """Reads numbers such as 1.234,5 or ($12) or 15%. A unit is dropped, and never converted."""

    gaps: frozenset = NO_NUMBER
    decimal: str = "."
    unit: str = ""
    whole: bool = False  # and written as 1.200, which pandas would take for a fraction

    def read(self, cell: Any) -> float | None:
        """Return a cell's number, NaN for a gap, and None if it is neither."""
        if key(cell) in self.gaps:
            return np.nan
        if isinstance(cell, Number):
            return None if self.whole and cell % 1 else float(cell)  # type: ignore[arg-type, operator]
        amount = AMOUNT.fullmatch(tidy(cell))
        digits = amount and DIGITS[self.decimal].fullmatch(amount["digits"])
        if not amount or not digits or unit_of(amount) not in ("", self.unit):
            return None
        whole = re.sub(r"\D", "", digits[1])
        value = float(f"0{whole}.{digits[2] or 0}{amount['power'] or ''}")
        return -value if set(amount["front"] + amount["back"]) & set("-(") else value

    def __call__(self, column: pd.Series) -> pd.Series:
        """Read a column."""
        remedy = "a number like those in the training file. Mend it, or read it with dtype=str"
        values, plain = np.empty(len(column)), self.plain(column)
        values[plain] = column[plain].astype(float)
        values[~plain] = _read_all(column[~plain], self.read, remedy)
        return pd.Series(values, column.index, name=column.name)

    def plain(self, column: pd.Series) -> np.ndarray:
        """Mark the cells that pandas reads as `read` would, and far faster."""
        numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
        codes = [float(gap) for gap in self.gaps if PLAIN.fullmatch(gap)]
        return np.isfinite(numbers) & ~np.isin(numbers, codes) & (self.decimal == ".")


@dataclass(frozen=True)
class Hours:
    """Reads times of day and durations, such as 10:30, as hours."""

    gaps: frozenset = NO_NUMBER

    def read(self, cell: Any) -> float | None:
        """Return a cell's hours, NaN for a gap, and None if it is neither."""
        if clock := CLOCK.fullmatch(tidy(cell)):
            return float(np.array(clock.groups("0"), dtype=float) @ [24, 1, 1 / 60, 1 / 3600])
        return np.nan if key(cell) in self.gaps else None

    def __call__(self, column: pd.Series) -> pd.Series:
        """Read a column."""
        return _read_all(column, self.read, "a time such as 10:30. Mend it").astype(float)


@dataclass(frozen=True)
class Dates:
    """Reads dates. `order` is "dmy", "mdy" or "ymd", and settles those such as 01/02/24."""

    gaps: frozenset = NO_NUMBER
    order: str | None = None

    def read(self, cell: Any) -> Any:
        """Return a cell's time, NaT for a gap, and None if it is neither."""
        text = tidy(cell)
        if key(cell) in self.gaps:
            return pd.NaT
        if fields := THREE_FIELDS.fullmatch(text):
            order = "ymd" if len(fields[1]) == 4 else self.order
            part = dict(zip(order or "", map(int, fields.group(1, 3, 4)), strict=False))
            if not part or part["m"] > 12 or part["d"] > 31:
                return None
            century = 0 if part["y"] > 99 else 1900 if part["y"] > 68 else 2000  # as in strptime
            text = f"{century + part['y']}-{part['m']:02}-{part['d']:02}{fields[5]}"
        elif not CLEAR_DATE.match(text):
            return None
        with suppress(ValueError):
            return pd.Timestamp(text)
        return None

    def __call__(self, column: pd.Series) -> pd.Series:
        """Read a column. Times that name a zone are brought to UTC."""
        times = _read_all(column, self.read, "a date like those in the training file. Mend it")
        return pd.to_datetime(times, utc=True).dt.tz_localize(None).dt.as_unit("us")


@dataclass(frozen=True)
class Labels:
    """Gives each label one spelling. A label that it has not met counts as missing."""

    spellings: dict = field(default_factory=dict)  # by key

    def __call__(self, column: pd.Series) -> pd.Series:
        """Read a column."""
        return each(column, lambda cell: self.spellings.get(key(cell)))


Rule = Numbers | Hours | Dates | Labels


def _read_all(column: pd.Series, read: Callable[[Any], Any], expected: str) -> pd.Series:
    values = each(column, read)
    if (odd := [value is None for value in values]).count(True):
        raise ValueError(f"{place(column[odd])} is not {expected}.")
    return values


def read_rows(rows: pd.DataFrame, rules: dict[str, Rule]) -> pd.DataFrame:
    """Read each column that has a rule. The others, and the order of the columns, do not matter."""
    if not isinstance(rows, pd.DataFrame):
        raise ValueError(f"Pass a pandas frame with the columns {list(rules)}.")
    columns = {name: rule(rows[find_column(rows, name)]).array for name, rule in rules.items()}
    return pd.DataFrame(columns, rows.index)
