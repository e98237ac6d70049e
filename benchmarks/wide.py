"""How an audit's time and memory grow with the number of columns."""

import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.common import in_own_process, pipeline, show
from benchmarks.size import sized

ROWS = 200
WIDTHS = sized((200, 2000), tiny=(10, 20))


def table(width):
    """Sex, and then numbers, of which every tenth is turned into one of four words."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(ROWS, width - 1)).round(3)
    frame = pd.DataFrame(numbers).add_prefix("x")
    for name in frame.columns[9::10]:
        frame[name] = pd.qcut(frame[name], 4, labels=list("abcd")).astype(str)
    is_male = rng.random(ROWS) < 0.5
    approved = numbers[:, :5].sum(axis=1) + 2 * is_male > 1
    return pd.concat([frame, pd.DataFrame({"sex": np.where(is_male, "M", "F"), "approved": approved})], axis=1)


def audit(folder, estimator, width, fast_path):
    """Seconds and peak MB of a whole process."""
    frame = table(width)
    frame.to_csv(folder / "rows.csv", index=False)
    joblib.dump(pipeline(estimator, frame, "approved"), folder / "model.joblib")
    files = [str(folder / "model.joblib"), str(folder / "rows.csv")]
    options = {"protected": "sex", "target": "approved", "fast_path": fast_path, "out": str(folder / "out")}
    options |= sized({}, tiny={"samples": 100, "budget": 0})
    began = time.perf_counter()
    _, megabytes = in_own_process(f"import evenhand\nevenhand.audit(*{files}, **{options})")
    return time.perf_counter() - began, megabytes


def cases(folder):
    boosted = LGBMClassifier(verbose=-1)
    pipelines = [(boosted, True), (boosted, False), (LogisticRegression(), True)]
    for estimator, fast_path in sized(pipelines, tiny=pipelines[:1]):
        audit(folder, estimator, 20, fast_path)  # so that no timing includes compilation
        (narrow, _), (wide, megabytes) = (audit(folder, estimator, width, fast_path) for width in WIDTHS)
        yield type(estimator).__name__, "on" if fast_path else "off", narrow, wide, wide / narrow, megabytes


def main():
    header = ["Pipeline", "Fast path", *(f"{width:,} columns, s" for width in WIDTHS), "Ratio", "Peak MB, wider"]
    with tempfile.TemporaryDirectory() as folder:
        show(f"The default audit of {ROWS} rows", header, cases(Path(folder)))
