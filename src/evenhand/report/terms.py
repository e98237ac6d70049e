"""Plain glosses of the report's terms. Each is shown in the first section that uses it."""

from __future__ import annotations

import re
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    pattern: str  # how it shows in a section's text
    gloss: str


REPAIRS = {
    "plain refit": "The same model trained again with no repair, as a fair match for the repairs that train.",
    "retrain": "Searches for rows that flip, adds them and their twins to the training rows, and trains again.",
    "twins": "Trains again with each row's twins added, under that row's own outcome.",
    "blind": "Gives everybody the same protected values before the model sees them, and trains again where it can.",
    "average": "Gives everybody the average of their own and their twins' scores. Nothing is trained.",
    "neurons": "Holds still one neuron of the network, among those that most set twins apart.",
    "drop": "Trains again without the columns that most carry the attribute, one after another.",
}

_TERMS = [
    Term("Twin", r"\btwins?\b", "A copy of a person's row with other protected values, and all else the same."),
    Term("Flip", r"\bflips?\b", "A person flips if the model treats one of their twins differently."),
    Term("Link", r"\blink(s|ed)?\b", "A column that restates a protected one, as Husband or Wife restates sex."),
    Term(
        "Direct, linked",
        r"Direct: |Flips, direct|Direct and linked",
        "A direct twin changes only the protected column. A linked twin changes its links too.",
    ),
    Term("Direct test", r"\bdirect test\b", "Changing only the protected value, and asking the model again."),
    Term("Doubt", r"\bdoubt\b", "A reason to think that the test missed something. While one stands, no gate passes."),
    Term("Gate", r"\bgate\b", "Limits set beforehand. A check is undecided if the rows cannot settle it."),
    Term(
        "Interval",
        r"95% interval|\([\d.]+%? to [\d.]+%?\)",
        "The range, often in brackets, in which a figure lies for all people like these, with 95% confidence.",
    ),
    Term(
        "Impact ratio",
        r"\bimpact ratio",
        "A group's approval rate over that of the reference group, by default the most approved. 1 means no gap.",
    ),
    Term("Proxy", r"\bprox(y|ies)\b", "A column that predicts a protected one, as a job may predict sex."),
    Term(
        "Indirect twin",
        r"\bindirect\b",
        "A twin whose proxies move too, to where that person would stand in the other group. It is an estimate.",
    ),
    Term("Floor", r"\bits floor\b", "The indirect rate that chance alone gives, with the groups shuffled."),
    Term("AUC", r"\bAUC\b", "How well one thing predicts another: 0.5 is a coin toss, and 1 is always right."),
    Term("Score", r"\bscores?\b", "The number behind a decision, such as a probability."),
    Term("Log-odds", r"\blog-odds\b", "A probability on the scale on which many models add up their columns."),
    Term("Cut-off", r"\bcut-offs?\b", "The score at which the decision changes."),
    Term("Points", r"\d points\b", "The difference between two percentages: from 10% to 12% is 2 points."),
    Term("Held-out rows", r"\bheld-out\b", "Rows that no repair was trained on, kept to judge them by."),
    Term("Baseline", r"\bbaseline\b", "An earlier audit that this one is compared with."),
    Term(
        "Uniform rows",
        r"\buniform rows\b|\bdomain rate\b",
        "Random rows that the columns allow, whether or not such people exist. The domain rate is how many flip.",
    ),
    Term("Finding", r"\bfindings?\b", "A row that flips, made up by a search. It shows that such cases exist."),
    Term("Cell", r"\d cells?\b", "A coarse region of the columns. More cells mean more varied findings."),
    Term("Query", r"\bqueries\b", "One row sent to the model."),
    Term("Seed", r"\bseeds\b", "A row from which a search starts."),
    Term("Gini", r"\bGini\b", "0 if every seed led to as many findings, and near 1 if one led to all."),
    Term("Hot spot", r"\bhot spots?\b", "A region of the data in which flips are unusually common."),
    Term("Fast path", r"\bfast path\b", "evenhand's own quicker evaluation of a model, checked against the model."),
    Term("Accuracy", r"\baccuracy\b", "The share of decisions that match the true outcome."),
    Term("Balanced accuracy", r"\bbalanced accuracy\b", "Accuracy in which each true outcome counts the same."),
    Term("F1", r"\bF1\b", "From 0 to 1: high if the model finds most true cases, with few false ones."),
    Term(
        "True and false positives",
        r"\btrue.positive",
        "The share who get the counted decision, among those whose true outcome it is, and among the others.",
    ),
    Term("RMSE", r"\bRMSE\b", "The typical size of the output's error, in which large errors weigh more."),
    Term("ACD", r"\bACD\b", "How much further apart twins' scores lie with a neuron switched on than off."),
    Term("SHA-256", r"\bSHA-256\b", "A fingerprint of a file or an object. Any change to that gives another."),
]


def first_uses(texts: list[str]) -> list[list[Term]]:
    """For each text, the terms that it or its glosses use, and that no earlier one does."""
    found: list[list[Term]] = []
    waiting = _TERMS
    for text in texts:
        used = _used_in(text, waiting)
        used += _used_in(" ".join(term.gloss for term in used), waiting)
        found.append([term for term in waiting if term in used])
        waiting = [term for term in waiting if term not in used]
    return found


def _used_in(text: str, terms: list[Term]) -> list[Term]:
    return [term for term in terms if re.search(term.pattern, text, re.IGNORECASE)]
