import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import ttest_1samp

from owa_lib import notebook as nb


def test_text_in_tables_sliders_and_notes_is_escaped(monkeypatch):
    text, notes = '"><script>', []
    monkeypatch.setattr("owa_lib.notebook.text.display", lambda data, raw: notes.append(data))
    nb.note(text)
    table = nb.table(pd.DataFrame({text: [text]}, index=[text]))
    sliders = nb.sliders(lambda _: plt.figure(), {text: [text]}, caption=text, alt=text)
    for page in (table.data, sliders.data, notes[0]["text/html"]):
        assert "<script>" not in page and "&lt;script&gt;" in page


def test_plus_or_minus_is_half_of_student_s_interval():
    values = [0.1, 0.4, 0.2, 0.5]
    low, high = ttest_1samp(values, 0).confidence_interval()
    assert nb.pm(values, sign=True) == f"+0.300\xa0±\xa0{(high - low) / 2:.3f}"
    assert nb.reach(values, overlap=0.5) > nb.reach(values)
