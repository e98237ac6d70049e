from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import evenhand
from evenhand.numerics.intervals import wilson
from tests.gates import audit, people
from tests.support import ROWS_ONLY, cli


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


def test_at_zero_flips_the_upper_end_is_a_real_bound():
    for count in (20, 1000, 10**6):
        low, high = wilson(0, count)
        assert low == 0
        assert (1 - high) ** count < 0.05  # at any higher rate, seeing no flip would be rare
