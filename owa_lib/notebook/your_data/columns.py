"""Deciding what each column holds, and stopping where its cells can be read in two ways."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from .cells import (
    AMOUNT,
    CLEAR_DATE,
    CLOCK,
    CURRENCY,
    GAPS,
    NO_NUMBER,
    THREE_FIELDS,
    Dates,
    Hours,
    Labels,
    Numbers,
    Rule,
    each,
    key,
    place,
    spelling,
    tidy,
    unit_of,
)

MAX_UNITS = 6  # in a column, beyond which its cells are text, such as addresses
SERIAL_DATES = 32_874, 51_136  # 1990 to 2040, in the days that spreadsheets count
FEW = 20  # distinct values, up to which a column is never taken for an ID
ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$|^Unnamed: 0$")
NINES = [float("9" * k + tail) for k in range(2, 11) for tail in ("", ".9", ".99")]
CODES = [-1, -9, *NINES, *(-nines for nines in NINES)]  # which often stand for "not known"
PANDAS_GAPS = (
    "none",
    "na",
    "n/a",
    "null",
    "nan",
)  # possible labels, which pandas.read_csv turns into NaN


@dataclass
class Column:
    """A column's cells, and the rules that read them all: more than one if they are ambiguous."""

    cells: pd.Series
    rules: list[Rule]

    @property
    def rule(self) -> Rule:
        """The first of the rules."""
        return self.rules[0]


class Style(NamedTuple):
    """How numbers and dates are written, where that is known."""

    decimal: str | None = None
    order: str | None = None


def label_rule(cells: pd.Series, gaps: frozenset) -> Labels:
    """Give each label its commonest spelling."""
    spellings: dict[str, str] = {}
    counts = Counter(each(cells, spelling))
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        if key(text) not in gaps:
            spellings.setdefault(key(text), text)
    return Labels(spellings)


def _fitting(cells: pd.Series, rules: list, what: str) -> list[Rule]:
    """Keep the rules that read every cell. If none does, name the cell that stops the best."""
    failures = [cells[[rule.read(cell) is None for cell in cells]] for rule in rules]
    if all(map(len, failures)):
        odd, name = min(failures, key=len), cells.name
        raise ValueError(
            f"{place(odd)} is not {what} like the others. Mend it, or add to options one of "
            f"missing={{{name!r}: {odd.head(5).tolist()}}}, labels=[{name!r}] and drop=[{name!r}]."
        )
    return [rule for rule, failed in zip(rules, failures, strict=True) if not len(failed)]


def _number_rules(cells: pd.Series, gaps: frozenset) -> list[Rule]:
    amounts = each(cells, lambda cell: AMOUNT.fullmatch(tidy(cell))).dropna()
    units = amounts.map(unit_of)
    unit = units[units != ""].mode().get(0, "")
    rules = _fitting(cells, [Numbers(gaps, mark, unit) for mark in ".,"], "a number")
    # Beside 15% or 3k, a bare 0.2 is on an unknown scale. Beside $15 it is not.
    bare = cells.loc[units.index[units == ""]]
    if unit and not re.fullmatch(CURRENCY, unit) and len(bare := bare[rules[0](bare) != 0]):
        raise ValueError(
            f"{place(bare)} has no unit, but {cells[units.eq(unit).idxmax()]!r} has. Write them in "
            f"one unit, or add labels=[{cells.name!r}] or drop=[{cells.name!r}] to options."
        )
    return rules


def _date_rules(cells: pd.Series, gaps: frozenset) -> list[Rule]:
    if all(Dates(gaps).read(cell) is not None for cell in cells):
        return [Dates(gaps)]
    # A year of two digits comes first only in the manner of ISO 8601, with dashes.
    orders = ["dmy", "mdy"] + ["ymd"] * ("-" in tidy(cells.iloc[0])[:3])
    return _fitting(cells, [Dates(gaps, order) for order in orders], "a date")


def _is_date(text: str) -> re.Match | None:
    return THREE_FIELDS.fullmatch(text) or CLEAR_DATE.match(text)


def _rules(cells: pd.Series, gaps: frozenset) -> list[Rule] | None:
    """Return the rules for a column that mostly holds numbers, dates or times, or else None."""
    if cells.dtype == "category" or pd.api.types.infer_dtype(cells) == "boolean":
        return None
    plain = Numbers(gaps).plain(cells)
    if plain.any() and cells.dtype.kind in "iuf":
        return [Numbers(gaps)]
    if plain.any() and each(cells[~plain], key).isin(gaps).all():
        commas = Numbers(gaps, ",")
        also = all(commas.read(cell) is not None for cell in cells.unique())
        return [Numbers(gaps), commas] if also else [Numbers(gaps)]
    known = each(cells, tidy)[~each(cells, key).isin(gaps)]
    first = known.drop_duplicates()

    def mostly(looks: Callable[[str], Any]) -> bool:
        """Say whether over half of the cells, or of their distinct values, have this look."""
        alike = first[first.map(looks).notna()]
        return 2 * len(alike) > len(first) or 2 * known.isin(alike).sum() > len(known)

    if mostly(_is_date):
        return _date_rules(cells.loc[first.index], gaps)
    if mostly(CLOCK.fullmatch):
        return _fitting(cells.loc[first.index], [Hours(gaps)], "a time")
    units = {unit_of(amount) if amount else None for amount in first.map(AMOUNT.fullmatch)}
    # Where each value has words of its own, as in "1 poor" and "2 fair", the values are labels.
    if mostly(AMOUNT.fullmatch) and len(units) <= min(MAX_UNITS, max(len(first) - 1, 1)):
        return _number_rules(cells.loc[first.index], gaps)
    return None


def examine(cells: pd.Series, missing: frozenset, as_labels: bool = False) -> Column:
    """Find the rules that fit a column. `missing` holds the user's own marks of a gap."""
    if as_labels:
        return Column(cells, [label_rule(cells, missing | {""})])
    rules = _rules(cells, NO_NUMBER | missing)
    return Column(cells, rules or [label_rule(cells, GAPS | missing)])


def _manner(rule: Rule) -> str | None:
    return getattr(rule, "decimal", None) or getattr(rule, "order", None)


def shown_style(columns: list[Column]) -> Style:
    """Return the style that the columns with one reading show, if they agree."""
    written = [column for column in columns if column.cells.dtype.kind == "O"]
    shown = {_manner(column.rule) for column in written if len(column.rules) == 1}
    marks, orders = shown & {".", ","}, shown & {"dmy", "mdy", "ymd"}
    return Style(*(found.pop() if len(found) == 1 else None for found in (marks, orders)))


def settle(column: Column, style: Style, notes: list[str], points: bool) -> Rule:
    """Choose a column's rule. With `points`, 1.200 is a fraction unless the style says not."""
    if len(column.rules) == 1:
        return column.rule
    cells = column.cells.drop_duplicates()
    readings = pd.DataFrame({k: rule(cells) for k, rule in enumerate(column.rules)})
    chosen = [rule for rule in column.rules if _manner(rule) in style]
    unclear = cells[readings.ne(readings[0], axis=0).any(axis=1) & readings[0].notna()]
    if not len(unclear):
        return (chosen or column.rules)[0]
    numbers = isinstance(column.rule, Numbers)
    dotted = numbers and "." in unclear.iloc[0]
    if not chosen and not (points and dotted):
        option = "decimal" if numbers else "dates"
        ways = [f"{option}={_manner(r)!r} for {show(r(unclear).iloc[0])}" for r in column.rules]
        raise ValueError(f"{place(unclear)} is ambiguous. Add to options {', or '.join(ways)}.")
    rule = (chosen or column.rules)[0]
    notes.append(f"{place(unclear)} was read as {show(rule(unclear).iloc[0])}, and the rest alike.")
    if dotted and isinstance(rule, Numbers) and rule.decimal == ",":
        return replace(rule, whole=True)
    return rule


def show(value: float | pd.Timestamp) -> str:
    """Write a number or a date so that it has one reading."""
    return f"{value.day} {value:%b %Y}" if isinstance(value, pd.Timestamp) else f"{value:.10g}"


def describe(values: pd.Series) -> str:
    """Give the range of numbers or dates, or the count of labels with the commonest and rarest."""
    if values.dtype.kind in "fM":
        return f"{show(values.min())} to {show(values.max())}"
    counts = values.value_counts().sort_index().sort_values(kind="stable")
    ends = [f"{str(label)[:30]!r} ({n:,})" for label, n in counts.iloc[[-1, 0]].items()]
    return f"{len(counts):,} labels, from {' to '.join(ends)}"


def named_id(cells: pd.Series) -> bool:
    """Say whether a column's name marks it as an ID."""
    return bool(ID_NAME.search(str(cells.name)))


def useless(values: pd.Series) -> str | None:
    """Say why a model can learn nothing from a column, if that is so."""
    known = values.dropna()
    distinct = known.nunique()
    if values.nunique(dropna=False) == 1:
        return "constant" if distinct else "empty"
    if distinct <= FEW:
        return None
    if named_id(values):
        return "an ID"
    if values.dtype.kind == "f" and distinct == len(known) and (known % 1 == 0).all():
        return "a row number" if known.max() - known.min() < 1.2 * distinct else None
    return "an ID or free text" if values.dtype.kind == "O" and distinct > len(known) / 2 else None


def suspect_codes(values: pd.Series) -> list[float]:
    """List numbers such as −999 that stand apart from the rest, by their sign or their size."""
    codes = values[values.isin(CODES)].unique()
    rest = values[~values.isin(codes)].dropna()
    if rest.nunique() < 2:
        return []
    low, high, reach = rest.min(), rest.max(), 3 * rest.std()
    return [
        code
        for code in sorted(codes)
        if (code < 0 <= low and rest.nunique() > 10) or not low - reach < code < high + reach
    ]


def remarks(cells: pd.Series, values: pd.Series, rule: Rule) -> list[str]:
    """Say what a rule did to a column, beyond reading plain values."""
    text, said = each(cells, tidy), []
    if marks := sorted(set(text[values.isna()]) - {""}):
        said.append(f"read as missing: {marks[:5]}")
    if isinstance(rule, Labels):
        merged = values.notna() & (text != each(values, tidy))
        if merged.any():
            said.append(
                f"merged spellings, as {text[merged].iloc[0]!r} with {values[merged].iloc[0]!r}"
            )
    if isinstance(rule, Numbers) and values.dtype.kind == "f":
        said += [f"in {rule.unit}"] * bool(rule.unit)
        if values.dropna().between(*SERIAL_DATES).all():
            said.append("if these are a spreadsheet's dates, they serve as they are")
        if text.str.match(r"0\d").any():
            said.append("has leading zeros: if these are codes, list it under labels")
        if len(open_ended := text[text.str.contains(r"\d\+")]):
            said.append(f"{open_ended.iloc[0]!r} read as {show(rule(open_ended).iloc[0])}")
    return said


def for_pandas(rule: Rule, values: pd.Series, notes: list[str]) -> Rule:
    """Let a label such as "None" come back from the NaN that pandas makes of it in new rows."""
    spellings = rule.spellings if isinstance(rule, Labels) else {}
    lost = [spellings[word] for word in PANDAS_GAPS if word in spellings]
    if len(lost) == 1 and values.notna().all():
        return Labels(spellings | {"": lost[0]})
    if lost:
        notes.append(
            f"Column {values.name!r} tells {lost[0]!r} from a gap, which pandas does not. Read new "
            "rows with keep_default_na=False."
        )
    return rule
