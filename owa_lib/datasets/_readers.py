"""How each file becomes features, a target and groups."""

import gzip
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ADULT = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)
GERMAN = (
    "checking_account duration credit_history purpose amount savings employed_since "
    "installment_rate sex_and_marital_status other_debtors resident_since property age other_plans "
    "housing existing_credits job dependants telephone foreign_worker credit"
)
VERTEBRAL = (
    "pelvic_incidence pelvic_tilt lumbar_lordosis_angle sacral_slope pelvic_radius "
    "degree_spondylolisthesis class"
)
GARMENTS = "T-shirt,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,ankle boot"
CENSUS_CATEGORIES = ["RAC1P", "RELP", "COW", "MAR", "ESP", "MIL", "ANC", "ESR", "CIT"]
RACES = {0: "White", 1: "Black", 5: "Asian", 7: "Other race", 8: "Two or more"}
# American Indian, Alaska Native, their tribes, and Pacific Islander: each is too small alone.
RACES |= dict.fromkeys([2, 3, 4, 6], "Indigenous")


def _last_is_target(table: pd.DataFrame, positive: Any, groups: Any = None) -> dict[str, Any]:
    target = table.iloc[:, -1] == positive
    return {"data": table.iloc[:, :-1], "target": target, "sensitive_features": groups}


def istanbul_returns(path: Path) -> pd.DataFrame:
    """Read the workbook's nine columns of daily returns."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about Excel's styling
        sheet = pd.read_excel(path, sheet_name=0, header=None, skiprows=2, engine="openpyxl")
    names = ["ISE_TL", "ISE_USD", "SP", "DAX", "FTSE", "NIKKEI", "BOVESPA", "EU", "EM"]
    return sheet.iloc[:, 1:10].dropna(how="all").astype(float).set_axis(names, axis=1)


def istanbul(path: Path) -> dict[str, Any]:
    """Read the Istanbul Stock Exchange returns."""
    returns = istanbul_returns(path)
    return {
        "data": returns.iloc[:, 2:],
        "target": returns["ISE_USD"] > returns["ISE_USD"].median(),
        "sensitive_features": None,
        "returns": returns.iloc[:, :2],
    }


def credit_approval(path: Path) -> dict[str, Any]:
    """Read Credit Approval."""
    table = pd.read_csv(path, names=[f"A{k}" for k in range(1, 17)], na_values="?")
    return _last_is_target(table.dropna(ignore_index=True), "+")


def vertebral_column(path: Path) -> dict[str, Any]:
    """Read Vertebral Column."""
    return _last_is_target(pd.read_csv(path, names=VERTEBRAL.split(), comment="@"), "Abnormal")


def adult(*paths: Path) -> dict[str, Any]:
    """Read both halves of Adult."""
    options = dict(names=ADULT.split(), na_values="?", skipinitialspace=True, comment="|")
    table = pd.concat(pd.read_csv(path, **options) for path in paths)
    table = table.dropna(ignore_index=True).drop(columns="fnlwgt")
    table["income"] = table["income"].str.rstrip(".")
    return _last_is_target(table, ">50K", table[["sex", "race"]].copy())


def german_credit(path: Path) -> dict[str, Any]:
    """Read German Credit."""
    table = pd.read_csv(path, names=GERMAN.split(), sep=" ")
    age = np.where(table["age"] <= 25, "up to 25", "over 25")
    return _last_is_target(table, 1, pd.DataFrame({"age": age}))


def bank_marketing(path: Path) -> dict[str, Any]:
    """Read Bank Marketing."""
    table = pd.read_csv(path, sep=";")
    age = np.where(table["age"].between(25, 60), "25 to 60", "under 25 or over 60")
    return _last_is_target(table, "yes", pd.DataFrame({"age": age}))


def _census(path: Path, target: str) -> dict[str, Any]:
    table = pd.read_parquet(path, engine="pyarrow").reset_index(drop=True).astype("int64")
    groups = {"race": table["RAC1P"].map(RACES), "sex": table["SEX"].map({1: "Male", 2: "Female"})}
    categories = {name: "category" for name in CENSUS_CATEGORIES if name in table}
    return {
        "data": table.drop(columns=target).astype(categories),
        "target": table[target],
        "sensitive_features": pd.DataFrame(groups),
    }


def acs_income(path: Path) -> dict[str, Any]:
    """Read the census task on income."""
    return _census(path, "PINCP")


def acs_public_coverage(path: Path) -> dict[str, Any]:
    """Read the census task on public health insurance, in which income is a feature."""
    return _census(path, "PUBCOV")


def fashion_mnist(images: Path, labels: Path) -> dict[str, Any]:
    """Read the images and their classes, which follow headers of 16 and 8 bytes."""
    pixels, target = (
        np.frombuffer(bytearray(gzip.decompress(path.read_bytes())), np.uint8, offset=header)
        for path, header in [(images, 16), (labels, 8)]
    )
    return {
        "data": pd.DataFrame(pixels.reshape(len(target), -1)).add_prefix("pixel"),
        "target": pd.Series(target),
        "sensitive_features": None,
        "images": pixels.reshape(-1, 28, 28),
        "target_names": GARMENTS.split(","),
    }
