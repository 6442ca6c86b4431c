import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from owa_lib.datasets import fetch
from owa_lib.datasets import uci as module

TABLE = b'"age";"job";"y"\n24;"made up";"yes"\n25;"made up";"no"\n'


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def replies(monkeypatch):
    """Serve, on this machine, the bodies that a test appends; then only errors."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = bodies and self.path == "/222/bank+marketing.zip"
            self.send_response(200 if found else 404)
            self.end_headers()
            self.wfile.write(bodies.pop() if found else b"")

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    checksums = {"bank-full.csv": hashlib.sha256(TABLE).hexdigest()}
    source = replace(module.SOURCES["bank_marketing"], checksums=checksums)
    monkeypatch.setitem(module.SOURCES, "bank_marketing", source)
    monkeypatch.setattr(module, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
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
    ],
    ids=["404", "no zip", "cut short", "other member", "other content"],
)
def test_a_broken_download_leaves_nothing(replies, tmp_path, bodies):
    replies.extend(bodies)
    with pytest.raises(OSError, match="bank\\+marketing.zip"):
        fetch("bank_marketing", data_home=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["istanbul", "german_credit"])
def test_a_missing_file_names_the_call_and_a_changed_one_is_refused_but_kept(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=rf"fetch\('{name}'\)"):
        fetch(name, data_home=tmp_path, download=False)
    path = tmp_path / next(iter(module.SOURCES[name].checksums))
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
