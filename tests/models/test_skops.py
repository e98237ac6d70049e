"""A skops file may name the parts of models, and nothing else."""

import zipfile

import numpy as np
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from evenhand.errors import ModelError
from tests.models.comparing import assert_as_library, audit, merit, people

ROWS = people()
SCALE = make_column_transformer((StandardScaler(), make_column_selector(dtype_include=np.number)))


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=20, categorical_features=["sex"]),
        CalibratedClassifierCV(KNeighborsClassifier(), cv=2),
        make_pipeline(SCALE, SelectKBest(k=3), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc", cv=StratifiedKFold(2)),
        LGBMClassifier(n_estimators=20, verbose=-1),
        XGBClassifier(n_estimators=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_ordinary_models_open(model):
    skops.io.dump(model.fit(ROWS, (merit(ROWS) > 0) * 1), "model.skops")
    assert len(assert_as_library("model.skops", model.predict, ROWS).flips)


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("sklearn.pipeline", "deepcopy"),  # merely imported there
        ("sklearn.metrics._scorer", "signature"),
        ("sklearn.datasets._base", "get_data_home"),  # scikit-learn's own, but no part of a model
        ("lightgbm.basic", "Path"),
        ("collections", "namedtuple"),
    ],
)
def test_a_trusted_prefix_is_not_enough(module, function):
    skops.io.dump(SelectKBest(), "plain.skops")
    with zipfile.ZipFile("plain.skops") as plain, zipfile.ZipFile("model.skops", "w") as changed:
        schema = plain.read("schema.json").decode().replace("f_classif", function)
        old_module = '"sklearn.feature_selection._univariate_selection"'
        before, _, after = schema.rpartition(old_module)
        changed.writestr("schema.json", f'{before}"{module}"{after}')
    with pytest.raises(ModelError, match=f"could run any code: '{module}.{function}'"):
        audit("model.skops", ROWS)
