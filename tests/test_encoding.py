"""Raw tables as numbers, against encodings written out by hand."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from owa_lib._encoding import encode

TABLE = pd.DataFrame(
    {"age": [1.0, np.nan, 5, 3], "kind": ["a", "b", None, "a"], "fee": [1, 2, 3, np.inf]}
)


@pytest.mark.parametrize(
    "table",
    [TABLE, TABLE.convert_dtypes(), TABLE.astype({"kind": "category"}), pl.from_pandas(TABLE)],
)
def test_gaps_and_categories_get_columns_of_their_own(table):
    found = encode(table)
    assert found.names == [
        "age",
        "age is missing",
        "kind = a",
        "kind = b",
        "kind is missing",
        "fee",
    ]
    assert found.reference.tolist() == [
        [1, 0, 1, 0, 0, 1],
        [3, 1, 0, 1, 0, 2],
        [5, 0, 0, 0, 1, 3],
        [3, 0, 1, 0, 0, 3],
    ]


def test_the_reference_alone_sets_the_rules():
    reference = pd.DataFrame({"age": [1, 2, 3], "kind": pd.Categorical(["a", "b", "a"])})
    found = encode(reference, pd.DataFrame({"age": [None, 90], "kind": ["new", "b"]}))
    assert found.names == ["age", "age is missing", "kind = a", "kind = b", "kind = (other)"]
    assert found.rows.tolist() == [[2, 1, 0, 0, 1], [90, 0, 0, 1, 0]]


def test_an_id_gets_no_column_and_a_date_gets_one():
    ids, days = [f"id{k}" for k in range(200)], pd.date_range("2020-01-01", periods=200)
    found = encode(pd.DataFrame({"id": ids, "day": days}))
    assert found.names == ["day"] and set(np.diff(found.reference[:, 0])) == {86_400}
    with pytest.raises(ValueError, match="free text or IDs"):
        encode(ids)


def test_numbers_are_left_as_they_are():
    X = np.random.default_rng(0).normal(size=(5, 2))
    assert encode(X).reference is X and encode(pd.DataFrame(X)).names is None


def test_tables_with_other_columns_are_refused():
    with pytest.raises(ValueError, match="same columns"):
        encode(TABLE, TABLE[["kind", "age", "fee"]])
    with pytest.raises(ValueError, match="has 2 columns"):
        encode(TABLE, np.zeros((3, 2)))


def test_a_date_that_stands_for_never_is_a_number_too():
    ends = pd.DataFrame({"end": [date(1970, 1, 2), date(9999, 12, 31)]})
    days = (date(9999, 12, 31) - date(1970, 1, 1)).days
    assert encode(ends).reference[:, 0].tolist() == [86_400, 86_400 * days]
