"""Impact ratios beside Fairlearn's, and the two estimates from group probabilities beside the truth."""

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import evenhand
from benchmarks.common import raw_rows, show
from benchmarks.size import sized

ROWS_ONLY = {"samples": 0, "budget": 0}
SIMULATED_ROWS = sized(100_000, tiny=2000)
SHARE_OF_B = 0.3
HMDA_INPUTS = ["loan_amount", "income", "tract_minority_population_percent", "tract_to_msa_income_percentage"]


def hmda():
    frame = raw_rows("hmda")
    model = LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1).fit(frame[HMDA_INPUTS], frame.action_taken)
    return frame, model


def adult():
    frame = raw_rows("adult")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    frame["income"] = (frame.income == ">50K").astype(int)
    inputs = frame.drop(columns=["income", "sex", "race", "fnlwgt"])
    return frame, LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1).fit(inputs, frame.income)


def beside_fairlearn(name, frame, model, protected, weight):
    options = {"protected": protected, "weight": weight, "favourable": 1, "min_impact_ratio": 0.8}
    result = evenhand.audit(model, frame, **options, **ROWS_ONLY)
    ours = result.groups[result.groups.attribute == ",".join(protected)]
    approved = model.predict(frame[model.feature_name_])
    theirs = MetricFrame(
        metrics=selection_rate,
        y_true=approved,
        y_pred=approved,
        sensitive_features=frame[protected].astype(str).agg(", ".join, axis=1),
        sample_params={"sample_weight": frame[weight]} if weight else None,
    ).by_group[ours.group]
    large = theirs[ours.rows.to_numpy() >= 30]
    differences = [ours.approval - theirs.to_numpy(), ours.impact_ratio - (theirs / large.max()).to_numpy()]
    check = result.gate["checks"][-1]
    figures = [f"{check['value']:.4f}", f"{large.min() / large.max():.4f}", np.abs(differences).max()]
    return name, " + ".join(protected), weight or "none", *figures, check["verdict"]


def simulated(spread, by_place=0.0, overconfidence=1.0):
    """Group A is approved at 60% and B at 36%. `by_place` is how far approval falls with B's chance, within a group."""
    rng = np.random.default_rng(0)
    chance = rng.beta(SHARE_OF_B / spread, (1 - SHARE_OF_B) / spread, SIMULATED_ROWS)
    is_b = rng.random(SIMULATED_ROWS) < chance
    above_own_group = chance - np.where(is_b, chance[is_b].mean(), chance[~is_b].mean())
    approved = rng.random(SIMULATED_ROWS) < np.where(is_b, 0.36, 0.6) - by_place * above_own_group
    return expit(overconfidence * logit(chance)), is_b, approved


def from_hmda(frame, model):
    """Black and White applicants. A chance rests on the real tract, and on a simulated surname."""
    frame = frame[frame.derived_race.isin(["White", "Black or African American"])]
    is_b = (frame.derived_race != "White").to_numpy()
    places = pd.qcut(frame.tract_minority_population_percent, 20, labels=False, duplicates="drop").fillna(-1)
    by_tract = pd.Series(is_b).groupby(places.to_numpy()).transform("mean").to_numpy()
    separation = 1.5  # of the two groups' surnames, in standard deviations
    surname = np.random.default_rng(0).normal(separation * (is_b - 0.5))
    return expit(logit(by_tract) + separation * surname), is_b, model.predict(frame[HMDA_INPUTS]) == 1


def beside_the_truth(name, chance, is_b, approved):
    frame = pd.DataFrame({"p_a": 1 - chance, "p_b": chance, "approved": approved.astype(int)})
    groups = {"race": {"probabilities": {"A": "p_a", "B": "p_b"}, "reference": "A"}}
    options = {"protected": "race", "groups": groups, "inputs": ["approved"], "min_impact_ratio": 0.8}
    result = evenhand.audit(lambda rows: rows.approved, frame, **options, **ROWS_ONLY)
    estimates = result.groups.set_index("group")
    truth = {"A": approved[~is_b].mean(), "B": approved[is_b].mean()}
    cells = [
        f"{100 * (approval['A'] - approval['B']):.1f} ({approval['B'] / approval['A']:.2f})"
        for approval in (truth, estimates.approval, estimates.linear_approval)
    ]
    return name, f"{roc_auc_score(is_b, chance):.2f}", *cells, result.gate["verdict"]


def main():
    incomes = adult()
    loans = hmda()
    compared = [
        beside_fairlearn("Adult", *incomes, ["sex"], None),
        beside_fairlearn("Adult", *incomes, ["sex"], "fnlwgt"),
        beside_fairlearn("Adult", *incomes, ["sex", "race"], "fnlwgt"),
        beside_fairlearn("HMDA", *loans, ["derived_race"], None),
        beside_fairlearn("HMDA", *loans, ["derived_sex"], None),
    ]
    header = ["Data", "Groups", "Weight", "Lowest ratio", "From Fairlearn", "Largest difference", "Gate at 0.8"]
    show("Impact ratios", header, compared)
    worlds = {
        "Sharp": simulated(4),
        "Middling": simulated(1),
        "Vague": simulated(0.25),
        "Middling; approval falls with B's chance": simulated(1, by_place=0.2),
        "Middling; approval rises with B's chance": simulated(1, by_place=-0.2),
        "Middling; overconfident": simulated(1, overconfidence=3),
        "HMDA, with simulated surnames": from_hmda(*loans),
    }
    header = ["Probabilities", "AUC", "True gap (ratio)", "Weighted", "Linear", "Gate at 0.8"]
    show("Gaps in approval, in points", header, [beside_the_truth(name, *world) for name, world in worlds.items()])
