"""What the repair `drop` gains and costs, for real models that never see the attribute."""

from lightgbm import LGBMClassifier

import evenhand
from benchmarks.common import pipeline, raw_rows, show
from evenhand.report import trade_off

TRACT = ["tract_minority_population_percent", "tract_to_msa_income_percentage"]
HMDA_INPUTS = ["loan_amount", "income", "applicant_credit_score_type", "ffiec_msa_md_median_family_income", *TRACT]
ADULT_SHIFTS = ["marital_status", "occupation", "hours_per_week"]


def compare(name, frame, protected, target, favourable, shifts):
    frame = frame.sample(frac=1, random_state=0)
    training_rows = int(0.7 * len(frame))
    train, held = frame[:training_rows], frame[training_rows:]
    model = pipeline(LGBMClassifier(verbose=-1, n_jobs=1), train.drop(columns=protected), target)
    options = {"protected": protected, "target": target, "favourable": favourable}
    options["twins"] = {protected: {"shifts": shifts}}

    audit = evenhand.audit(model, held, min_impact_ratio=0.8, **options)
    approved = (model.predict(held) == favourable).astype(float)
    groups = held.assign(approved=approved).groupby(protected).approved
    by_pandas = groups.mean()[groups.size() >= 30]
    drivers = audit.to_dict()["attributes"][0]["indirect"]["drivers"]
    cells = [f"{audit.gate['checks'][0]['value']:.4f}", f"{by_pandas.min() / by_pandas.max():.4f}"]
    cells += [audit.gate["verdict"], ", ".join(f"{each['column']} {each['share']:.0%}" for each in drivers)]
    show(f"{name}: the audit", ["Lowest ratio", "By pandas", "Gate at 0.8", "Drivers"], [cells])

    repaired = evenhand.repair(model, train, holdout=held, method="drop", **options)
    header, *lines = trade_off.table(repaired.to_dict())
    show(f"{name}: drop, on {len(held):,} held-out rows", header, lines)


def main():
    compare("Adult", raw_rows("adult").drop(columns="relationship"), "sex", "income", ">50K", ADULT_SHIFTS)
    hmda = raw_rows("hmda")[[*HMDA_INPUTS, "derived_race", "action_taken"]]
    compare("HMDA", hmda, "derived_race", "action_taken", 1, TRACT)
