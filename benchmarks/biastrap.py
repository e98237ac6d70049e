"""BiasTrap's flips and lists among 4,000 synthetic rows, and how like the real rows they are.

The paper does not give its coding of the data. Its Figure 1 shows age in decades, so twins take one age from each.
Rows come from evenhand's tree synthesiser, not from CTGAN, and models have their defaults behind one-hot encoding
and scaling.
"""

import functools
import logging

import numpy as np
import pandas as pd

import evenhand
from benchmarks.common import TARGETS, pipeline, raw
from benchmarks.experiment import Experiment, grid
from benchmarks.size import sized

BRUTE_FORCE_ROWS = 500
SVM_ROWS = 3000  # an SVM's time grows with its training rows, for each of some 300,000 twins
DATA_SETS = {
    "COMPAS": ("compas", ["sex", "race"], ["c_charge_desc"]),
    "Credit": ("german", ["sex", "age"], []),
    "Census": ("adult", ["sex", "age", "race"], ["fnlwgt"]),
}
MODELS = ["Decision tree", "Random forest", "SVM", "MLP", "XGBoost"]
# The paper names sex and race for COMPAS, which give a row 11 twins, yet its lists hold 19 to 29 for each flip.
DATA_SETS["COMPAS, with age"] = ("compas", ["sex", "race", "age"], ["c_charge_desc", "age_cat"])


def estimator(name):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier

    kinds = (DecisionTreeClassifier, RandomForestClassifier, SVC, MLPClassifier, XGBClassifier)
    threads = {"n_jobs": 1} if name == "XGBoost" else {}
    return kinds[MODELS.index(name)](random_state=0, **threads)


def by_brute_force(model, rows, values):
    """Each row's number of differing twins, from a plain loop over the combinations."""
    own = model.predict(rows)
    differing = np.zeros(len(rows), dtype=int)
    for combination in np.ndindex(*map(len, values.values())):
        changed = {name: listed[at] for (name, listed), at in zip(values.items(), combination, strict=True)}
        differing += model.predict(rows.assign(**changed)) != own
    return differing


@functools.cache
def real_and_synthetic(data):
    file, _, unused = DATA_SETS[data]
    frame = raw(file).drop(columns=unused)[: sized(None, quick=3000, tiny=300)]
    target = TARGETS[file]
    frame = frame.assign(age=frame.age // 10 * 10, **{target: frame[target].factorize(sort=True)[0]})
    return frame, evenhand.synthesise(frame.drop(columns=target), sized(4000, quick=500, tiny=100))


def monitored(data, model):
    logging.getLogger("evenhand.monitor").addHandler(logging.NullHandler())
    file, protected, _ = DATA_SETS[data]
    target = TARGETS[file]
    frame, rows = real_and_synthetic(data)
    training = frame.sample(min(SVM_ROWS, len(frame)), random_state=0) if model == "SVM" else frame
    fitted = pipeline(estimator(model), training, target, scale=True)
    values = {column: sorted(frame[column].unique().tolist()) for column in protected}
    twins = {column: {"values": listed} for column, listed in values.items()}
    with evenhand.Monitor(fitted, training, protected=protected, target=target, twins=twins) as guard:
        counts = guard.check(rows).differing_twins.to_numpy(dtype=int)
    expected = by_brute_force(fitted, rows[:BRUTE_FORCE_ROWS], values)
    return {
        "flips": (counts > 0).sum(),
        "listed_twins": counts.sum(),
        "equals_brute_force": np.array_equal(counts[:BRUTE_FORCE_ROWS], expected),
    }


def likeness():
    """The real and the synthetic COMPAS rows: each column's mean and spread, and how the columns correlate."""
    frame, synthetic = real_and_synthetic("COMPAS")
    both = pd.concat([frame[synthetic.columns], synthetic], keys=["real", "synthetic"])
    for name in both.select_dtypes(exclude="number"):
        both[name] = both[name].factorize(sort=True)[0]
    figures = {"columns": list(both)}
    for source in ("real", "synthetic"):
        rows = both.loc[source]
        figures[f"{source}_means"] = rows.mean().to_numpy()
        figures[f"{source}_spreads"] = rows.std().to_numpy()
        figures[f"{source}_correlations"] = rows.corr().to_numpy()
    return figures


MONITORED = Experiment("biastrap-flips", monitored, lambda: grid(data=sized(DATA_SETS, tiny=["COMPAS"]), model=MODELS))
LIKENESS = Experiment("biastrap-likeness", likeness, grid)
EXPERIMENTS = [MONITORED, LIKENESS]
