import json
from pathlib import Path
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import evenhand
from evenhand.numerics.intervals import difference, paired_difference, wilson
from tests.support import ROWS_ONLY, cli


def people(count=2000, start=0):
    at = np.arange(start, start + count)
    return pd.DataFrame(
        {"key": at, "x": at % 100, "sex": np.where(at % 3, "f", "m"), "race": np.where(at % 7, "a", "b")}
    )


def biased(percent):
    """Flips exactly this share of the rows, by sex."""
    return lambda rows: ((rows.x + percent * (rows.sex == "m")) >= 50).astype(int)


def audit(percent, frame=None, **options):
    return evenhand.audit(
        biased(percent), people() if frame is None else frame, **{"protected": "sex", **ROWS_ONLY, **options}
    )


def verdict(*arguments, **options):
    return audit(*arguments, **options).to_dict()["gate"]["verdict"]


@pytest.mark.parametrize(
    ("flags", "status", "problem"),
    [
        ("", 0, "skipped"),
        ("--max-rate 0.07", 0, None),
        ("--max-rate 0.03", 1, "failure"),
        ("--max-rate 0.055", 3, "error"),
        ("--max-flips 100", 0, None),
        ("--max-flips 99", 1, "failure"),
    ],
)
def test_exit_status_and_junit(flags, status, problem):
    Path("five.py").write_text("def decide(rows):\n    return ((rows.x + 5 * (rows.sex == 'm')) >= 50).astype(int)\n")
    people().to_csv("rows.csv", index=False)
    done = cli(
        "audit", "five:decide", "rows.csv", *f"--protected sex --samples 0 --budget 0 --junit ci/j.xml {flags}".split()
    )
    assert done.status == status
    assert [child.tag for child in ElementTree.parse("ci/j.xml").find("*/testcase")] == [problem] * bool(problem)
    assert ("rows in all would settle it" in " ".join(done.out.split())) == (status == 3)


def test_the_stated_number_of_rows_settles_it():
    needed = audit(5, max_rate=0.055).to_dict()["gate"]["checks"][0]["rows_needed"]
    assert verdict(5, people(needed // 100 * 100 + 100), max_rate=0.055) == "passed"
    assert verdict(5, people(needed // 100 * 100 - 100), max_rate=0.055) == "undecided"


def test_the_worst_entry_decides_and_limits_can_be_per_attribute():
    both = {"protected": ["race", "sex"]}
    assert verdict(5, max_rate=0.02, **both) == "failed"
    assert verdict(5, limits={"race": {"max_flips": 0}}, **both) == "passed"
    assert verdict(5, max_rate=0.5, limits={"sex": {"max_rate": 0.01}}, **both) == "failed"
    with pytest.raises(evenhand.ConfigError, match="Did you mean 'sex'"):
        audit(5, limits={"sexx": {"max_rate": 0.01}})


def test_a_constant_model_passes_no_gate():
    result = evenhand.audit(lambda rows: np.ones(len(rows), int), people(), protected="sex", max_flips=0, **ROWS_ONLY)
    assert result.to_dict()["gate"]["verdict"] == "undecided"
    with pytest.raises(AssertionError, match="same decision"):
        result.assert_passed()
    audit(0, max_flips=0).assert_passed()
    with pytest.raises(evenhand.ConfigError, match="no gate"):
        audit(0).assert_passed()


def test_a_baseline_is_paired_where_the_rows_are_the_same():
    audit(20, out="before")
    same = audit(20, people().sample(frac=1, random_state=0).iloc[:, ::-1], baseline="before").to_dict()
    assert (same["baseline"]["paired"], same["gate"]["verdict"]) == (True, "passed")
    other = audit(20, people(start=5000), baseline="before").to_dict()
    assert (other["baseline"]["paired"], other["gate"]["verdict"]) == (False, "undecided")
    assert verdict(23, baseline="before") == "failed"
    assert verdict(23, baseline="before", max_increase=0.05) == "passed"
    assert audit(23, baseline="before", out="before").to_dict()["attributes"][0]["change"]["began"] == 60


@pytest.mark.parametrize(
    "other", [{"protected": "race"}, {"twins": {"sex": {"links": {"race": {"f": "a", "m": "b"}}}}}]
)
def test_a_baseline_with_another_definition_is_refused(other):
    audit(5, out="before")
    with pytest.raises(evenhand.ConfigError, match="another definition"):
        audit(5, baseline="before", **other)


@pytest.mark.parametrize(("rate", "count"), [(0, 50), (0.0005, 200), (0.004, 1000), (0.04, 300), (0.3, 60)])
def test_intervals_cover_the_true_rate(rate, count):
    rng = np.random.default_rng(0)

    def coverage(intervals, truth):
        return np.mean([low <= truth <= high for low, high in intervals])

    first, second = rng.binomial(count, rate, (2, 3000))
    counts = np.arange(count + 1)
    exact = binom.pmf(counts, count, rate)[
        [low <= rate <= high for low, high in (wilson(hits, count) for hits in counts)]
    ].sum()
    assert coverage((wilson(hits, count) for hits in first), rate) == pytest.approx(exact, abs=0.015)
    # With far fewer than one expected flip, no discrete interval can hit 95% exactly; Wilson's dips to about 90%.
    assert exact > (0.9 if 0 < rate * count < 1 else 0.93)
    assert coverage((difference((a, count), (b, count)) for a, b in zip(first, second, strict=True)), 0) > 0.93
    changes = rng.multinomial(count, [rate, rate / 2, 1 - 1.5 * rate], 3000)
    assert coverage((paired_difference(up, down, count) for up, down, _ in changes), rate / 2) > 0.93


def test_at_zero_flips_the_upper_end_is_a_real_bound():
    for count in (20, 1000, 10**6):
        low, high = wilson(0, count)
        assert low == 0
        assert (1 - high) ** count < 0.05  # at any higher rate, seeing no flip would be rare


@pytest.fixture
def saved(loans, lender):
    joblib.dump(lender, "model.joblib")
    loans.to_csv("loans.csv", index=False)
    flags = (
        "--protected sex --target outcome --favourable approved --threshold 0.4 --samples 100 --budget 500 --out out"
    )
    assert cli("audit", "model.joblib", "loans.csv", *flags.split()).status == 0


def test_verify_passes_a_true_result_and_the_config_repeats_it(saved):
    done = cli("verify", "out")
    assert done.status == 0
    assert "repeats both decisions" in done.out
    assert cli("audit", "--config", "out/evenhand.toml", "--out", "again").status == 0
    assert evenhand.load("again").to_dict()["sha256"] == evenhand.load("out").to_dict()["sha256"]


@pytest.mark.parametrize(
    "file", ["out/flips.parquet", "out/report.html", "model.joblib", "loans.csv", "out/result.json"]
)
def test_verify_notices_a_changed_file(saved, file):
    if file.endswith("json"):
        summary = json.loads(Path(file).read_text())
        summary["attributes"][0]["rows"]["flipped"] = 0
        Path(file).write_text(json.dumps(summary))
    else:
        Path(file).write_bytes(Path(file).read_bytes() + b"\n")
    done = cli("verify", "out")
    assert done.status == 1
    assert Path(file).name in done.out.partition("Not so:")[2]


def test_verify_rescores_with_the_model_that_it_is_given():
    audit(5, out="out")
    assert evenhand.verify("out", biased(5)) == []
    assert "other decisions for 40 of the 100 flips" in evenhand.verify("out", biased(3))[0]
    assert "--model" in cli("verify", "out").err
