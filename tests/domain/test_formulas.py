"""Formula links: their flips against pandas, their errors, and their discovery."""

import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.domain.formulas import Term, parse_formula
from evenhand.errors import ConfigError
from tests import support
from tests.linked import AGES, flipped_rows, repaired, where, with_ratio, workers
from tests.support import ROWS_ONLY, brute_force, plan_for, warning_codes

RATIO = {"age": {"links": {"pay_per_year": "pay / age"}}}
PEOPLE = workers()
INPUTS = PEOPLE.drop(columns="outcome")


def by_ratio(frame):
    return frame.pay_per_year - 40 * frame.debts > 800


@pytest.fixture(scope="module")
def trees():
    return support.fitted(LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1), PEOPLE, "outcome")


@pytest.fixture(scope="module")
def linear():
    return support.fitted(LogisticRegression(), PEOPLE, "outcome", scale=True)


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("kind", ["trees", "linear"])
def test_flips_equal_pandas_row_for_row(kind, fast_path, request):
    model = request.getfixturevalue(kind)
    twins = {"age": {"values": [30, 35, 50], **RATIO["age"]}}
    result = evenhand.audit(model, INPUTS, protected=["age", "sex"], twins=twins, fast_path=fast_path, **ROWS_ONLY)
    by_sex = brute_force(model.predict, INPUTS, {"sex": ["Female", "Male"]})
    by_both = brute_force(model.predict, INPUTS, {"age": [30, 35, 50], "sex": ["Female", "Male"]}, with_ratio)
    assert result.to_dict()["model"]["fast_path"] == fast_path
    assert flipped_rows(result) == where(by_sex | by_both)
    assert result.flips["twin.pay_per_year"].equals(result.flips.pay / result.flips["twin.age"])


FORMULAS = {
    "pay / age": lambda rows: rows.pay / rows.age,
    "2024 - age": lambda rows: 2024 - rows.age,
    "fill(1 / debts, 5) * age": lambda rows: (1 / rows.debts).replace(np.inf, 5) * rows.age,
    "(age - 40)^2 / 10": lambda rows: (rows.age - 40) ** 2 / 10,
    "log(age) * max(debts, 2)": lambda rows: np.log(rows.age) * rows.debts.clip(lower=2),
    "age * (sex == 'Male')": lambda rows: rows.age * (rows.sex == "Male"),
}


@settings(max_examples=15)
@given(
    text=st.sampled_from(list(FORMULAS)),
    within=st.sampled_from([None, 1, 4]),
    gaps=st.sets(st.sampled_from(["age", "pay", "derived"])),
    seed=st.integers(0, 99),
)
def test_each_twin_is_its_row_plus_the_change_in_the_formula(text, within, gaps, seed):
    rng = np.random.default_rng(seed)
    formula = FORMULAS[text]
    frame = workers(82, seed)[["age", "sex", "pay", "debts"]]
    frame["derived"] = formula(frame) + rng.normal(0, 0.5, len(frame))
    for name in sorted(gaps):
        frame[name] = frame[name].mask(rng.random(len(frame)) < 0.1)
    twins = {"age": {"within": within, "links": {"derived": text}}}
    bounds = {"age": {"type": "integer", "min": 20, "max": 60}}
    plan = plan_for(model=by_ratio, data=frame, protected=["age", "sex"], twins=twins, columns=bounds)

    grid, _ = plan.twins.grid(plan.rows)
    owners, slots = np.nonzero(grid.index >= 0)
    made = plan.schema.decode(grid.pick(owners, slots))
    rows = frame.iloc[owners].reset_index(drop=True)
    change = formula(made) - formula(rows)
    has_age = rows.age.notna()
    assert np.allclose(made.derived[has_age], (rows.derived + change.fillna(0))[has_age], equal_nan=True)
    # A row without an age shows no change, so its twins get the formula's own value.
    from_nothing = ~has_age & formula(made).notna()
    assert np.allclose(made.derived[from_nothing], formula(made)[from_nothing], atol=1.5)
    assert made[slots == 0].reset_index(drop=True).equals(frame)
    ages = [sum(abs(other - age) <= (within or 99) for other in AGES) for age in frame.age.dropna()]
    assert np.bincount(owners)[frame.age.notna()].tolist() == [2 * count for count in ages]


@pytest.mark.parametrize("fast_path", [True, False])
def test_windows_with_missing_values_equal_pandas(fast_path):
    frame = with_ratio(
        PEOPLE.assign(pay=PEOPLE.pay.mask(PEOPLE.index % 9 == 0), age=PEOPLE.age.mask(PEOPLE.debts == 3))
    )
    model = support.fitted(LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1), frame, "outcome")
    frame = frame.drop(columns="outcome")
    twins = {"age": {"within": 3, **RATIO["age"]}}
    result = evenhand.audit(model, frame, protected="age", twins=twins, fast_path=fast_path, **ROWS_ONLY)
    twin_frames = [with_ratio(frame.assign(age=(frame.age + step).clip(20, 60))) for step in range(-3, 4)]
    expected = np.any([model.predict(twin) != model.predict(frame) for twin in twin_frames], axis=0)
    assert flipped_rows(result) == where(expected) != []


def test_a_formula_may_read_another_and_whole_numbers_stay_whole():
    frame = INPUTS.assign(square=(INPUTS.age**2).astype("int16"), cube=INPUTS.age**3)
    twins = {"age": {"values": [20, 200], "links": {"cube": "square * age", "square": "age ** 2"}}}
    plan = plan_for(model=by_ratio, data=frame, protected="age", twins=twins)
    made = plan.schema.decode(plan.twins.assign(plan.rows, np.full((len(frame), 1), 200.0)))
    assert (made.square.unique().tolist(), made.cube.unique().tolist()) == ([40_000], [8_000_000])


def test_an_unlinked_ratio_is_a_doubt_and_blind_leaves_no_flip(trees):
    options = {"protected": "age", "target": "outcome", **ROWS_ONLY}
    unlinked = evenhand.audit(trees, PEOPLE, max_rate=0.3, **options)
    (doubt,) = [doubt for doubt in unlinked.to_dict()["doubts"] if doubt["code"] == "undeclared-link"]
    assert (doubt["name"], doubt["mend"]) == ("undeclared-link:pay_per_year", 'links.pay_per_year = "pay / age"')
    assert not unlinked.passed
    linked = evenhand.audit(trees, PEOPLE, twins=RATIO, **options)
    assert flipped_rows(linked) == where(brute_force(trees.predict, INPUTS, {"age": AGES}, with_ratio))

    blind = repaired(trees, PEOPLE, protected="age", twins=RATIO)
    assert not brute_force(blind.predict, INPUTS, {"age": AGES[::4]}, with_ratio).any()
    assert (blind.predict(INPUTS.drop(columns=["age", "pay_per_year"])) == PEOPLE.outcome).mean() > 0.7


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("pay / ", "cannot be read"),
        ("pay / (age", "cannot be read"),
        ("pey / age", "names 'pey'.*Did you mean 'pay'"),
        ("ln(age)", "calls 'ln', which is unknown"),
        ("max(age)", "gives max 1 values"),
        ("open('made', 'w')", "calls 'open'"),
        ("round(age, debts)", "no fixed number of places"),
        ("age.real", "not arithmetic"),
        ("[age][0]", "not arithmetic"),
        ("pay # / age", "holds a #"),
        ("pay * 2", "does not use 'age'"),
        ("age * sex", "'sex' holds text"),
        ("age * (sex == 'Mle')", "no value 'Mle'"),
        ("pay_per_year / age", "depend on their own results"),
        ("pay / (age - age)", "divides by zero for row 1,"),
        ("pay / (age - 30)", "divides by zero for .*age is 30"),
        ("age / debts", "divides by zero for row .*debts is 0"),
        ("log(age - 25)", "logarithm of zero or of a negative"),
        ("age ** 9 ** 9", "too large"),
        (7, "must be a table, or a formula"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, cause):
    with pytest.raises(ConfigError, match=cause):
        plan_for(model=by_ratio, data=INPUTS, protected="age", twins={"age": {"links": {"pay_per_year": formula}}})
    assert not Path("made").exists()


def test_a_ratio_that_the_data_leaves_blank_too_is_no_error():
    frame = INPUTS.assign(per_debt=INPUTS.age / INPUTS.debts.replace(0, np.nan))
    plan = plan_for(model=by_ratio, data=frame, protected="age", twins={"age": {"links": {"per_debt": "age/debts"}}})
    made = plan.schema.decode(plan.twins.assign(plan.rows, np.full((len(frame), 1), 30.0)))
    assert made.per_debt.equals(30 / INPUTS.debts.replace(0, np.nan))


@pytest.mark.parametrize(
    "wrong", ["age / pay", "pay * age", "pay / age / 2", "pay / sqrt(age) / 5.7", "pay / 37 + age"]
)
def test_a_formula_that_the_data_contradicts_cannot_pass(wrong):
    twins = {"age": {"links": {"pay_per_year": wrong}}}
    result = evenhand.audit(by_ratio, INPUTS, protected="age", twins=twins, **ROWS_ONLY)
    assert "link-mismatch" in warning_codes(result)


DERIVED = {
    "age ** 2": lambda rows: rows.age**2,
    "age ** 2 / 100": lambda rows: rows.age**2 / 100,
    "(age - 40) ** 2": lambda rows: (rows.age - 40) ** 2,
    "log(age)": lambda rows: np.log(rows.age),
    "log1p(age)": lambda rows: np.log1p(rows.age).astype("float32"),
    "2024 - age": lambda rows: 2024 - rows.age,
    "pay / age": lambda rows: (rows.pay / rows.age).round(2),
    "age / pay": lambda rows: rows.age / rows.pay,
    "age * debts": lambda rows: rows.age * rows.debts,
    "age * pay / 1000": lambda rows: rows.age * rows.pay / 1000,
    "age - debts - 6": lambda rows: rows.age - rows.debts - 6,
    "pay / (age + 1)": lambda rows: rows.pay / (rows.age + 1),
    "age / (debts + 1)": lambda rows: rows.age / (rows.debts + 1),
    "log(pay / age)": lambda rows: np.log(rows.pay / rows.age),
    "age * (sex == 'Male')": lambda rows: rows.age * (rows.sex == "Male"),
    "fill(age / debts, -1)": lambda rows: (rows.age / rows.debts).replace(np.inf, -1),
    "floor(pay / age)": lambda rows: rows.pay // rows.age,
    "round(debts / age, 2)": lambda rows: (rows.debts / rows.age).round(2),
}


@pytest.mark.parametrize("text", DERIVED)
@pytest.mark.parametrize("place", [0, 4])
def test_discovery_finds_the_formula_despite_gaps_and_strays(text, place):
    frame = INPUTS.drop(columns="pay_per_year")
    derived = DERIVED[text](frame)
    if "40" not in text:
        derived = derived.mask(frame.index % 10 == 0).mask(frame.index % 150 == 1, derived.max())
    frame.insert(place, "feature", derived)
    assert plan_for(model=by_ratio, data=frame, protected="age").suggested == {"age": {"feature": text}}


def test_discovery_finds_one_ratio_among_many_columns_and_nothing_else():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.lognormal(10, 1, (300, 400)).round()).add_prefix("x").assign(age=INPUTS.age)
    frame = frame.assign(copy=frame.x3, related=frame.age + rng.normal(0, 2, 300), found=frame.x77 / frame.age)
    assert plan_for(model=by_ratio, data=frame, protected="age").suggested == {"age": {"found": "x77 / age"}}
    ignoring = plan_for(model=by_ratio, data=frame, protected="age", twins={"age": {"ignore": ["found"]}})
    assert ignoring.suggested == {}


UNKNOWN = {
    "shifted": lambda rows: rows.pay / (rows.age - 17),
    "years_left": lambda rows: rows.pay * (65 - rows.age),
    "centred": lambda rows: (rows.pay - 38_000) * (rows.age - 40),
    "filled": lambda rows: (rows.pay / rows.age).mask(rows.debts == 0, 0),
    "pay_x_debts_per_age": lambda rows: rows.pay * rows.debts / rows.age,
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_derived_column_without_a_known_formula_cannot_pass(name):
    frame = INPUTS.drop(columns="pay_per_year")
    frame[name] = UNKNOWN[name](frame)
    cut = frame[name].median()
    options = {"protected": "age", "twins": {"age": {"values": [25, 55]}}, "max_flips": 0, **ROWS_ONLY}
    result = evenhand.audit(lambda rows: rows[name] > cut, frame, **options)
    assert (result["age"].flipped, result.passed) == (0, False)
    assert [doubt["name"] for doubt in result.doubts] == [f"undeclared-link:{name}"]
    assert "undeclared-link" in warning_codes(result)


def test_correlates_and_the_ages_of_other_things_are_not_taken_for_derived():
    rng = np.random.default_rng(2)
    frame = INPUTS.drop(columns="pay_per_year")
    frame["savings"] = frame.pay * frame.age * rng.lognormal(0, 0.15, len(frame))
    for name in ("vehicle_age", "vehicle_age_squared", "log_account_age", "age_of_car", "wage_per_hour"):
        frame[name] = rng.random(len(frame))
    plan = plan_for(model=by_ratio, data=frame, protected="age")
    assert (plan.suggested, plan.unexplained) == ({}, {})


def test_noise_in_a_stored_ratio_does_not_carry_a_twin_over_a_limit():
    frame = with_ratio(INPUTS.assign(pay=INPUTS.pay.round(-3)))
    noisy = frame.assign(pay_per_year=frame.pay_per_year.map(lambda ratio: float(f"{ratio:.15g}")))
    twins = {"age": {"values": [40, 50], **RATIO["age"]}}
    result = evenhand.audit(by_ratio, noisy, protected="age", twins=twins, **ROWS_ONLY)
    assert flipped_rows(result) == where(brute_force(by_ratio, frame, {"age": [40, 50]}, with_ratio))


@pytest.mark.full
def test_a_repair_without_the_link_says_how_many_flips_it_leaves(trees, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 40)
    holdout = workers(200, seed=3)
    options = {"protected": "age", "target": "outcome", "method": "blind", "samples": 0, "max_accuracy_loss": 50}
    result = evenhand.repair(trees, PEOPLE, holdout=holdout, **options)
    left = brute_force(result.model("blind").predict, holdout.drop(columns="outcome"), {"age": AGES}, with_ratio)
    assert f"undeclared links in the warnings change too, {left.sum()} rows flip" in " ".join(str(result).split())


def test_init_writes_a_formula_that_the_other_commands_follow():
    frame = PEOPLE.rename(columns={"pay": "net pay"})
    model = support.fitted(LogisticRegression(), frame, "outcome", scale=True)
    joblib.dump(model, "model.joblib")
    frame.to_csv("people.csv", index=False)
    assert support.cli("init", "model.joblib", "people.csv", "--protected", "age", "--target", "outcome").status == 0
    links = tomllib.loads(Path("evenhand.toml").read_text())["twins"]["age"]["links"]
    assert links == {"pay_per_year": "`net pay` / age"}
    result = evenhand.audit(config="evenhand.toml", samples=300, budget=3000, realistic=False, out="audit")
    for table in (result.flips, result.findings):
        assert np.allclose(table.pay_per_year, table["net pay"] / table.age)
        assert np.allclose(table["twin.pay_per_year"], table["net pay"] / table["twin.age"])
    assert evenhand.verify("audit") == []
    person = evenhand.explain(config="evenhand.toml", row=0).to_dict()["person"]
    changes = [twin["changed"] for twin in person["twins"]]
    assert np.allclose([each["pay_per_year"] * each["age"] for each in changes], PEOPLE.pay[0])


def test_the_monitor_follows_a_formula_whose_source_the_model_does_not_take():
    options = {"protected": "age", "twins": RATIO, "inputs": ["pay_per_year", "debts"], "mode": "flag"}
    traffic = workers(60, seed=5).drop(columns="outcome")
    expected = brute_force(by_ratio, traffic, {"age": AGES}, with_ratio)
    with evenhand.Monitor(by_ratio, INPUTS, **options) as monitor:
        assert monitor.check(traffic).flipped.tolist() == expected.tolist()
        assert [monitor.check(traffic[row : row + 1]).flipped.item() for row in range(8)] == expected[:8].tolist()


def test_arithmetic_has_the_usual_precedence():
    value = parse_formula("-a^2 + 7 // 2 * `b c` % 4 - (a >= 3) + 1e-1", "test").evaluate
    assert value({Term("a"): np.array([3.0]), Term("b c"): np.array([5.0])}) == pytest.approx(-9 + 3 - 1 + 0.1)
