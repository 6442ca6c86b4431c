import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from owa_lib import audit, plot
from owa_lib.diagnostics import audit_ranking

rng = np.random.default_rng(0)
y, group = rng.integers(2, size=1040), np.repeat(list("abcdef"), [200] * 5 + [40])
scores, baseline = y + rng.normal(size=(2, 1040))
REPORT = audit_ranking(y, scores, group, baseline=baseline)


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize(
    ("value", "interval"), [("auc", "interval"), ("change", "change_interval")]
)
def test_each_cell_is_drawn_beside_its_name_worst_first_and_small_cells_last(value, interval):
    ax = plot.audit_ranking(REPORT, change=value == "change")
    drawn = [(words[0], words[2]) for words in map(str.split, names(ax))]
    cells = REPORT.set_index(["positives", "negatives"]).loc[drawn]
    bars, dots = ax.lines[0:72:2], ax.lines[1:72:2]
    assert_allclose([bar.get_xdata() for bar in bars], cells[interval].tolist())
    assert_allclose([dot.get_xydata()[0] for dot in dots], np.c_[cells[value], ax.get_yticks()])
    assert [dot.get_mfc() == "white" for dot in dots] == [False] * 25 + [True] * 11
    assert cells.too_small.tolist() == [False] * 25 + [True] * 11
    assert cells.auc[:25].is_monotonic_increasing and ax.yaxis_inverted()


@pytest.mark.parametrize("height", [None, 4.5])
def test_the_names_of_36_cells_do_not_overlap(height):
    ax = plot.audit_ranking(REPORT, height and plt.subplots(figsize=(6, height))[1])
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 36 and not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    assert ax.get_yticklabels()[0].get_fontsize() > (5 if height else 9)


def test_cells_left_out_or_empty_are_owned_up_to():
    ax = plot.audit_ranking(REPORT, max_cells=5)
    assert names(ax) == names(plot.audit_ranking(REPORT))[:5] and "5 of 36" in ax.get_ylabel()
    with pytest.warns(UserWarning, match="no pairs"):
        report = audit_ranking(y * (group != "f"), scores, group)
    assert names(plot.audit_ranking(report))[-1] == "f over f (no pairs)"
    with pytest.raises(ValueError, match="baseline="):
        plot.audit_ranking(report, change=True)


def test_reports_can_share_their_rows():
    _, axes = plt.subplots(1, 2, sharey=True)
    for ax in axes:
        plot.audit_ranking(REPORT, ax=ax)
    assert len(names(axes[0])) == len(REPORT) and names(axes[1]) == []


def audit_report(**options):
    X = np.c_[scores, baseline]
    model, old = LogisticRegression().fit(X, y), LogisticRegression().fit(X[:10], y[:10])
    return audit(model, X, y, baseline=old, **options)


@pytest.mark.parametrize("change", [False, True])
def test_an_audit_names_its_metrics_and_tells_them_apart(change):
    report = audit_report(scoring="roc_auc")
    ax = plot.audit(report, change=change)
    dots = [line for line in ax.lines if line.get_marker() != "None"]
    assert_allclose([dot.get_xdata()[0] for dot in dots], report["change" if change else "score"])
    assert [dot.get_marker() for dot in dots] == ["o"] * 6 + ["D"] * 2
    assert ["recall" in name for name in names(ax)] == [False] * 6 + [True] * 2
    assert ax.get_xlabel().startswith("change in roc_auc" if change else "roc_auc")
    assert "diamonds: recall" in ax.get_xlabel()
    assert plot.audit(audit_report()).get_xlabel() == "accuracy, with its interval"


def test_an_audit_owns_up_to_missing_scores_and_draws_endless_intervals():
    with pytest.warns(UserWarning, match="does not exist"):
        report = audit_report(scoring="recall", sensitive_features=y)
    report.at[1, "interval"] = (-np.inf, 1)
    ax = plot.audit(report)
    assert "no score" in names(ax)[6]
    bar = next(line for line in ax.lines if list(line.get_ydata()) == [1, 1])
    assert -np.inf < bar.get_xdata()[0] < report["interval"][2][0]
    with pytest.raises(ValueError, match="baseline="):
        plot.audit(report.drop(columns="change"), change=True)
