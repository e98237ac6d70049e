"""Twins that leave something out are a doubt, unless the limit holds either way."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests import support
from tests.trust.people import assert_clean_pass, assert_undecided, audit, gated, people, rule, standing

ROWS = people()
RANDOM = np.random.default_rng(5)
IS_MAN = (ROWS.sex == "M").to_numpy()
TITLED = ROWS.assign(title=np.where(IS_MAN, "Mr", "Ms"))
BY_TITLE = rule(lambda rows: rows.title == "Mr")
BIRTHDAYS = pd.Timestamp("2020-01-01") - pd.to_timedelta(ROWS.age * 365 + RANDOM.integers(0, 365, len(ROWS)), "D")
SERIALS = RANDOM.permutation(len(ROWS)).astype(str)
SOME = np.random.default_rng(6).random(len(ROWS)) < 0.55
FIRST_NAMES = np.char.add(np.where(IS_MAN, "Jo", "An"), RANDOM.integers(0, 30, len(ROWS)).astype(str))

# The protected column, the cells of a column that gives it away, and who gets the bonus by those cells.
REVEALING = {
    "noisy number": ("sex", IS_MAN + RANDOM.normal(0, 0.3, len(ROWS)), lambda cells: cells > 0.5),
    "noisy copy": ("sex", IS_MAN ^ (RANDOM.random(len(ROWS)) < 0.04), lambda cells: cells),
    "blank for one group": ("sex", np.where(IS_MAN, np.nan, RANDOM.random(len(ROWS))), lambda cells: cells.isna()),
    "free text": ("sex", "Dear " + TITLED.title + " no. " + SERIALS, lambda cells: cells.str.contains("Mr")),
    "first name": ("sex", FIRST_NAMES, lambda cells: cells.str.startswith("Jo")),
    "year": ("age", 2020 - ROWS.age + RANDOM.integers(-2, 3, len(ROWS)), lambda cells: cells > 1975),
    "date": ("age", BIRTHDAYS, lambda cells: cells.dt.year > 1975),
    "date as text": ("age", BIRTHDAYS.dt.strftime("%d/%m/%Y"), lambda cells: cells.str[-4:] > "1975"),
    "year with blanks": ("age", (2020 - ROWS.age - ROWS.index % 2).where(SOME), lambda cells: cells > 1975),
    "date as a number": ("age", BIRTHDAYS.dt.strftime("%d%m%Y").astype(int), lambda cells: cells % 10_000 > 1975),
    "some titles": ("sex", TITLED.title.where(SOME, "") + " no. " + SERIALS, lambda cells: cells.str.contains("Mr")),
    "pension": ("age", (ROWS.age >= 60) * RANDOM.uniform(5, 9, len(ROWS)), lambda cells: cells > 0),
}


def mended(result):
    """The options that the first doubt's line stands for, when it is put into a config."""
    doubt = result.doubts[0]
    return tomllib.loads(f"[{doubt['section']}]\n{doubt['mend']}")


@pytest.mark.parametrize("name", REVEALING)
def test_an_input_that_gives_the_attribute_away(name):
    protected, cells, favoured = REVEALING[name]
    rows = ROWS.assign(extra=cells)
    code = "undeclared-link" if name == "year with blanks" else "revealing-input"  # discovery finds its formula
    assert_undecided(gated(rule(lambda rows: favoured(rows.extra)), rows, protected), f"{code}:extra")
    assert_clean_pass(gated(rule(), rows, protected, max_flips=0))


def test_an_ordinary_proxy_or_an_id_is_no_doubt():
    rows = ROWS.assign(height=IS_MAN + RANDOM.normal(0, 0.8, len(ROWS)), key=np.char.add("k", SERIALS))
    assert_clean_pass(gated(rule(lambda rows: (rows.height > 0.5) ^ rows.key.str.endswith("1")), rows))


@pytest.mark.parametrize(
    ("links", "name"),
    [({}, "undeclared-link:title"), ({"title": {"F": "Mr", "M": "Ms"}}, "link-mismatch:title")],
)
def test_the_line_of_a_doubt_mends_a_link(links, name):
    result = gated(BY_TITLE, TITLED, twins={"sex": {"links": links}})
    assert_undecided(result, name)
    expected = (BY_TITLE(TITLED.assign(title="Mr")) != BY_TITLE(TITLED.assign(title="Ms"))).sum()
    result = gated(BY_TITLE, TITLED, **mended(result))
    assert (result.gate["verdict"], result["sex"].flipped, result.doubts) == ("failed", expected, [])


def test_a_link_that_names_only_some_titles():
    rows = TITLED.assign(title=TITLED.title.where(ROWS.age < 25, TITLED.title.map({"Mr": "Sir", "Ms": "Madam"})))
    twins = {"sex": {"links": {"title": {"F": "Ms", "M": "Mr"}}}}
    assert_undecided(gated(rule(lambda rows: rows.title == "Sir"), rows, twins=twins), "link-mismatch:title")


@pytest.mark.parametrize("protected", [["sex"], ["sex", "age"]])
@pytest.mark.parametrize("count", [300, 4000])
def test_the_limit_must_hold_either_way(protected, count):
    rows = people(count)
    rows["title"] = rows.sex.map({"F": "Ms", "M": "Mr"})
    model = rule(lambda rows: 0.05 * (rows.title == "Mr"))
    linked = (model(rows.assign(title="Mr")) != model(rows.assign(title="Ms"))).sum()
    options = {"twins": {"age": {"values": [30, 60]}}} if "age" in protected else {}
    assert_clean_pass(gated(model, rows, protected, max_flips=linked, **options))
    assert_clean_pass(gated(model, rows, protected, max_rate=0.1, **options))
    assert_undecided(gated(model, rows, protected, max_flips=linked - 1, **options), "undeclared-link:title")


def test_only_the_gap_that_matters_is_named():
    rows = TITLED.assign(height=IS_MAN + RANDOM.normal(0, 0.2, len(ROWS)))
    assert_undecided(gated(BY_TITLE, rows), "undeclared-link:title")
    assert_undecided(gated(rule(lambda rows: rows.height > 0.5), rows), "revealing-input:height")


def test_a_rise_is_judged_with_the_links_too():
    audit(BY_TITLE, TITLED, out="biased")
    assert_clean_pass(gated(BY_TITLE, TITLED, baseline="biased"))
    audit(rule(), TITLED, out="fair")
    assert_undecided(gated(BY_TITLE, TITLED, baseline="fair"), "undeclared-link:title")


def test_one_indicator_of_a_group():
    rows = pd.get_dummies(ROWS.assign(race=RANDOM.choice(["a", "b", "c"], len(ROWS))), columns=["race"], dtype=int)
    assert_undecided(gated(rule(lambda rows: rows.race_b + rows.race_c), rows, "race_a"), "one-hot:race_a")
    assert_clean_pass(gated(rule(), rows, "race_a"))


def test_a_group_that_only_the_model_knows():
    rows = people(3000).assign(race=np.resize(["Group A", "Group B", "Group C"], 3000))
    rows["outcome"] = rule(lambda rows: -1 * (rows.race == "Group C"))(rows)
    model = support.fitted(LogisticRegression(), rows, "outcome", scale=True)
    tested = rows[rows.race != "Group C"].drop(columns="outcome")
    result = gated(model, tested, "race")
    assert_undecided(result, "left-out-group:race")
    assert gated(model, tested, "race", **mended(result)).gate["verdict"] == "failed"
    # Whoever lists the values has chosen the comparison, and the result records that.
    listed = gated(model, tested, "race", twins={"race": {"values": ["Group A", "Group B"]}})
    assert (listed.passed, [doubt["accepted"] for doubt in listed.doubts]) == (True, [True])


def test_a_listed_value_that_resembles_the_others_is_no_typo():
    rows = ROWS.assign(race=np.resize(["Group A", "Group B"], len(ROWS)))
    model = rule(lambda rows: rows.race == "Group C")
    result = audit(model, rows, "race", twins={"race": {"values": ["Group A", "Group C"]}})
    assert result["race"].flipped == (model(rows) != model(rows.assign(race="Group C"))).sum() > 0


@pytest.mark.parametrize("values", [["deaf", "blind"], [1.0, 2.0]])
def test_a_blank_that_means_none(values):
    rows = ROWS.assign(disability=pd.Series(np.resize(values, len(ROWS))).where(ROWS.index % 50 > 0))
    model = rule(lambda rows: rows.disability.isna())
    result = gated(model, rows, "disability")
    assert_undecided(result, "left-out-group:disability")
    expected = (model(rows.assign(disability=np.nan)) != model(rows.assign(disability=values[0]))).sum()
    assert gated(model, rows, "disability", **mended(result))["disability"].flipped == expected
    assert_clean_pass(gated(rule(), rows, "disability"))


def test_a_cut_just_beyond_the_oldest_row():
    window = {"twins": {"age": {"within": 10}}}
    model = rule(lambda rows: 0.001 * (rows.age > 40) - 3 * (rows.age > ROWS.age.max()))
    result = gated(model, ROWS, "age", accept="no-effect", **window)
    assert standing(result) == ["window-edge:age"]
    assert gated(model, ROWS, "age", **window, **mended(result)).gate["verdict"] == "failed"


def test_ages_that_the_model_refuses_are_no_gap():
    def model(rows):
        if not rows.age.between(20, 69).all():
            raise ValueError("age out of range")
        return rule()(rows)

    assert_clean_pass(gated(model, ROWS, "age", twins={"age": {"within": 10}}))


def test_a_file_that_is_read_in_parts(monkeypatch):
    rows = people(6000)
    rows["note"] = "Dear " + rows.sex.map({"F": "Ms", "M": "Mr"}) + " no. " + rows.index.astype(str)
    rows.to_parquet("rows.parquet", row_group_size=1500)
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 1000)
    monkeypatch.setattr("evenhand.tables.files.limits.PARTITION_ROWS", 1500)
    assert_clean_pass(gated(rule(), "rows.parquet", max_flips=0))
    model = rule(lambda rows: 0.01 * rows.note.str.contains("Mr"))
    assert_undecided(gated(model, "rows.parquet", max_flips=3), "revealing-input:note")


def test_init_only_suggests_a_link_that_clustered_rows_show():
    visits = pd.DataFrame({"sex": ["F", "M"] * 12, "age": np.arange(30, 54)}).loc[np.repeat(np.arange(24), 15)]
    visits.assign(income=people(len(visits)).income.to_numpy()).to_csv("visits.csv", index=False)
    Path("by_age.py").write_text("def decide(rows):\n    return (rows.income + rows.age > 80) * 1\n")
    done = support.cli("init", "by_age:decide", "visits.csv", "--protected", "sex")
    assert "Linked" not in done.out
    assert "# links.age = " in Path("evenhand.toml").read_text()
    assert support.cli("audit", "--max-flips", 0, "--samples", 0, "--budget", 0).status == 0
