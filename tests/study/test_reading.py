"""The model gets a file's cells as it knows them. Each expected count is brute force on the model's own table."""

import decimal
import shutil
import tomllib

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import evenhand
from evenhand.errors import DataError, ModelError
from evenhand.tables.files import limits
from tests import support
from tests.http_server import Server
from tests.support import ROWS_ONLY, Counted, brute_force, plan_for

COUNT = 600
PEOPLE = support.loans(COUNT)[["sex", "age", "income", "job"]]
PADDED = PEOPLE.assign(sex=" " + PEOPLE.sex, job=" " + PEOPLE.job)
CODED = PEOPLE.assign(sex=PEOPLE.sex.map({"Female": "01", "Male": "02"}))


def cycle(*values):
    return np.resize(values, COUNT)


def saved(frame, path="d.csv"):
    """What pandas reads from the frame's file."""
    frame.to_csv(path, index=False)
    return pd.read_csv(path)


def bonus(is_favoured, size=10):
    return lambda rows: (rows.income + size * is_favoured(rows) > 55).astype(int)


def flips(model, data="d.csv", **options):
    return evenhand.audit(model, data, protected="sex", **ROWS_ONLY, **options)["sex"].flipped


def expected(predict, table, sex="sex"):
    count = brute_force(predict, table, {sex: table[sex].dropna().unique()}).sum()
    assert count
    return count


def plan(model, data="d.csv", **options):
    return plan_for(model=model, data=data, protected="sex", **options)


def notes(planned):
    return " ".join(notice.message for notice in planned.warnings if notice.code == "file")


def strict(rows):
    return rows.sex.map({" Male": 1, " Female": 0}).astype(int)


REGIONS = PEOPLE.assign(region=cycle("EU", "NA", "US"))
AS_PANDAS = {
    "padding": (PADDED, lambda rows: rows.sex == " Male"),
    "trailing padding": (PEOPLE.assign(sex=PEOPLE.sex.str.ljust(8)), lambda rows: rows.sex != "Male    "),
    "refusal of other values": (PADDED, strict),
    "two padded columns at once": (PADDED, lambda rows: (rows.sex == " Male") & (rows.job == " clerk")),
    "padding in another column": (PADDED, lambda rows: (rows.sex.str.strip() == "Male") & (rows.job == " owner")),
    "zeros": (CODED, lambda rows: rows.sex == 2),
    "zeros in sums": (CODED.assign(zip=cycle("02134", "10001")), lambda rows: (rows.sex - 1) * (rows.zip < 5000)),
    "NA": (REGIONS, lambda rows: (rows.sex == "Male") & rows.region.isna()),
    "spaces alone": (PEOPLE.assign(job=cycle("a", " ", "")), lambda rows: (rows.sex == "Male") & (rows.job == " ")),
    "? among numbers": (PEOPLE.assign(n=cycle("1", "2", "?")), lambda rows: (rows.sex == "Male") & (rows.n == "2")),
    "thousands": (
        PEOPLE.assign(n=cycle("1,200.5", "3.5")),
        lambda rows: (rows.sex == "Male") & (rows.n.str.replace(",", "").astype(float) > 9),
    ),
    "a word among numbers": (
        PEOPLE.assign(n=cycle(*"0120120120120", "3+")),
        lambda rows: (rows.sex == "Male") & rows.n.isin(["2", "3+"]),
    ),
    "accents": (PEOPLE.replace("Male", "Ma\u0302le"), lambda rows: rows.sex == "Ma\u0302le"),
}


@pytest.mark.parametrize("kind", AS_PANDAS)
def test_a_function_that_was_written_for_pandas_gets_its_cells(kind):
    frame, is_favoured = AS_PANDAS[kind]
    model = bonus(is_favoured)
    assert expected(model, saved(frame)) == flips(model)
    planned = plan(model)
    assert "as pandas reads them" in notes(planned)
    assert "were read as" not in notes(planned)
    assert not planned.doubts


TIDIED = {
    "padding": (PADDED, PEOPLE, lambda rows: rows.sex == "Male"),
    "its own trimming": (PADDED, PEOPLE, lambda rows: rows.sex.str.strip() == "Male"),
    "refusal": (PADDED, PEOPLE, lambda rows: rows.sex.map({"Male": 1, "Female": 0}).astype(int)),
    "zeros": (CODED, CODED, lambda rows: rows.sex == "02"),
    "zeros as text": (CODED, CODED, lambda rows: rows.sex.str.endswith("2")),
    "NA": (REGIONS, REGIONS, lambda rows: (rows.sex == "Male") & (rows.region == "NA")),
    "no gaps": (REGIONS, REGIONS, lambda rows: (rows.sex == "Male") * rows.region.map(len) / 2),
    "?": (
        PEOPLE.assign(n=cycle("1", "2", "?")),
        PEOPLE.assign(n=cycle(1, 2, np.nan)),
        lambda rows: (rows.sex == "Male") & (rows.n > 1),
    ),
}


@pytest.mark.parametrize("kind", TIDIED)
def test_a_function_that_was_written_for_tidy_cells_keeps_them(kind):
    written, meant, is_favoured = TIDIED[kind]
    saved(written)
    model = bonus(is_favoured)
    assert flips(model) == expected(model, meant)
    assert not plan(model).doubts


def test_each_column_gets_its_own_reading():
    meant = PEOPLE.assign(sex=cycle(1, 2), zip=cycle("02134", "02134", "10001"), n=cycle(1, 2, 3, 4, np.nan))
    saved(meant.assign(sex=cycle("01", "02"), n=cycle(*"1234?")))
    model = bonus(lambda rows: (rows.sex - 1) * rows.zip.str.startswith("0") * (rows.n > 1))
    assert flips(model) == expected(model, meant)


def test_a_small_effect_shows_in_a_model_without_scores():
    model = bonus(lambda rows: rows.sex == " Male", size=0.2)
    assert 12 > expected(model, saved(PADDED)) == flips(model)


def test_a_rare_cell_is_tried_on_other_rows():
    table = saved(PEOPLE.assign(sex=["None", *PEOPLE.sex[1:]], income=[0, *PEOPLE.income[1:]]))
    assert plan(bonus(lambda rows: rows.sex.isna())).dataset.frame.sex.equals(table.sex)


def test_a_column_without_evidence_is_read_like_the_others():
    table = saved(CODED.assign(region=REGIONS.region))
    assert plan(bonus(lambda rows: rows.sex == 2)).dataset.frame.region.equals(table.region)


@pytest.mark.parametrize("width", [2, 60])
def test_probes_are_few_and_counted(width):
    table = saved(PADDED.assign(**{f"x{at}": PADDED.job for at in range(width)}))
    model = Counted(bonus(lambda rows: rows.sex == " Male"))
    planned = plan(model)
    assert 0 < planned.queries == model.rows <= 400
    pd.testing.assert_frame_equal(planned.dataset.frame, table)
    assert not planned.doubts


def test_no_probe_is_sent_where_the_readings_agree():
    saved(PEOPLE.assign(gaps=cycle("1.5", "NA", ""), age=" " + PEOPLE.age.astype(str), unread=PADDED.job))
    model = Counted(bonus(lambda rows: rows.sex == "Male"))
    planned = plan(model, inputs=["sex", "age", "income", "gaps"])
    assert (model.rows, planned.queries, planned.doubts) == (0, 0, [])


def test_a_search_s_small_budget_limits_the_probes():
    saved(PADDED)
    model = Counted(bonus(lambda rows: rows.sex.str.strip() == "Male"))
    evenhand.search(model, "d.csv", protected="sex", budget=100)
    assert model.rows <= 100


UNSETTLED = {
    "knows both": lambda rows: (rows.sex == " Male") * 1 - (rows.sex == "Male"),
    "answers to any text": lambda rows: rows.sex.str.len() - 5,
}


@pytest.mark.parametrize("kind", UNSETTLED)
def test_a_reading_that_matters_and_is_not_settled_is_a_doubt_that_its_line_mends(kind):
    table = saved(PADDED)
    model = bonus(UNSETTLED[kind])
    [doubt] = plan(model).doubts
    assert doubt.name == "reading:sex"
    assert "ale" not in doubt.redacted_reason
    for line, meant in ((doubt.mend, table), (doubt.mend.replace("pandas", "tidied"), PEOPLE)):
        read = tomllib.loads(line)
        assert not plan(model, read=read).doubts
        assert flips(model, read=read) == expected(model, meant)


def crashes_on(value):
    def model(rows):
        if (rows.sex == value).any():
            raise RuntimeError("no weights for men")
        return rows.income > 55

    return model


@pytest.mark.parametrize(("frame", "value"), [(PADDED, "Male"), (CODED, "02")])
def test_an_error_is_not_avoided_with_cells_that_the_model_does_not_know(frame, value):
    saved(frame)
    with pytest.raises(ModelError, match="no weights for men"):
        flips(crashes_on(value))


@pytest.mark.parametrize(("frame", "value"), [(PADDED, " Male"), (CODED, 2)])
def test_an_error_on_the_cells_of_pandas_alone_is_shown_in_a_doubt(frame, value):
    saved(frame)
    [doubt] = plan(crashes_on(value)).doubts
    assert "no weights for men" in doubt.reason


@pytest.mark.parametrize("call", [1, 2, 3])
def test_a_passing_error_during_the_probes_stops_the_run(call):
    saved(PADDED)
    calls = []

    def model(rows):
        calls.append(len(rows))
        if len(calls) == call:
            raise RuntimeError("lost the database")
        return rows.income + 10 * (rows.sex == " Male") > 55

    with pytest.raises(ModelError, match="lost the database"):
        flips(model)


def test_a_model_that_always_fails_gives_its_own_error():
    saved(PADDED)
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        flips(lambda rows: 1 / 0)


def trained(table, sex="sex", encoded=(), before="passthrough"):
    encoder = make_pipeline(before, OneHotEncoder(handle_unknown="ignore"))
    text = [name for name in table if name in (sex, *encoded) or table[name].dtype.kind == "O"]
    columns = make_column_transformer((encoder, text), remainder=StandardScaler())
    merit = PEOPLE.income + 10 * (PEOPLE.sex == "Male") + 8 * cycle(0, 1, 0)
    return make_pipeline(columns, LogisticRegression()).fit(table, merit > 58)


KNOWN = {
    "with and without padding": (PEOPLE.assign(job=cycle("a", " a", "b")), {}),
    "spaces alone": (PEOPLE.assign(job=cycle("a", " ", "")), {}),
    "a rare text for missing": (PEOPLE.assign(job=cycle("a", "#NA", "b")), {}),
    "? among numbers": (PEOPLE.assign(job=cycle("1", "?", "2")), {}),
    "a word among numbers": (PEOPLE.assign(job=cycle(*"01212012121201", "3+")), {}),
    "blanks as text": (PEOPLE.assign(job=cycle("a", "", "NA")), {"keep_default_na": False}),
    "zeros as text": (CODED, {"dtype": {"sex": str}}),
    "zeros": (CODED, {}),
    "trimmed": (PADDED, {"skipinitialspace": True}),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_an_encoder_settles_the_reading_without_a_query(kind):
    frame, options = KNOWN[kind]
    saved(frame)
    table = pd.read_csv("d.csv", **options)
    planned = plan(trained(table))
    pd.testing.assert_frame_equal(planned.dataset.frame, table)
    assert (planned.queries, planned.doubts) == (0, [])
    assert "model knows" in notes(planned)


def test_a_pipeline_that_makes_text_of_pandas_numbers_gets_no_zeros():
    table = saved(PEOPLE.assign(zip=cycle("10001", "02134", "10001")))
    model = trained(table, encoded=["zip"], before=FunctionTransformer(lambda cells: cells.astype(str)))
    assert flips(model) == expected(model.predict, table)


def padded_with_names(frame=PEOPLE, path="d.csv"):
    with open(path, "w") as file:
        file.write(frame[["age", *frame.columns.drop("age")]].to_csv(index=False).replace(",", ", "))
    return pd.read_csv(path)


@pytest.mark.parametrize("kind", ["function", "function with a default", "pipeline", "lightgbm"])
def test_a_model_that_knows_padded_names_gets_them(kind):
    table = padded_with_names()
    if kind == "lightgbm":
        table = table.astype({" sex": "category", " job": "category"})
        model = LGBMClassifier(n_estimators=5, verbose=-1).fit(table, bonus(lambda rows: rows.sex == "Male")(PEOPLE))
    else:
        model = {
            "function": lambda rows: rows[" income"] + 10 * (rows[" sex"] == " Male") > 55,
            "function with a default": lambda rows: rows.age + 10 * (rows.get(" sex", "") == " Male") > 45,
            "pipeline": trained(table, " sex"),
        }[kind]
    count = expected(getattr(model, "predict", model), table, " sex")
    for name in ("sex", " sex"):
        options = {"twins": {name: {"ignore": ["job"]}}, "limits": {name: {"max_flips": count - 1}}}
        result = evenhand.audit(model, "d.csv", protected=[name], **options, **ROWS_ONLY)
        assert (result[name].flipped, result.passed) == (count, False)


def test_a_function_of_tidy_names_keeps_them():
    padded_with_names()
    model = bonus(lambda rows: rows.sex == "Male")
    assert flips(model) == expected(model, PEOPLE)


@pytest.mark.parametrize("is_favoured", [lambda rows: rows.sex == " Male", strict])
def test_a_server_gets_the_cells_that_it_responds_to(is_favoured):
    model = bonus(is_favoured)
    count = expected(model, saved(PADDED))

    def refuse_other_values(call):
        if is_favoured is strict and not call.frame.sex.isin([" Male", " Female"]).all():
            return 400, {"message": "unknown sex"}
        return None

    server = Server(model, fault=refuse_other_values)
    try:
        assert flips(server.url()) == count
    finally:
        server.stop()


def test_the_config_that_init_writes_for_a_padded_file_runs():
    table = padded_with_names(FEES.assign(title=PEOPLE.sex.map({"Male": "Mr", "Female": "Ms"})))
    model = trained(table.drop(columns=" fee"), " sex")
    joblib.dump(model, "model.joblib")
    assert support.cli("init", "model.joblib", "d.csv", "--protected", "sex").status == 0
    linked = brute_force(
        lambda rows: model.predict(rows.drop(columns=" fee")),
        table,
        {" sex": [" Male", " Female"]},
        lambda twin, _: twin.assign(**{" title": twin[" sex"].map({" Male": " Mr", " Female": " Ms"})}),
    )
    assert evenhand.audit(config="evenhand.toml", **ROWS_ONLY)["sex"].flipped == linked.sum() > 0


def test_every_part_of_a_large_file_is_read_alike(monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_BYTES", 4000)
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 100)
    table = padded_with_names(CODED)

    def model(rows):
        return rows[" income"] + 10 * (rows[" sex"] == 2) * (rows[" job"] != " clerk") > 55

    assert plan(model).dataset.file.partitions > 2
    assert flips(model) == expected(model, table, " sex")


def test_a_saved_result_and_a_replay_use_the_audit_s_reading():
    table = padded_with_names()
    model = trained(table, " sex")
    joblib.dump(model, "model.joblib")
    count = expected(model.predict, table, " sex")
    assert flips("model.joblib", out="audit") == count
    assert evenhand.verify("audit") == []
    saved(PEOPLE, "tidy.csv")
    for traffic in ("d.csv", "tidy.csv"):
        done = support.cli("monitor", "replay", traffic, "model.joblib", "d.csv", "--protected", "sex", "--out", "out")
        assert pd.read_csv("out/verdicts.csv").flipped.sum() == count, done.err
        shutil.rmtree("out")


@pytest.mark.parametrize("is_padded", [True, False])
def test_held_out_rows_are_read_like_the_training_rows(is_padded):
    from evenhand.config import Setup, load_config
    from evenhand.repairs.split import plan_with_holdout

    outcomes = PEOPLE.assign(outcome=cycle(0, 1))
    table = padded_with_names(outcomes).drop(columns=" outcome")
    (padded_with_names if is_padded else saved)(outcomes[:50], "held.csv")
    setup = load_config(model=trained(table, " sex"), data="d.csv", protected="sex", target="outcome").part(Setup)
    joint, is_held_out = plan_with_holdout(setup, "held.csv")
    held = joint.dataset.frame[is_held_out].reset_index(drop=True)
    pd.testing.assert_frame_equal(held[list(table)], table[:50])


FEES = PEOPLE.assign(fee=["Exempt" if at % 50 == 7 else str(at) for at in range(COUNT)])


@pytest.mark.parametrize("options", [{}, {"inputs": ["sex", "income"]}, {"id": "fee"}])
def test_stray_words_do_no_harm_where_nobody_reads_them(options):
    saved(FEES)
    model = bonus(lambda rows: rows.sex == "Male")
    assert flips(model, **options) == expected(model, PEOPLE)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda rows: rows.fee > 50, {}),
        (lambda rows: rows.fee.isin(range(300)), {}),
        (lambda rows: rows[["income", "fee"]].astype(float).sum(axis=1, skipna=False) / 1000, {}),
        (lambda rows: rows.income > 50, {"target": "fee"}),
        (lambda rows: rows.income > 50, {"protected": "fee"}),
        (lambda rows: rows.income > 50, {"protected": "fee", "inputs": ["income"]}),
    ],
)
def test_stray_words_are_refused_where_numbers_are_needed(model, options):
    saved(FEES)
    with pytest.raises(DataError, match="line 9: column 'fee' holds numbers, but 'Exempt'"):
        plan_for(model=model, data="d.csv", **{"protected": "sex"} | options)


def test_an_unclear_decimal_mark_is_refused_only_where_it_is_read():
    PEOPLE.assign(income=PEOPLE.income.round().astype(int), fee="1.200").to_csv("d.csv", sep=";", index=False)
    model = bonus(lambda rows: rows.sex == "Male")
    assert flips(model, inputs=["sex", "income"]) == expected(model, pd.read_csv("d.csv", sep=";"))
    with pytest.raises(DataError, match="decimal mark or a thousands separator"):
        flips(model)


def test_a_decimal_column_is_varied_unless_the_model_needs_decimals():
    table = PEOPLE.assign(income=[decimal.Decimal(f"{value:.2f}") for value in PEOPLE.income])
    table.to_parquet("d.parquet")
    assert plan(bonus(lambda rows: rows.sex == "Male"), "d.parquet").schema.describe()["income"]["type"] == "real"

    def exact(rows):
        return rows.income * decimal.Decimal("1.1") + 10 * (rows.sex == "Male") > 60

    assert flips(exact, "d.parquet") == expected(exact, table)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 5 + 2 * COUNT, 2), pd.Index([f"c{at}" for at in range(COUNT)])])
@pytest.mark.parametrize("is_file", [True, False])
def test_an_id_may_be_the_index(index, is_file):
    table = PEOPLE.set_axis(index.rename("case"))
    table.to_parquet("d.parquet")

    def model(rows):
        assert list(rows) == list(PEOPLE)
        return rows.income + 10 * (rows.sex == "Male") > 55

    result = evenhand.audit(model, "d.parquet" if is_file else table, protected="sex", id="case", out="o", **ROWS_ONLY)
    flipped = index[brute_force(model, PEOPLE, {"sex": ["Female", "Male"]})]
    assert sorted(evenhand.load("o").flips["case"]) == sorted(result.flips["case"]) == sorted(flipped)
