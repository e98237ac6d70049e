"""Tables as people hold them: the model gets the dtypes it was given, and the table is left alone."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.errors import DataError
from tests import support
from tests.support import ROWS_ONLY

BASE = support.loans(200)[["sex", "age", "income", "job"]]
MALE = BASE.sex == "Male"
GAPS = BASE.index % 9 == 0
EXPECTED = np.flatnonzero((BASE.income > 50) & (BASE.income <= 60)).tolist()
SMALL = {"samples": 100, "budget": 400}
DAYS = pd.Series(pd.date_range("2024-01-01", periods=len(BASE)))

FRAMES = {
    "text": BASE,
    "object": BASE.astype(object),
    "category": BASE.astype({"sex": "category", "job": pd.CategoricalDtype([*BASE.job.unique(), "unused"], True)}),
    "nullable": BASE.assign(age=BASE.age.mask(GAPS), job=BASE.job.mask(GAPS)).convert_dtypes(),
    "arrow": BASE.assign(age=BASE.age.mask(GAPS), job=BASE.job.mask(GAPS)).convert_dtypes(dtype_backend="pyarrow"),
    "arrow-dictionary": BASE.astype({"sex": pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))}),
    "intervals": BASE.assign(band=pd.cut(BASE.age, 3)),
    "bool": BASE.assign(sex=MALE),
    "nullable-bool": BASE.assign(sex=MALE.astype("boolean"), owner=(BASE.job == "owner").astype("boolean").mask(GAPS)),
    "sparse": BASE.assign(sex=MALE.astype("Sparse[bool]"), age=BASE.age.astype("Sparse[int]")),
    "codes": BASE.assign(sex=np.where(MALE, 1, 9).astype("int8"), age=BASE.age.astype("uint8")),
    "coded-category": BASE.assign(sex=pd.Categorical(np.where(MALE, 1, 2))),
    "zero-one-floats": BASE.assign(sex=MALE.astype("float32"), income=BASE.income.astype("float32")),
    "centred-floats": BASE.assign(sex=MALE - 0.5),
    "hashed": BASE.assign(sex=2**60 + MALE),
    "integer-names": BASE.set_axis([3, 0, 1, 2], axis=1),
    "duplicate-index": BASE.set_axis(BASE.index % 3),
    "multi-index": BASE.set_index([BASE.job.rename("kind"), BASE.index % 2]),
    "infinite": BASE.assign(ratio=np.where(GAPS, np.inf, BASE.income), empty=np.nan),
    "passengers": BASE.assign(
        day=DAYS,
        zoned=DAYS.dt.tz_localize("Europe/Paris").mask(GAPS),
        date=DAYS.dt.date,
        wait=DAYS - DAYS[0],
        month=DAYS.dt.to_period("M"),
        number=2**60 + BASE.index,
        note=[f"note {at}" for at in BASE.index],
        tags=[["a", str(at)] for at in BASE.index],
        amount=[decimal.Decimal(at) / 4 for at in BASE.index],
        mixed=[1, "one"] * 100,
    ),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_the_model_gets_what_it_was_given(kind):
    frame = FRAMES[kind].copy()
    sex, _, income, *_ = frame.columns
    male = frame[sex].iloc[MALE.argmax()]
    boxed = [name for name in frame if frame[name].dtype == object]

    def decide(rows):
        pd.testing.assert_series_equal(rows.dtypes, frame.dtypes)
        assert set(rows[sex]) <= set(frame[sex])
        for name in boxed:
            assert set(map(type, rows[name])) <= set(map(type, frame[name]))
        answer = rows[income].to_numpy(float) + 10 * (rows[sex] == male).to_numpy(bool) > 60
        rows[income] = 0  # careless models do this
        return answer

    result = evenhand.audit(decide, frame, protected=[sex], **SMALL)
    pd.testing.assert_frame_equal(frame, FRAMES[kind])
    pd.testing.assert_frame_equal(result.flips[list(frame)], frame.iloc[EXPECTED], check_column_type=False)
    assert len(result.findings)

    result.save("out")
    loaded = evenhand.load("out")
    assert loaded.to_dict() == result.to_dict()
    assert loaded.flips["_row"].tolist() == EXPECTED
    assert loaded.flips[f"twin.{sex}"].tolist() == result.flips[f"twin.{sex}"].tolist()
    assert len(loaded.findings) == len(result.findings)


@pytest.mark.parametrize("fitted_on", ["array", "frame"])
def test_an_array_with_an_estimator(fitted_on):
    frame = BASE.drop(columns="job").assign(sex=MALE).astype(float)
    given = frame.to_numpy() if fitted_on == "array" else frame
    model = LogisticRegression().fit(given, frame.income + 10 * MALE > 60)
    expected = support.brute_force(
        lambda rows: model.decision_function(given * 0 + rows.values) > 0, frame, {"sex": [0, 1]}
    )
    for protected in [0] if fitted_on == "array" else [0, "sex"]:
        result = evenhand.audit(model, frame.to_numpy(), protected=[protected], **SMALL)
        assert result.flips["_row"].tolist() == np.flatnonzero(expected).tolist() != []


def test_a_function_gets_an_array_for_an_array():
    array = np.column_stack([MALE, BASE.income]).astype("float32")

    def decide(rows):
        assert rows.dtype == np.float32
        return rows[:, 1] + 10 * rows[:, 0] > 60

    assert evenhand.audit(decide, array, protected=[0], **SMALL).flips["_row"].tolist() == EXPECTED


def test_a_function_gets_its_polars_types_back():
    table = pl.from_pandas(BASE).with_columns(
        pl.col("sex").cast(pl.Enum(["Male", "Female"])),
        pl.col("job").cast(pl.Categorical),
        pl.when(pl.col("age") > 25).then(pl.col("age")).cast(pl.Int16),
        day=datetime.date(2024, 1, 1),
    )

    def decide(rows):
        assert rows.schema == table.schema
        return rows["income"] + 10 * (rows["sex"] == "Male").cast(int) > 60

    result = evenhand.audit(decide, table, protected="sex", out="out", **SMALL)
    assert result.flips["_row"].tolist() == evenhand.load("out").flips["_row"].tolist() == EXPECTED


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy(), pa.table])
def test_other_tables_audit_like_pandas(lender, loans, convert):
    options = {"protected": "sex", "target": "outcome", **ROWS_ONLY}
    expected = evenhand.audit(lender, loans, **options).flips["_row"].tolist()
    assert evenhand.audit(lender, convert(loans), **options).flips["_row"].tolist() == expected != []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (BASE.head(0), "empty"),
        (BASE.set_axis(["sex", "age", "age", "job"], axis=1), "several columns named 'age'"),
        (BASE.assign(_score=1.0), "names that the result needs"),
        (np.zeros(5), "2-D array"),
        (np.zeros((2, 10_001)), "limit is 10,000"),
        (BASE[MALE], "only the value 'Male'"),
        (BASE.assign(sex=None), "no values"),
        (pd.DataFrame({"sex": [f"s{at}" for at in range(5001)]}), "limit for a category is 5,000"),
    ],
)
def test_an_unusable_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        evenhand.audit(len, data, protected="sex", **ROWS_ONLY)
