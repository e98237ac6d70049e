"""A realistic model on bundled data, for a first look."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

DATA = Path(__file__).parent / "demo_data" / "adult.csv.xz"
OPTIONS: dict[str, object] = {
    "protected": ["sex", "race"],
    "target": "income",
    "favourable": ">50K",
    "twins": {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}},
}


def train() -> tuple[object, pd.DataFrame]:
    """A boosted Pipeline fitted on two thirds of Adult, and the third that it has not seen."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    people = pd.read_csv(DATA)
    seen = people.sample(frac=2 / 3, random_state=0)
    inputs = seen.drop(columns="income")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, list(inputs.select_dtypes(exclude="number"))), remainder="passthrough")
    pipeline = make_pipeline(columns, HistGradientBoostingClassifier(random_state=0)).fit(inputs, seen["income"])
    return pipeline, people.drop(index=seen.index).reset_index(drop=True)
