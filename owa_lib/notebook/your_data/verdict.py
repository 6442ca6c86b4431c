"""The chapter's findings in plain sentences. Each function turns tables into a list of them."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display

from ..text import num
from .data import Data
from .saving import Saved

MOST = 3  # slices that are named
FEW_ROWS = 300  # held-out rows, under which finding nothing says little
OUTCOMES = {
    1: "That helped",
    0: "The held-out rows do not confirm a gain",
    -1: "That did harm, so the plain model is the better choice",
}


def _number(value: float, sign: str = "") -> str:
    size = abs(value)
    return num(value, sign + (",.0f" if size >= 100 else ".1g" if 0 < size < 5e-4 else ".3f"))


def _change(line: pd.Series, score: str = "score") -> str:
    """Quote a score before and after, with the change and its interval."""
    low, high = (_number(end, "+") for end in line["change_interval"])
    before, after = _number(line[score] - line["change"]), _number(line[score])
    return f"from {before} to {after} (a change between {low} and {high})"


def _direction(line: pd.Series) -> int:
    """Return 1 for a clear rise, −1 for a clear fall, and otherwise 0."""
    low, high = line["change_interval"]
    return int(low > 0) - int(high < 0)


def overall(train: Data, data: Data, report: pd.DataFrame) -> list[str]:
    """Set the plain model's score on `data` beside that of one fixed answer for every row."""
    whole = report.iloc[0]
    if np.isnan(whole["score"]):
        return [f"The plain model has no {data.metric} on the held-out rows. Try another metric."]
    low, high = whole["interval"]
    said = [
        f"On {whole['n']:,} held-out rows, the plain model's {data.metric} is "
        f"{_number(whole['score'])} (between {_number(low)} and {_number(high)})."
    ]
    if not np.isnan(guess := train.guess(data)):
        doubt = "" if low > guess else ", and the model is not clearly better"
        answer = "the commonest class" if data.classify else "the mean"
        said.append(f"Always answering {answer} scores {_number(guess)}{doubt}.")
    return said


def _audited(line: pd.Series) -> str:
    """Name a line of an audit."""
    if line["kind"] == "group":
        return f"the group “{line['slice']}”"
    if line["kind"] == "class":
        return line["slice"]
    if line["slice"].startswith(("rarest", "commonest")):
        return f"the {line['slice']}"
    return f"the band of rarity from {line['slice']}"


def _failure(line: pd.Series, whole: pd.Series, metric: str) -> str | None:
    """Describe a line of an audit, if it is clearly bad."""
    rows, high = f"{_audited(line)} ({line['n']:,} rows)", line["interval"][1]
    if line["kind"] == "class" and line["metric"] == "recall":  # not comparable with all rows
        return f"Of {rows}, the model finds only {line['score']:.0%}." if high < 0.5 else None
    if high < whole["score"]:
        score, usual = _number(line["score"]), _number(whole["score"])
        return f"For {rows}, {metric} is {score}, against {usual} on all rows."
    return None


def failures(data: Data, report: pd.DataFrame, slices: pd.DataFrame) -> list[str]:
    """Name the confirmed slices, and the lines of the audit that are clearly bad."""
    whole, lines = report.iloc[0], [line for _, line in report.iloc[1:].iterrows()]
    said = [
        f"Where {found.slice} ({found.n:,} rows), {data.metric} is {_number(found.score)}, "
        f"against {_number(found.elsewhere)} elsewhere."
        for found in slices.head(MOST).itertuples()
    ]
    if len(slices) > MOST:
        said.append(f"The table of slices has {len(slices) - MOST} more.")
    judged = [line for line in lines if not line["too_small"]]
    said += filter(None, (_failure(line, whole, data.metric) for line in judged))
    if not said:
        said.append("No part of the table was shown to be worse than the rest.")
        if whole["n"] < FEW_ROWS:
            said.append(f"But {whole['n']} held-out rows can show only a gross failure.")
    if small := [_audited(line) for line in lines if line["too_small"]]:
        rest = f"; and {len(small) - MOST} more" * (len(small) > MOST)
        said.append(f"There are too few rows to judge {'; '.join(small[:MOST])}{rest}.")
    return said


def _gain(change: pd.DataFrame, metric: str) -> list[str]:
    """Say what weights did to the first band of an audit, and to all rows."""
    whole, rare = change.iloc[0], change.iloc[1]
    if rare["too_small"] or np.isnan(rare["change"]):
        gain = f"The {rare['n']} rare held-out rows are too few to say whether that helped."
    else:
        gain = f"{OUTCOMES[_direction(rare)]}: on {_audited(rare)}, {metric} went {_change(rare)}."
    return [gain, _cost(whole, metric, "score")]


def weights(data: Data, search: Any, change: pd.DataFrame | None) -> list[str]:
    """Say what the search chose and, unless that was the plain model, what `change` shows of it."""
    tried = f"The search tried {len(search.results_) - 1} shapes of weights on the training rows"
    if change is None:
        kept = "None clearly helped the rare rows within the budget, so it kept the plain model."
        said = [f"{tried}.", kept]
    else:
        said = [f"{tried}, and chose {search.phi_}.", *_gain(change, data.metric)]
    if search.held_back_ is not None:
        cost = _number(search.held_back_["drop"])
        said.append(f"A shape that did better there costs {cost} overall, which max_drop forbids.")
    return said


def _cost(whole: pd.Series, metric: str, score: str) -> str:
    if np.isnan(whole["change"]):
        return "The cost on all rows could not be measured."
    outcome = {1: "It cost nothing", 0: "No cost is clear", -1: "It had a cost"}[_direction(whole)]
    return f"{outcome}: on all rows, {metric} went {_change(whole, score)}."


def _cell(line: pd.Series) -> str:
    return f"the positives of “{line['positives']}” against the negatives of “{line['negatives']}”"


def no_ranker(data: Data) -> str | None:
    """Say why no fair ranker can be fitted to these rows, if that is so."""
    if data.positive is None:
        return "No ranker was tried, since the target does not hold two classes."
    if data.g is None:
        return "No ranker was tried, since no groups were named."
    return "No ranker was tried, since there is only one group." if data.g.nunique() < 2 else None


def _lift(cells: pd.DataFrame, worst: pd.Series) -> list[str]:
    """Say what became of the cell that was worst, and whether another has taken its place."""
    now, direction = cells.loc[cells["auc"].idxmin()], _direction(worst)
    moved = direction == 1 and now["auc"] <= worst["auc"] - worst["change"]
    outcome = "That only moved the problem" if moved else OUTCOMES[direction]
    said = [f"{outcome}: the cell went {_change(worst, 'auc')}."]
    if now.name != worst.name:
        said.append(f"The worst cell now has {_number(now['auc'])}: {_cell(now)}.")
    return said


def ranking(ranker: Any, cells: pd.DataFrame, whole: pd.DataFrame) -> list[str]:
    """Say what the ranker did to the plain model's worst cell, and to the AUC of all rows."""
    judged, said, lift = cells[~cells["too_small"]], [], []
    if small := len(cells) - len(judged):
        said.append(f"{small} of the {len(cells)} cells have too few held-out rows to judge.")
    if len(judged):
        before = judged["auc"] - judged["change"]
        worst = judged.loc[before.idxmin()]
        which = "the worst of the rest" if small else "the worst cell"
        auc = _number(before.min())
        said.append(f"Under the plain model, {which} has an AUC of {auc}: {_cell(worst)}.")
        lift = _lift(judged, worst)
    if not ranker.improved_:
        kept = "No correction clearly helped on the training rows, so the ranker keeps the order."
        return [*said, kept]
    chose = "The ranker chose a correction on the training rows."
    return [*said, chose, *lift, _cost(whole.iloc[0], "the AUC", "auc")]


def files(saved: Saved, weighted: bool, folder: str | None = None) -> list[str]:
    """Say what was saved where. `folder` stands in for the folder's path."""
    kind = "weighted" if weighted else "plain"
    said = [f"The {kind} model is {saved.model.name}, in {folder or saved.model.parent}."]
    said.append(
        f"The ranker is {saved.ranker.name}, beside it." if saved.ranker else "No ranker was saved."
    )
    if saved.earlier:
        said.append(f"What was there before under these names is now in {saved.earlier}.")
    return said


def show(sections: dict[str, list[str]]) -> None:
    """Put each section that has any sentences on the page, as a paragraph."""
    texts = {title: " ".join(said) for title, said in sections.items() if said}
    html = "".join(
        f"<p><b>{escape(title)}.</b> {escape(text)}</p>" for title, text in texts.items()
    )
    page = f'<div class="owa-verdict tex2jax_ignore mathjax_ignore">{html}</div>'
    plain = "\n\n".join(f"{title}. {text}" for title, text in texts.items())
    display({"text/html": page, "text/plain": plain}, raw=True)
