"""From a file to its table of cells: finding the header, and the rows that hold no data."""

import csv
import io
import re
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import pandas as pd
from bs4 import UnicodeDammit

from ..._tables import as_frame, is_frame
from .cells import AMOUNT, each, key, spelling, tidy

USUAL = ["utf-8", "windows-1252"]  # the encodings of a file that has no byte-order mark
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
TOP = 100  # rows among which the header is sought
TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean):?")

Rows = dict[int, list]  # each row's cells, by the number of its line


def count_rows(index: pd.Index) -> str:
    """Count some rows, and name the first few."""
    first = ", ".join(map(str, index[:3])) + ", …" * (len(index) > 3)
    plural = "s" * (len(index) > 1)
    return f"{len(index):,} row{plural} ({index.name}{plural} {first})"


def _separator(text: str, target: Any) -> str:
    """Ask DuckDB, and show it no title: a comma there would outweigh the table's semicolons."""
    lines = text.split("\n", 10 * TOP)[:-1] or [text]
    start = next((k for k, line in enumerate(lines) if _names(line, target)), len(lines) // 2)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=OFFLINE) as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(lines[start:]), "utf-8")
        query = "select Delimiter from sniff_csv(?, all_varchar=true, ignore_errors=true)"
        return database.execute(query, [str(sample)]).fetchall()[0][0]


def _names(line: str, target: Any) -> bool:
    pieces = re.split(r'[,;\t|"]', line)
    return len(pieces) > 1 and key(target) in map(key, pieces)


def _split(text: str, separator: str) -> Rows:
    """Split text into cells. DuckDB could, but it would not say which line each row came from."""
    rows, line = {}, 1
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            # A stray quote draws whole rows into one cell.
            inner = [] if reader.line_num == line else "".join(cells).split("\n")[1:-1]
            if inner and median(part.count(separator) for part in inner) >= max(len(cells) - 1, 1):
                raise csv.Error
            rows[line], line = cells, reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f'Line {line} opens a quote (") that it does not close. Mend it.'
        ) from None
    return rows


def _header(rows: Rows, target: Any) -> int | None:
    """Return the fullest line that names the target, since a title may name it too."""
    naming = [line for line in list(rows)[:TOP] if key(target) in map(key, rows[line])]
    return max(naming, key=lambda line: sum(map(bool, map(tidy, rows[line]))), default=None)


def _distinct(names: list) -> list[str]:
    """Name blank and repeated columns as pandas does, so that its frames will match."""
    seen: Counter = Counter()
    distinct = []
    for k, cell in enumerate(names):
        name = spelling(cell) or f"Unnamed: {k}"
        distinct.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct


def _below_header(rows: Rows, target: Any, names: list | None, notes: list[str]) -> pd.DataFrame:
    if not rows:
        raise ValueError("The file is empty. Check that it was saved in full.")
    header = 0 if names else _header(rows, target)
    if header is None:
        line = max(list(rows)[:TOP], key=lambda line: len(rows[line]))
        raise ValueError(
            f"No column is called {target!r}. Line {line} holds {rows[line][:50]}. If the file has "
            'no header, add names=[...] to options. If it is wrongly split, add separator=";".'
        )
    if names and len(names) > (width := max(map(len, rows.values()))):
        raise ValueError(f"names lists {len(names)} columns, and the file has {width}.")
    names = list(names or rows[header])
    if header > 1:
        notes.append(f"The header is on line {header}. What stands above it was left out.")
    rows = {line: cells for line, cells in rows.items() if line > header}
    for line, cells in rows.items():
        if any(map(tidy, cells[len(names) :])):
            raise ValueError(
                f"Line {line} has {len(cells)} cells for {len(names)} columns: {cells}. Put quotes "
                "around any cell that holds the separator, or name every column."
            )
    if short := [line for line, cells in rows.items() if 1 < len(cells) < len(names)]:
        notes.append(f"The last cells are missing in {count_rows(pd.Index(short, name='line'))}.")
    full = [(cells + [""] * len(names))[: len(names)] for cells in rows.values()]
    return pd.DataFrame(full, pd.Index(list(rows), name="line"), _distinct(names), dtype=object)


def _units_row(text: pd.DataFrame) -> bool:
    """Say whether the first row holds words, such as "kg", that recur nowhere and head numbers."""
    first = text.iloc[0][text.iloc[0] != ""]
    below = text[first.index].iloc[1:]
    numbers = below.head(5).map(AMOUNT.fullmatch).notna().all().any()
    words = not any(map(AMOUNT.fullmatch, first))
    return bool(numbers and words and not (below == first).any().any())


def _data_rows(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out the rows that are there for the eye."""
    text = table.apply(each, read=tidy)
    filled = (text != "").sum(axis=1)
    if not filled.any():
        raise ValueError("The table has no rows. Check that it was saved in full.")
    full = filled > min(1, filled.median() - 1)
    inside = full.cummax() & full[::-1].cummax()[::-1]
    first_cell = text.to_numpy()[range(len(text)), (text != "").to_numpy().argmax(axis=1)]
    says_total = each(pd.Series(first_cell, text.index), lambda c: bool(TOTAL.fullmatch(c.lower())))
    alone = (says_total.sum() == 1) & (text.index == text.index[inside][-1])
    reasons = {
        "blank": filled == 0,
        "a remark above or below the table": ~inside,
        "the header again": (text == [tidy(name) for name in text]).mean(axis=1) > 0.5,
        "units": (text.index == text.index[inside][0]) & _units_row(text[inside]),
        "totals": says_total.astype(bool) & (alone | (filled < filled.median())),
    }
    kept = pd.Series(True, table.index)
    for reason, rows in reasons.items():
        if (rows := kept & rows).any():
            notes.append(f"Left out {count_rows(table.index[rows])}: {reason}.")
        kept &= ~rows
    return table[kept]


def _read_text(
    path: Path, target: Any, encoding: str | None, separator: str | None, notes: list[str]
) -> tuple[Rows, str]:
    decoded = UnicodeDammit(path.read_bytes(), [encoding] if encoding else [], user_encodings=USUAL)
    if not decoded.unicode_markup:
        return {}, ""
    if decoded.contains_replacement_characters:
        raise ValueError(
            f"{path.name} is not text in a known encoding. Save it as CSV in UTF-8 or as .xlsx, or "
            'add its encoding to options, as in encoding="shift_jis".'
        )
    if not (used := decoded.original_encoding or "utf").lower().startswith("utf"):
        notes.append(
            f"The text was read as {used}. If letters look wrong, add encoding= to options."
        )
    text = io.StringIO(decoded.unicode_markup, newline=None).read()
    separator = separator or _separator(text, target)
    return _split(text, separator), separator


def _read_sheet(path: Path, target: Any, notes: list[str]) -> Rows:
    """Return the first sheet that names the target."""
    book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    sheets = {name: dict(enumerate(s.to_numpy().tolist(), 1)) for name, s in book.items() if len(s)}
    name = max(sheets, key=lambda name: _header(sheets[name], target) is not None, default="")
    if len(sheets) > 1:
        notes.append(f"Of the sheets {list(sheets)}, only {name!r} was read.")
    return sheets.get(name, {})


def read_cells(
    source: Any,
    target: Any,
    notes: list[str],
    names: list | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> tuple[pd.DataFrame, str | None]:
    """Return the rows of a file or a frame, indexed by line, and the separator of a text file.

    Whatever is left out is added to `notes`.
    """
    if not is_frame(source):
        path = Path(source).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path.resolve()}. Give its full path.")
        if path.suffix.lower() == ".parquet":
            return read_cells(pd.read_parquet(path), target, notes, names)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            rows = _read_sheet(path, target, notes)
        else:
            rows, separator = _read_text(path, target, encoding, separator, notes)
        return _data_rows(_below_header(rows, target, names, notes), notes), separator
    table = as_frame(source)
    table = table.set_axis(_distinct(list(names or table.columns)), axis=1)
    return _data_rows(table.set_axis(pd.RangeIndex(len(table), name="row")), notes), None
