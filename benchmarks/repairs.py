"""Retraining beside EIDIG's Tables 1 and 2 and FIPSER's Table 4, and the recommended repair's cost."""

import numpy as np
from lightgbm import LGBMClassifier

import evenhand
from benchmarks.common import config, each, pipeline, raw, show

# EIDIG's Table 2: the domain rate before, and after retraining on EIDIG-5's findings. Its Table 1: accuracy likewise.
TABLE_2 = {
    "census": {"race": (9.33, 1.00), "sex": (3.81, 0.89), "age": (11.78, 2.28)}
    | {"age,sex": (15.54, 3.18), "age,race": (21.20, 3.31), "race,sex": (13.16, 1.90)},
    "credit": {"age": (28.70, 4.20), "sex": (10.23, 3.41), "sex,age": (38.42, 7.63)},
    "bank": {"age": (10.36, 2.83)},
}
TABLE_1 = {"census": "84.32 to 84.12", "credit": "78.25 to 77.00", "bank": "89.22 to 89.14"}
# FIPSER's Table 4: accuracy and fairness before, and after retraining with its seeds.
TABLE_4 = {
    "census": (0.8394, 0.9503, 0.8412, 0.9944),
    "credit": (0.6417, 0.9351, 0.4167, 1.0000),
    "bank": (0.8888, 0.9928, 0.8914, 0.9999),
    "compas": (0.9640, 0.9445, 0.9660, 0.9711),
    "default": (0.8188, 0.9995, 0.8155, 1.0000),
    "heart": (0.7667, 0.9418, 0.7500, 0.9670),
    "diabetes": (0.6818, 0.7414, 0.3506, 1.0000),
    "students": (0.9139, 0.9356, 0.9234, 0.9861),
    "meps15": (0.8108, 0.9188, 0.8149, 0.9938),
    "meps16": (0.8075, 0.9280, 0.8096, 0.9893),
}
CENSUS_LINK = {"sex": {"links": {"relationship": {"1": 2, "0": 0}}}}
ADULT_LINK = {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}}


def retrained(folder):
    """As in the papers: one model for each data set, retrained for all its protected attributes."""
    result = evenhand.repair(config=config(folder), method="retrain", jobs=1)
    summary = result.to_dict()
    rates = {}
    for protected in TABLE_2[folder[6:]] if folder.startswith("eidig") else ():
        audit = evenhand.audit(
            result.model("retrain"), config=config(folder), protected=protected, budget=0, seed=7, jobs=1
        )
        rates[protected] = 100 * audit.to_dict()["attributes"][-1]["domain"]["rate"]
    return summary["original"], summary["refit"], summary["repairs"][0], rates


def recommended(name, protected):
    if name == "adult":
        rows = raw("adult").sample(frac=1, random_state=0)
        model = pipeline(LGBMClassifier(verbose=-1, n_jobs=1), rows[:34_000], "income")
        options = {
            "model": model,
            "data": rows[:34_000],
            "holdout": rows[34_000:],
            "target": "income",
            "twins": ADULT_LINK,
        }
    else:
        options = {"config": config(name), "twins": CENSUS_LINK if name == "eidig-census" else {}}
    # Averaging over Adult's 740 twins takes several minutes, so that case compares the two quick methods.
    methods = "twins,blind" if (name, protected) == ("adult", "sex,race,age") else "all"
    summary = evenhand.repair(protected=protected, method=methods, jobs=1, **options).to_dict()
    chosen = next(repair for repair in summary["repairs"] if repair["method"] == summary["recommended"])
    flips = (figures["linked"]["flipped"] for figures in (summary["original"], chosen))
    return name, protected, chosen["method"], *flips, f"{chosen['accuracy_loss']:.2f}"


def accuracies(original, refit, repair):
    return [f"{100 * figures['accuracy']:.2f}" for figures in (original, refit, repair)]


def main():
    runs = each(retrained, [(f"eidig-{data}",) for data in TABLE_2] + [(f"fipser-{data}",) for data in TABLE_4])
    rows = [
        (f"{data} {name}", *paper, runs[f"eidig-{data}",][3][name])
        for data in TABLE_2
        for name, paper in TABLE_2[data].items()
    ]
    cuts = [np.mean([1 - row[at] / row[1] for row in rows]) for at in (2, 3)]
    rows.append(("Mean cut", "", *(f"{cut:.1%}" for cut in cuts)))
    show("retrain: domain rate in percent", ["Benchmark", "Before", "After, paper", "After, ours"], rows)
    rows = [(data, *accuracies(*runs[f"eidig-{data}",][:3]), TABLE_1[data]) for data in TABLE_2]
    show("retrain: accuracy in percent", ["Data", "Original", "Plain refit", "Retrained", "Paper's Table 1"], rows)
    rows = []
    for data, paper in TABLE_4.items():
        original, refit, repair, _ = runs[f"fipser-{data}",]
        fair = " to ".join(f"{100 - 100 * figures['domain']['rate']:.1f}" for figures in (original, repair))
        published = (f"{100 * paper[at]:.1f} to {100 * paper[at + 2]:.1f}" for at in (0, 1))
        rows.append(
            (
                data,
                " / ".join(accuracies(original, refit, repair)),
                fair,
                "yes" if repair["accepted"] else "no",
                *published,
            )
        )
    header = [
        "Data",
        "Accuracy: original / refit / retrained",
        "Rows without a flip",
        "Accepted",
        "Paper's accuracy",
        "Paper's fair pairs",
    ]
    show("retrain beside FIPSER's Table 4, in percent", header, rows)
    cases = [
        ("adult", "sex,race,age"),
        ("adult", "sex,race"),
        ("eidig-census", "sex,race"),
        ("eidig-census", "sex,race,age"),
        ("eidig-bank", "age"),
    ]
    header = ["Model", "Protected", "Recommended", "Held-out flips before", "After", "Points of accuracy lost"]
    show("The recommended repair, links included", header, each(recommended, cases).values())
