"""A realistic model on bundled data, for a first look."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import joblib
import pandas as pd

from evenhand.config import Config
from evenhand.config.jobs import AuditOptions
from evenhand.errors import ConfigError

DATA = Path(__file__).parent / "demo_data" / "adult.csv.xz"
_NAME = "evenhand's demo on the Adult census data"
OPTIONS: dict[str, object] = {
    "protected": ["sex", "race"],
    "target": "income",
    "favourable": ">50K",
    "twins": {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}},
}


class Example(NamedTuple):
    pipeline: object
    training_rows: pd.DataFrame
    unseen_rows: pd.DataFrame


def train() -> Example:
    """A boosted Pipeline fitted on two thirds of Adult."""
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
    return Example(pipeline, seen, people.drop(index=seen.index).reset_index(drop=True))


def audit_options(config: Config) -> AuditOptions:
    """The demo's model and rows are in no file, so only the demo itself repeats its audit."""
    seed = f" --seed {config.seed}" if config.seed else ""
    return replace(AuditOptions.of(config.changed(model_name=_NAME)), typed=f"evenhand demo{seed}")


def write_files(folder: Path) -> None:
    """Saves the model, the rows that it was trained on and those that it has not seen. No file is replaced."""
    model_file = folder / "model.joblib"
    training_file = folder / "adult.csv"
    holdout_file = folder / "holdout.csv"
    for path in (model_file, training_file, holdout_file):
        if path.exists():
            raise ConfigError(f"{path} exists already. Give --files another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    example = train()
    joblib.dump(example.pipeline, model_file)
    example.training_rows.to_csv(training_file, index=False)
    example.unseen_rows.to_csv(holdout_file, index=False)
