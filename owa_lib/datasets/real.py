"""Loading a real data set by its name."""

import os
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path
from sklearn.utils import Bunch

from .._validation import check_choice
from ._files import download_files, is_intact
from .sources import SOURCES


def fetch(name: str, *, data_home: str | Path | None = None, download: bool = True) -> Bunch:
    """Load a real data set, and download it if it is missing.

    Parameters
    ----------
    name : str
        One of `NAMES`. From the UCI Machine Learning Repository (`UCI_NAMES`): "istanbul",
        "credit_approval", "vertebral_column", "adult", "german_credit" or "bank_marketing". From
        the US census, and in need of pyarrow: "acs_income" or "acs_public_coverage". Or the
        images "fashion_mnist".
    data_home : str or Path, optional
        The folder of the files. By default ``$OWA_DATA``, or else the user's cache.
    download : bool, default=True
        If False, a missing file raises `FileNotFoundError`.

    Returns
    -------
    Bunch
        data, a DataFrame that may have text or category columns; target, a Series of 0 and 1;
        sensitive_features, a DataFrame or None; and DESCR. Istanbul also has returns, the index's
        own return in lira and in dollars. The census tasks' groups are race and sex, which data
        holds too: drop its columns RAC1P and SEX to hide them from a model. Fashion-MNIST's
        target runs from 0 to 9, and it also has target_names, and images of shape (n, 28, 28).

    Examples
    --------
    >>> from owa_lib import datasets
    >>> datasets.fetch("vertebral_column").data.shape  # doctest: +SKIP
    (310, 6)
    """
    check_choice(name, "name", SOURCES)
    source = SOURCES[name]
    home = Path(data_home or os.environ.get("OWA_DATA") or user_cache_path("owa_lib")).expanduser()
    missing = [file for file in source.checksums if not (home / file).exists()]
    for file, checksum in source.checksums.items():
        if file not in missing and not is_intact(home / file, checksum):
            raise ValueError(f"{home / file} fails its checksum. Delete it, and fetch it again.")
    if missing and not download:
        raise FileNotFoundError(
            f"{home} lacks {missing}. Download with owa_lib.datasets.fetch({name!r})."
        )
    if source.needs and find_spec(source.needs) is None:
        raise ImportError(
            f"Reading {name!r} needs {source.needs}. Install it with: pip install {source.needs}"
        )
    if missing:
        download_files(source, missing, home)
    bunch = Bunch(**source.read(*(home / file for file in source.checksums)))
    bunch.target = bunch.target.astype(int).rename("target")
    bunch.DESCR = f"{source.description} {source.credit}"
    return bunch
