import gzip
import hashlib
import io
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pandas as pd
import pytest

from owa_lib.datasets import fetch
from owa_lib.datasets.sources import CENSUS, SOURCES

TABLE = b'"age";"job";"y"\n24;"made up";"yes"\n25;"made up";"no"\n'


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def damaged(name, content):
    """Zip a file, and start its deflate stream with a kind of block that does not exist."""
    body = bytearray(zipped(name, content))
    body[30 + len(name)] = 0xFF
    return bytes(body)


def expect(monkeypatch, name, content):
    """Make `content` the file that passes a set's checksum."""
    checksums = dict.fromkeys(SOURCES[name].checksums, hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], checksums=checksums))


@pytest.fixture
def replies(monkeypatch):
    """Serve, on this machine, the bodies that a test appends; then only errors."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = bodies and self.path.endswith(("/222/bank+marketing.zip", ".parquet", ".gz"))
            self.send_response(200 if found else 404)
            self.end_headers()
            self.wfile.write(bodies.pop() if found else b"")

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name, source in SOURCES.items():
        url = f"http://127.0.0.1:{server.server_port}{urlsplit(source.url).path}"
        monkeypatch.setitem(SOURCES, name, replace(source, url=url))
    expect(monkeypatch, "bank_marketing", TABLE)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield bodies
    server.shutdown()
    server.server_close()


def test_a_download_is_unpacked_checked_and_kept(replies, tmp_path, monkeypatch):
    replies.append(zipped("bank.zip", zipped("some/folder/bank-full.csv", TABLE)))
    monkeypatch.setenv("OWA_DATA", str(tmp_path / "new"))
    for _ in range(2):  # the server answers only once
        data = fetch("bank_marketing")
        assert data.target.tolist() == [1, 0]
        assert data.sensitive_features["age"].tolist() == ["under 25 or over 60", "25 to 60"]
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["bank-full.csv"]


@pytest.mark.parametrize(
    "bodies",
    [
        [],
        [b"<html>Not a zip</html>"],
        [zipped("bank.zip", zipped("bank-full.csv", TABLE))[:-30]],
        [zipped("other.zip", b"")],
        [zipped("bank.zip", zipped("bank-full.csv", TABLE + b"0"))],
        [damaged("bank.zip", zipped("bank-full.csv", TABLE))],
        [zipped("bank.zip", damaged("bank-full.csv", TABLE))],
    ],
    ids=["404", "no zip", "cut short", "other member", "other content", "deflate", "inner deflate"],
)
def test_a_broken_download_leaves_nothing(replies, tmp_path, bodies):
    replies.extend(bodies)
    with pytest.raises(OSError, match="bank\\+marketing.zip"):
        fetch("bank_marketing", data_home=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["istanbul", "german_credit", "acs_income"])
def test_a_missing_file_names_the_call_and_a_changed_one_is_refused_but_kept(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=rf"fetch\('{name}'\)"):
        fetch(name, data_home=tmp_path, download=False)
    path = tmp_path / next(iter(SOURCES[name].checksums))
    path.write_text("changed")
    with pytest.raises(ValueError, match="checksum"):
        fetch(name, data_home=tmp_path, download=False)
    assert path.read_text() == "changed"


@pytest.mark.parametrize(
    ("name", "shape", "share"),
    [
        ("istanbul", (536, 7), 0.5),
        ("credit_approval", (653, 15), 0.453),
        ("vertebral_column", (310, 6), 0.677),
        ("adult", (45_222, 13), 0.248),
        ("german_credit", (1000, 20), 0.7),
        ("bank_marketing", (45_211, 16), 0.117),
    ],
)
def test_rows_and_class_shares_are_the_published_ones(uci, name, shape, share):
    data = uci(name)
    assert data.data.shape == shape and round(data.target.mean(), 3) == share
    assert data.data.notna().all(axis=None) and "CC BY 4.0" in data.DESCR
    assert data.data.index.equals(pd.RangeIndex(shape[0]))


@pytest.fixture
def census(replies, monkeypatch):
    """Make up a census file with a row for each code of race."""
    pytest.importorskip("pyarrow")
    columns = {"PINCP": [1] + [0] * 8, "RAC1P": range(9), "SEX": [1.0, 2.0, 2.0] * 3}
    content = pd.DataFrame(columns | {"COW": 1.0, "OCCP": 10.0}, range(9, 0, -1)).to_parquet()
    expect(monkeypatch, "acs_income", content)
    return content


def test_a_plain_file_is_downloaded_and_its_codes_are_named(replies, census, tmp_path):
    replies.append(census)
    data = fetch("acs_income", data_home=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["ACSIncome.test.parquet"]
    pooled = "Indigenous"
    races = ["White", "Black", *[pooled] * 3, "Asian", pooled, "Other race", "Two or more"]
    groups = {"race": races, "sex": ["Male", "Female", "Female"] * 3}
    assert data.sensitive_features.to_dict("list") == groups
    assert list(data.data) == ["RAC1P", "SEX", "COW", "OCCP"] and data.target[0] == 1
    assert list(data.data.select_dtypes("category")) == ["RAC1P", "COW"]


def test_a_plain_file_cut_short_leaves_nothing(replies, census, tmp_path):
    replies.append(census[:-1])
    with pytest.raises(OSError, match="ACSIncome.test.parquet sent fails its checksum"):
        fetch("acs_income", data_home=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", CENSUS)
def test_without_pyarrow_nothing_is_downloaded(replies, tmp_path, monkeypatch, name):
    replies.append(b"never asked for")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        fetch(name, data_home=tmp_path)
    assert replies and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "shape", "share", "categories"),
    [
        ("acs_income", (332_900, 10), 0.37, "COW MAR RAC1P RELP"),
        ("acs_public_coverage", (227_658, 18), 0.3, "ANC CIT ESP ESR MAR MIL RAC1P"),
    ],
)
def test_the_census_tasks_are_the_published_ones(uci, name, shape, share, categories):
    pytest.importorskip("pyarrow")
    data = uci(name)
    assert data.data.shape == shape and round(data.target.mean(), 2) == share
    assert sorted(data.data.select_dtypes("category")) == categories.split()
    assert data.sensitive_features.nunique(dropna=False).to_dict() == {"race": 6, "sex": 2}
    for part in (data.data, data.target, data.sensitive_features):
        assert part.index.equals(pd.RangeIndex(shape[0]))
    assert "Retiring Adult" in data.DESCR and "UCI" not in data.DESCR


@pytest.mark.parametrize("cut", [0, 9])
def test_images_come_from_two_files_that_are_checked_unpacked(replies, tmp_path, monkeypatch, cut):
    contents = [bytes(16) + bytes([7] * 784 + [255] * 784), bytes(8) + bytes([9, 0])]
    source = SOURCES["fashion_mnist"]
    sums = [hashlib.sha256(content).hexdigest() for content in contents]
    checksums = dict(zip(source.checksums, sums, strict=True))
    monkeypatch.setitem(SOURCES, "fashion_mnist", replace(source, checksums=checksums))
    images, labels = map(gzip.compress, contents)
    replies.extend([labels[: len(labels) - cut], images])
    if cut:
        with pytest.raises(OSError, match="checksum"):
            fetch("fashion_mnist", data_home=tmp_path)
        assert not list(tmp_path.iterdir())
    else:
        data = fetch("fashion_mnist", data_home=tmp_path)
        assert data.images[:, 27, 27].tolist() == data.data["pixel0"].tolist() == [7, 255]
        assert [data.target_names[k] for k in data.target] == ["ankle boot", "T-shirt"]


def test_fashion_mnist_is_the_published_set(uci):
    data = uci("fashion_mnist")
    assert data.images.shape == (60_000, 28, 28) and set(data.target.value_counts()) == {6000}
