"""Proofs: the width of the bounds on published networks against time, and the largest gap of Pipelines on Adult."""

import json
import tempfile
from pathlib import Path

import joblib
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.common import config, in_own_process, pipeline, raw_rows, show
from benchmarks.size import sized

SECONDS = sized(60, quick=8, tiny=0.1)
# The share of the domain, in percent, that FairQuant's published code leaves undecided, and its processor seconds.
FAIRQUANT = {
    "ac-1": (9.31, 1.3),
    "ac-3": (66.70, 22),
    "ac-8": (33.49, 5.0),
    "ac-11": (41.98, 20),
    "bm-2": (6.58, 2.0),
    "bm-6": (3.55, 0.2),
    "gc-1": (67.32, 6.0),
    "gc-3": (41.55, 3.7),
}
MOMENTS = [1, 4, 16]


def proved(arguments):
    """The proof, and the peak memory in MB of a process that made nothing else."""
    code = f"import evenhand, json; print(json.dumps(evenhand.prove({arguments}, time={SECONDS}).proof))"
    printed, megabytes = in_own_process(code)
    return json.loads(printed[-1]), megabytes


def width_after(proof, seconds):
    """In points, at the first milestone that is as late."""
    milestone = next((each for each in proof["milestones"] if each["seconds"] >= seconds), proof["milestones"][-1])
    return 100 * (milestone["upper"] - milestone["lower"])


def rate_bounds(proof):
    return f"{proof['rate']['lower']:.3%} to {proof['rate']['upper']:.3%}"


def gap_bounds(proof):
    gap = proof["gap"]
    return f"{gap['found']:.3f}, exact" if gap["exact"] else f"{gap['found']:.3f} to {gap['bound']:.3f}"


def networks():
    lines = []
    for name in sized(FAIRQUANT, tiny=["gc-3"]):
        proof, megabytes = proved(f"config={str(config(f'fairify-{name}'))!r}")
        undecided, their_seconds = FAIRQUANT[name]
        widths = [width_after(proof, seconds) for seconds in (*MOMENTS, SECONDS)]
        theirs = f"{undecided:.2f} in {their_seconds} s"
        lines.append([name, *widths, theirs, widths[-1] / undecided, rate_bounds(proof), gap_bounds(proof), megabytes])
    moments = [f"{seconds} s" for seconds in (*MOMENTS, SECONDS)]
    header = ["Network", *moments, "FairQuant", "Ratio", "Rate", "Gap", "MB"]
    show("Undecided share of the domain, in points", header, lines)


def pipelines():
    adult = raw_rows("adult")
    estimators = {
        "LightGBM, 100 trees": LGBMClassifier(random_state=0, verbose=-1),
        "LightGBM, 200 trees": LGBMClassifier(n_estimators=200, random_state=0, verbose=-1),
        "Random forest, 100 trees": RandomForestClassifier(random_state=0),
        "Logistic regression": LogisticRegression(max_iter=300),
    }
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        data = str(Path(folder) / "adult.csv")
        model = str(Path(folder) / "model.joblib")
        adult.to_csv(data, index=False)
        for name in sized(estimators, tiny=["LightGBM, 100 trees"]):
            joblib.dump(pipeline(estimators[name], adult, "income", scale=name.startswith("Logistic")), model)
            proof, megabytes = proved(f"{model!r}, {data!r}, protected='sex', target='income'")
            gap = proof["gap"]
            settled = (each["seconds"] for each in proof["milestones"] if each["bound"] <= gap["bound"] * (1 + 1e-6))
            within = f"{next(settled):.0f} s" if gap["exact"] else "not exact"
            real = gap["real"]["largest"]
            lines.append([name, gap["unit"], real, gap_bounds(proof), within, rate_bounds(proof), megabytes])
    header = ["Model", "Unit", "Largest real gap", "Largest gap", "Exact within", "Rate", "MB"]
    show(f"Sex on all {len(adult):,} rows of raw Adult, in {SECONDS} s", header, lines)


def main():
    networks()
    pipelines()
