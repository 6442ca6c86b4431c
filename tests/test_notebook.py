import matplotlib.pyplot as plt
import pandas as pd
import pytest

from owa_lib import notebook as nb


@pytest.fixture
def notes(monkeypatch, tmp_path):
    shown = []
    monkeypatch.setattr(nb, "RESULTS", tmp_path)
    monkeypatch.setattr(nb, "note", shown.append)
    monkeypatch.setenv("OWA_DATA", str(tmp_path))
    return shown


def record(monkeypatch, mode, factor=1, **options):
    def run(part):
        return pd.DataFrame({"value": [part * factor]})

    monkeypatch.setenv("OWA_RESULTS", mode)
    return nb.recorded("toy", run, [1, 2], **{"seed": 0, "atol": 0.01, **options})["value"].tolist()


def test_a_changed_result_fails_a_check_and_is_told_to_a_reader(monkeypatch, notes):
    assert record(monkeypatch, "write") == record(monkeypatch, "check") == [1, 2]
    for change in ({"factor": 3}, {"factor": 3, "live": [1]}, {"seed": 1}):
        with pytest.raises(AssertionError):
            record(monkeypatch, "check", **change)
    assert record(monkeypatch, "", factor=3) == [3, 6] and "differs" in notes[-1]


def test_without_data_the_record_stands_in_and_says_so(monkeypatch, notes):
    with pytest.raises(FileNotFoundError, match=r"datasets.fetch.*adult"):
        record(monkeypatch, "", data=["adult"])
    record(monkeypatch, "write")
    assert record(monkeypatch, "check", factor=3, data=["adult"]) == [1, 2]
    assert "recorded results" in notes[-1]
    with pytest.raises(FileNotFoundError):
        record(monkeypatch, "strict", data=["adult"])


def test_text_in_tables_and_sliders_is_escaped():
    text = '"><script>'
    table = nb.table(pd.DataFrame({text: [text]}, index=[text]))
    sliders = nb.sliders(lambda _: plt.figure(), {text: [text]}, caption=text, alt=text)
    for page in (table.data, sliders.data):
        assert "<script>" not in page and "&lt;script&gt;" in page
