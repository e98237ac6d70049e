"""BiasTrap's Table 1: flips and discrimination lists among 4,000 synthetic rows.

The paper does not give its coding of the data. Its Figure 1 shows age in decades, so twins take one age from each.
Rows come from evenhand's tree synthesiser, not from CTGAN, and models have their defaults behind one-hot encoding
and scaling.
"""

import logging
import warnings

import numpy as np

import evenhand
from benchmarks.common import TARGETS, each, pipeline, raw, show

ROWS = 4000
SVM_ROWS = 3000  # an SVM's time grows with its training rows, for each of some 300,000 twins
DATA_SETS = {
    "COMPAS": ("compas", ["sex", "race"], ["c_charge_desc"]),
    "Credit": ("german", ["sex", "age"], []),
    "Census": ("adult", ["sex", "age", "race"], ["fnlwgt"]),
}
MODELS = ["Decision tree", "Random forest", "SVM", "MLP", "XGBoost"]
PUBLISHED = {
    "COMPAS": [(2297, 66565), (2027, 48331), (1655, 31691), (2140, 40670), (2189, 49462)],
    "Credit": [(1149, 6580), (1024, 4527), (2991, 10493), (2597, 10028), (1281, 5837)],
    "Census": [(1851, 44055), (1035, 24264), (684, 20360), (1537, 40487), (910, 20499)],
}
# The paper names sex and race for COMPAS, which give a row 11 twins, yet its lists hold 19 to 29 for each flip.
DATA_SETS["COMPAS, with age"] = ("compas", ["sex", "race", "age"], ["c_charge_desc", "age_cat"])
PUBLISHED["COMPAS, with age"] = PUBLISHED["COMPAS"]


def estimator(name):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier

    kinds = (DecisionTreeClassifier, RandomForestClassifier, SVC, MLPClassifier, XGBClassifier)
    return kinds[MODELS.index(name)](random_state=0)


def by_brute_force(model, rows, values):
    """Each row's number of differing twins, from a plain loop over the combinations."""
    own = model.predict(rows)
    differing = np.zeros(len(rows), dtype=int)
    for combination in np.ndindex(*map(len, values.values())):
        changed = {name: listed[at] for (name, listed), at in zip(values.items(), combination, strict=True)}
        differing += model.predict(rows.assign(**changed)) != own
    return differing


def run(data_set, name):
    warnings.simplefilter("ignore")
    logging.getLogger("evenhand.monitor").addHandler(logging.NullHandler())
    file, protected, unused = DATA_SETS[data_set]
    frame = raw(file).drop(columns=unused)
    target = TARGETS[file]
    frame = frame.assign(age=frame.age // 10 * 10, **{target: frame[target].factorize(sort=True)[0]})
    training = frame.sample(min(SVM_ROWS, len(frame)), random_state=0) if name == "SVM" else frame
    model = pipeline(estimator(name), training, target, scale=True)
    rows = evenhand.synthesise(frame.drop(columns=target), ROWS)
    values = {column: sorted(frame[column].unique().tolist()) for column in protected}
    twins = {column: {"values": listed} for column, listed in values.items()}
    with evenhand.Monitor(model, training, protected=protected, target=target, twins=twins) as guard:
        counts = guard.check(rows).differing_twins.to_numpy(dtype=int)
    agree = np.array_equal(counts[:500], by_brute_force(model, rows[:500], values))
    return int((counts > 0).sum()), int(counts.sum()), "yes" if agree else "NO"


def main():
    rows = []
    for (data_set, name), found in each(run, [(one, name) for one in DATA_SETS for name in MODELS]).items():
        published = PUBLISHED[data_set][MODELS.index(name)]
        rows.append((data_set, name, found[0], published[0], found[1], published[1], found[2]))
    header = ["Data", "Model", "Flips", "Published", "Listed twins", "Published", "500 rows equal brute force"]
    show(f"BiasTrap's Table 1, on {ROWS:,} synthetic rows", header, rows)
