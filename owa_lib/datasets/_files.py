"""Checking a data set's files, and downloading those that are missing."""

import gzip
import hashlib
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

from . import _readers
from .sources import Source

# How reading a damaged zip fails. RuntimeError is for a header that claims a password, or an
# unknown compression; KeyError for a member that is not there.
DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, KeyError)


def _checksum(path: Path) -> str:
    if path.suffix == ".gz":  # compressing again changes the bytes, but not what they hold
        return hashlib.sha256(gzip.decompress(path.read_bytes())).hexdigest()
    if path.suffix != ".xlsx":
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # Saving a workbook again changes its bytes, but not its values.
    values = _readers.istanbul_returns(path).to_numpy().round(12) + 0.0
    return hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()


def is_intact(path: Path, checksum: str) -> bool:
    """Say whether a file is the one expected."""
    try:
        return _checksum(path) == checksum
    except (*DAMAGE, ValueError, gzip.BadGzipFile):
        return False


def _get(source: Source, scratch: Path) -> dict[str, Path]:
    """Download into `scratch`, and return the files found there by name."""
    import pooch  # importing it makes tqdm warn in a notebook, so wait until it is needed

    def unzip(archive: Path) -> dict[str, Path]:
        paths = map(Path, pooch.Unzip()(str(archive), "download", None))
        return {path.name: path for path in paths}

    def get(url: str) -> Path:
        path = scratch / url.rpartition("/")[2]
        pooch.HTTPDownloader(timeout=10)(url, path, None)
        return path

    if source.url.endswith("/"):
        return {name: get(source.url + name) for name in source.checksums}
    path = get(source.url)
    files = unzip(path) if path.suffix == ".zip" else {path.name: path}
    return unzip(files[source.inner_archive]) if source.inner_archive else files


def download_files(source: Source, missing: list[str], home: Path) -> None:
    """Put the missing files in `home`: all of them, checked, or else none."""
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home) as scratch:
        try:
            files = _get(source, Path(scratch))
            paths = [files[name] for name in missing]
        except (OSError, *DAMAGE) as error:
            raise OSError(
                f"Could not get {missing} from {source.url} ({type(error).__name__}). "
                f"Try again, or put the files in {home} yourself."
            ) from error
        if not all(is_intact(path, source.checksums[path.name]) for path in paths):
            raise OSError(f"What {source.url} sent fails its checksum, so nothing was kept.")
        for path in paths:
            path.replace(home / path.name)
