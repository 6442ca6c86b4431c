"""Finding, downloading and checking the UCI files."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from platformdirs import user_cache_path
from sklearn.utils import Bunch

from .._validation import check_choice
from . import _readers

BASE_URL = "https://archive.ics.uci.edu/static/public/"


@dataclass(frozen=True)
class Source:
    """Where a data set comes from, and how to know and read it."""

    archive: str
    checksums: dict[str, str]
    read: Callable[..., dict[str, Any]]
    description: str
    inner_archive: str | None = None


SOURCES = {
    "istanbul": Source(
        "247/istanbul+stock+exchange.zip",
        {"data_akbilgic.xlsx": "33c37ef4987ccda3ba43f2e8e3c61c1851830bde7dc7bd085dd3590e1883cf6d"},
        _readers.istanbul,
        "Istanbul Stock Exchange (Akbilgic 2013, doi:10.24432/C54P4J). Daily returns of seven "
        "other indices. Positive: the Istanbul return in US dollars is above its median.",
    ),
    "credit_approval": Source(
        "27/credit+approval.zip",
        {"crx.data": "fff49bc186cbddb3ace7371d40d9fbbb3af4f126019c13ff3f562249b1454f4d"},
        _readers.credit_approval,
        "Credit Approval (Quinlan 1987, doi:10.24432/C5FS30). The complete rows of 690 credit "
        "card applications, with names and values masked. Positive: the class '+'.",
    ),
    "vertebral_column": Source(
        "212/vertebral+column.zip",
        {"column_2C_weka.arff": "2a9b58f5ff0d13843c17a2e6dcabd1866904fc6bc975d40f860fce3d2ec085da"},
        _readers.vertebral_column,
        "Vertebral Column (Barreto and Neto, doi:10.24432/C5K89B). Six measurements of the pelvis "
        "and the lumbar spine. Positive: abnormal.",
    ),
    "adult": Source(
        "2/adult.zip",
        {
            "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
            "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        },
        _readers.adult,
        "Adult (Becker and Kohavi 1996, doi:10.24432/C5XW20). The complete rows of a census "
        "extract, less the survey weight. Positive: income above 50,000 dollars. Groups: sex "
        "and race.",
    ),
    "german_credit": Source(
        "144/statlog+german+credit+data.zip",
        {"german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"},
        _readers.german_credit,
        "Statlog German Credit (Hofmann 1994, doi:10.24432/C5NC77). Positive: good credit. "
        "Groups: age up to 25, or over.",
    ),
    "bank_marketing": Source(
        "222/bank+marketing.zip",
        {"bank-full.csv": "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d"},
        _readers.bank_marketing,
        "Bank Marketing (Moro, Rita and Cortez 2014, doi:10.24432/C5K306). Positive: the client "
        "subscribed. Groups: age 25 to 60, or outside it. The column 'duration' is known only "
        "after the call, so it cannot help to choose whom to ring.",
        inner_archive="bank.zip",
    ),
}
UCI_NAMES = tuple(SOURCES)


def _checksum(path: Path) -> str:
    if path.suffix != ".xlsx":
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # Saving a workbook again changes its bytes, but not its values.
    values = _readers.istanbul_returns(path).to_numpy().round(12) + 0.0
    return hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()


def _is_intact(path: Path, checksum: str) -> bool:
    try:
        return _checksum(path) == checksum
    except (BadZipFile, KeyError, ValueError):
        return False


def _unpack(archive: Path, name: str) -> Path:
    """Copy the member called `name`, from any folder of the zip, to beside the zip."""
    with ZipFile(archive) as zipped:
        members = {Path(member).name: member for member in zipped.namelist()}
        target = archive.with_name(name)
        target.write_bytes(zipped.read(members[name]))
    return target


def _download(source: Source, missing: list[str], home: Path) -> None:
    import pooch  # importing it makes tqdm warn in a notebook, so wait until it is needed

    url = BASE_URL + source.archive
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home) as scratch:
        archive = Path(scratch, "download.zip")
        try:
            pooch.HTTPDownloader(timeout=10)(url, archive, None)
            if source.inner_archive:
                archive = _unpack(archive, source.inner_archive)
            paths = [_unpack(archive, name) for name in missing]
        except (OSError, BadZipFile, KeyError) as error:
            raise OSError(
                f"Could not get {missing} from {url} ({type(error).__name__}). "
                f"Try again, or put the files in {home} yourself."
            ) from error
        if not all(_is_intact(path, source.checksums[path.name]) for path in paths):
            raise OSError(f"What {url} sent fails its checksum, so nothing was kept.")
        for path in paths:
            path.replace(home / path.name)


def fetch(name: str, *, data_home: str | Path | None = None, download: bool = True) -> Bunch:
    """Load a data set of the UCI Machine Learning Repository, and download it if it is missing.

    Parameters
    ----------
    name : str
        "istanbul", "credit_approval", "vertebral_column", "adult", "german_credit" or
        "bank_marketing".
    data_home : str or Path, optional
        The folder of the files. By default ``$OWA_DATA``, or else the user's cache.
    download : bool, default=True
        If False, a missing file raises `FileNotFoundError`.

    Returns
    -------
    Bunch
        data, a DataFrame that may have text columns; target, a Series of 0 and 1;
        sensitive_features, a DataFrame or None; and DESCR. Istanbul also has returns, the index's
        own return in lira and in dollars.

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
        if file not in missing and not _is_intact(home / file, checksum):
            raise ValueError(f"{home / file} fails its checksum. Delete it, and fetch it again.")
    if missing and not download:
        raise FileNotFoundError(
            f"{home} lacks {missing}. Download with owa_lib.datasets.fetch({name!r})."
        )
    if missing:
        _download(source, missing, home)
    bunch = Bunch(**source.read(*(home / file for file in source.checksums)))
    bunch.target = bunch.target.astype(int).rename("target")
    bunch.DESCR = f"{source.description} From the UCI Machine Learning Repository, CC BY 4.0."
    return bunch
