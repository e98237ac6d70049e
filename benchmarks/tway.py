"""The t-way paper's experiment, with the authors' data, model recipe and tests, and again with our own tests."""

import functools

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC

import evenhand
from benchmarks.common import DATA
from benchmarks.experiment import Experiment, grid
from benchmarks.size import repeats, sized

PROTECTED = {"adult": ["race", "sex"], "german": ["age", "sex"], "compas": ["race", "sex"]}
ESTIMATORS = {
    "Logistic regression": LogisticRegression,
    "Random forest": lambda: RandomForestClassifier(random_state=0),
    "SVM": lambda: SVC(gamma="auto"),
    "Network": lambda: MLPClassifier((20,), random_state=0),
}


@functools.cache
def authors_table(data, name):
    return pd.read_csv(DATA / "published" / f"tway-{data}" / f"{name}.csv")


def authors_model(data, model, most_rows=None):
    """Fitted to a stratified 80% of the rows. All but the network read only the categories."""
    frame = authors_table(data, "data")
    outcomes = frame.iloc[:, -1]
    training, _ = train_test_split(frame, test_size=0.2, random_state=0, stratify=outcomes)
    training = training[:most_rows]
    inputs = training.iloc[:, :-1]
    categories = list(inputs.select_dtypes(exclude="number"))
    numbers = MinMaxScaler() if model == "Network" else "drop"
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), categories), remainder=numbers)
    return make_pipeline(columns, ESTIMATORS[model]()).fit(inputs, training.iloc[:, -1])


def violating(fitted, data, tests, protected):
    """The positions of the tests that flip, when their twins take every value that the data has."""
    frame = authors_table(data, "data")
    twins = {name: {"values": sorted(frame[name].unique().tolist())} for name in protected}
    audit = evenhand.audit(fitted.predict, tests, protected=protected, twins=twins, samples=0, budget=0, jobs=1)
    return audit.flips.index.tolist()


def our_tests(fitted, data, seed):
    frame = authors_table(data, "data")
    options = {"protected": PROTECTED[data], "target": frame.columns[-1], "seed": seed, "jobs": 1}
    return evenhand.search(fitted.predict, frame, strategy="tway", **options).to_dict()["search"]["tway"]


def violations(data, model):
    fitted = authors_model(data, model, most_rows=sized(None, quick=5000, tiny=200))
    tests = authors_table(data, "tests")
    other, sex = PROTECTED[data]
    ours = [our_tests(fitted, data, seed) for seed in repeats(3)]
    return {
        "tests": len(tests),
        "violating": violating(fitted, data, tests, [other, sex]),
        "by_other_alone": violating(fitted, data, tests, [other]),
        "by_sex_alone": violating(fitted, data, tests, [sex]),
        "our_tests": [found["tests"] for found in ours],
        "our_violations": [found["violations"] for found in ours],
        "our_coverage": min(found["coverage"] for found in ours),
    }


VIOLATIONS = Experiment("tway", violations, lambda: grid(data=sized(PROTECTED, tiny=["compas"]), model=ESTIMATORS))
EXPERIMENTS = [VIOLATIONS]
