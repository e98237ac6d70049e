"""What the recommended repair removes and costs."""

from lightgbm import LGBMClassifier

import evenhand
from benchmarks.common import config, pipeline, raw
from benchmarks.experiment import Experiment, grid
from benchmarks.size import sized

CASES = ["eidig-bank age", "eidig-census sex,race,age", "eidig-census sex,race", "adult sex,race", "adult sex,race,age"]
CENSUS_LINK = {"sex": {"links": {"relationship": {"1": 2, "0": 0}}}}
ADULT_LINK = {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}}


def subject(name):
    if name != "adult":
        return {"config": config(name), "twins": CENSUS_LINK if name == "eidig-census" else {}}
    rows = raw("adult").sample(frac=1, random_state=0)
    count = sized(34_000, quick=5000, tiny=1000)
    training = rows[:count]
    model = pipeline(LGBMClassifier(verbose=-1, n_jobs=1), training, "income")
    return {
        "model": model,
        "data": training,
        "holdout": rows[count : 2 * count],
        "target": "income",
        "twins": ADULT_LINK,
    }


def recommended(case):
    name, protected = case.split()
    # Averaging over Adult's 740 twins takes several minutes, so that case compares the two quick methods.
    methods = "twins,blind" if case == "adult sex,race,age" else sized("all", tiny="blind")
    options = {"protected": protected, "method": methods, "max_accuracy_loss": sized(2, tiny=100), "samples": 0}
    summary = evenhand.repair(jobs=1, **options, **subject(name)).to_dict()
    chosen = next(repair for repair in summary["repairs"] if repair["method"] == summary["recommended"])
    return {
        "recommended": chosen["method"],
        "flips_before": summary["original"]["linked"]["flipped"],
        "flips_after": chosen["linked"]["flipped"],
        "accuracy_loss": chosen["accuracy_loss"],
    }


def cases():
    return grid(case=sized(CASES, quick=["adult sex,race"], tiny=["adult sex,race"]))


RECOMMENDED = Experiment("repairs-recommended", recommended, cases)
EXPERIMENTS = [RECOMMENDED]
