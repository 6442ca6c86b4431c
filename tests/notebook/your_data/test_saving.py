"""A saved model reads raw rows by itself, and a rerun neither mixes nor loses files."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline

from owa_lib.notebook import your_data


@pytest.fixture(scope="module")
def fitted():
    """A table in which every column matters, as it was read, and a model of it."""
    rng, n = np.random.default_rng(0), 200
    pain, zip_code, day = rng.integers(3, size=(3, n))
    price = rng.integers(900, 2000, n)
    table = pd.DataFrame(
        {
            "pain": np.array(["None", "mild", "bad"])[pain],
            "zip": np.array(["01067", "80331", "20095"])[zip_code],
            "seen": np.array(["01/02/2024", "02/01/2024", "13/01/2024"])[day],
            "price": [f"{p:,}".replace(",", ".") for p in price],
            "y": pain + 3 * zip_code + 9 * day + price / 100,
        }
    )
    data = your_data.read(table, "y", labels=["zip"], decimal=",")
    trees = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.5, min_samples_leaf=5)
    return table, data, make_pipeline(your_data.TreeColumns(), trees).fit(data.X, data.y)


def test_a_fresh_process_predicts_from_raw_rows_without_the_book_s_packages(fitted, tmp_path):
    table, data, model = fitted
    your_data.save(data, tmp_path, model)
    new = table.drop(columns="y").iloc[:, ::-1].rename(columns=str.upper)
    new.loc[len(new)] = ["", "", "99999", "never seen"]
    new.to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys, joblib, pandas\n"
        "sys.modules.update(dict.fromkeys(['owa_lib.notebook', 'duckdb', 'skrub', 'IPython']))\n"
        "rows = pandas.read_csv('new.csv', dtype={'PRICE': str})\n"
        "print(*joblib.load('owa-model.joblib').predict(rows))"
    )
    out = subprocess.check_output([sys.executable, "-W", "error", "-c", script], cwd=tmp_path)
    found = np.array(out.split(), dtype=float)
    np.testing.assert_array_equal(found[:-1], model.predict(data.X))
    assert np.isfinite(found[-1])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda rows: rows.drop(columns="zip"), "No column is called 'zip'"),
        (lambda rows: rows.assign(price=1.2), "'price', row 0: 1.2 .*dtype=str"),
        (lambda rows: rows.assign(seen="01/31/2024"), "'seen', row 0.*not a date"),
    ],
)
def test_new_rows_that_would_be_misread_are_refused(fitted, tmp_path, change, message):
    table, data, model = fitted
    loaded = joblib.load(your_data.save(data, tmp_path, model).model)
    with pytest.raises(ValueError, match=message):
        loaded.predict(change(table))


def test_a_rerun_leaves_no_earlier_ranker_and_destroys_nothing(fitted, tmp_path):
    _, data, model = fitted
    (tmp_path / "owa-model.joblib").write_text("mine")
    first = your_data.save(data, tmp_path, model, ranker=model)
    ranker = first.ranker.read_bytes()
    second = your_data.save(data, tmp_path, model)
    assert second.ranker is None and list(tmp_path.glob("*.joblib")) == [second.model]
    assert (first.earlier / "owa-model.joblib").read_text() == "mine"
    assert (second.earlier / "owa-ranker.joblib").read_bytes() == ranker
