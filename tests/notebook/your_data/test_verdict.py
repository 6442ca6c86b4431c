"""Each branch of the verdict, on tables that are written out so that the answer is known."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from owa_lib import PiecewiseLinear
from owa_lib.notebook.your_data import verdict

DATA = SimpleNamespace(metric="accuracy")
NO_SLICES = pd.DataFrame(columns=["slice", "n", "score", "elsewhere"])
SEARCH = SimpleNamespace(results_=range(11), phi_=PiecewiseLinear(5, 0.1), held_back_=None)


def line(name, kind, score, change=0.0, reach=0.02, n=1000, metric="accuracy"):
    about = {"slice": name, "kind": kind, "n": n, "too_small": n < 30, "metric": metric}
    interval, moved = (score - reach, score + reach), (change - reach, change + reach)
    return about | {
        "score": score,
        "interval": interval,
        "change": change,
        "change_interval": moved,
    }


def failures(*lines, n=1000, metric="accuracy"):
    report = pd.DataFrame([line("all rows", "all", 0.9, n=n, metric=metric), *lines])
    return " ".join(verdict.failures(DATA, report, NO_SLICES))


def test_only_an_interval_below_the_overall_score_is_a_failure():
    said = failures(line("a", "group", 0.7), line("b", "group", 0.89), line("c", "group", 0.1, n=9))
    assert said == (
        "For the group “a” (1,000 rows), accuracy is 0.700, against 0.900 on all rows. "
        "There are too few rows to judge the group “c”."
    )


def test_finding_nothing_in_a_few_rows_is_said_to_mean_little():
    assert failures(line("a", "group", 0.9)).endswith("worse than the rest.")
    assert failures(line("a", "group", 0.9), n=80).endswith("only a gross failure.")


def test_a_class_s_recall_is_not_set_against_another_score():
    lines = [line(f"class {k}", "class", s, metric="recall") for k, s in enumerate([0.7, 0.1])]
    assert failures(*lines, metric="recall") == "Of class 1 (1,000 rows), the model finds only 10%."


@pytest.mark.parametrize(
    "gain, n, cost, words",
    [
        (0.1, 100, -0.03, "That helped.*from 0.700 to 0.800.*It had a cost.*from 0.930 to 0.900"),
        (0.01, 100, 0.0, "do not confirm.*No cost is clear"),
        (-0.1, 100, 0.03, "did harm.*It cost nothing"),
        (0.1, 20, 0.0, "20 rare held-out rows are too few"),
        (np.nan, 100, np.nan, "too few.*could not be measured"),
    ],
)
def test_the_weights_are_judged_by_their_intervals(gain, n, cost, words):
    lines = [line("all rows", "all", 0.9, cost), line("rarest 10%", "rarity", 0.8, gain, n=n)]
    said = " ".join(verdict.weights(DATA, SEARCH, pd.DataFrame(lines)))
    assert re.search(f"tried 10 shapes.*{words}", said)


@pytest.mark.parametrize(
    "improved, changes, n, words",
    [
        (True, [0.1, -0.05], 100, "0.600: the positives of “a”.*That helped.*to 0.700.*had a cost"),
        (True, [0.1, -0.35], 100, "only moved the problem.*now has 0.550: the positives of “b”"),
        (True, [0.01, 0], 100, "do not confirm"),
        (True, [-0.1, 0], 100, "did harm"),
        (
            True,
            [0.1, 0],
            9,
            r"^2 of the 2 cells have too few[^.]*\. The ranker chose[^.]*\. It had",
        ),
        (False, [0, 0], 100, "0.600.*No correction clearly helped[^:]*$"),
    ],
)
def test_the_ranker_is_judged_on_the_plain_model_s_worst_cell(improved, changes, n, words):
    lines = [line("", "", old + c, c, n=n) for old, c in zip([0.6, 0.9], changes, strict=True)]
    cells = pd.DataFrame(lines).assign(positives=["a", "b"], negatives=["b", "a"])
    whole = pd.DataFrame([line("", "", 0.8, -0.03)])
    tables = (table.rename(columns={"score": "auc"}) for table in (cells, whole))
    said = verdict.ranking(SimpleNamespace(improved_=improved), *tables)
    assert re.search(words, " ".join(said))


def test_a_search_that_kept_the_plain_model_names_what_the_budget_held_back():
    assert verdict.weights(DATA, SEARCH, None)[-1].endswith("kept the plain model.")
    search = SimpleNamespace(**vars(SEARCH) | {"held_back_": {"drop": 0.05}})
    assert "costs 0.050 overall" in verdict.weights(DATA, search, None)[-1]
