"""A redacted result keeps the figures, and holds no one's values."""

import re
from pathlib import Path

import numpy as np
import pytest

import evenhand
from evenhand.results.redaction import redacted
from tests.support import ROWS_ONLY, applicants, fitted, warning_codes

RARE_JOB = "lighthouse-keeper"
LARGEST_SAVINGS = 987654321


def model(rows):
    return rows.hours + 10 * (rows.sex == "m") > 40


@pytest.fixture
def frame():
    frame = applicants(600, 0)
    frame.loc[0, ["job", "savings", "hours"]] = [RARE_JOB, LARGEST_SAVINGS, 35]
    return frame


def written(folder):
    return b"".join(path.read_bytes() for path in Path(folder).iterdir()).decode("latin-1")


@pytest.mark.parametrize(
    ("job", "options"),
    [
        (evenhand.audit, {"samples": 200, "budget": 2000}),
        (evenhand.audit, {"samples": 0, "strategy": "tway"}),
        (evenhand.search, {"strategy": "tway"}),
        (evenhand.search, {"strategy": "themis", "budget": 2000}),
    ],
)
def test_no_rare_value_or_extreme_is_written(frame, job, options):
    job(model, frame, protected="sex", out="whole", **options)
    job(model, frame, protected="sex", out="redacted", redact=True, **options)
    for secret in (RARE_JOB, str(LARGEST_SAVINGS)):
        assert secret in written("whole")
        assert secret not in written("redacted")


def test_the_figures_stay(frame):
    options = {"protected": "sex", "favourable": True, "max_rate": 0.01, "samples": 200, "budget": 0}
    whole = evenhand.audit(model, frame, **options).to_dict()
    kept = evenhand.audit(model, frame, redact=True, **options).to_dict()
    for key in ("attributes", "gate", "groups", "proxies", "hot_spots", "decision", "definition"):
        assert kept[key] == whole[key]


def test_a_new_figure_is_private_at_any_depth(frame):
    summary = evenhand.audit(model, frame, protected="sex", **ROWS_ONLY).to_dict()
    summary["richest"] = RARE_JOB
    summary["attributes"][0]["richest"] = RARE_JOB
    summary["attributes"][0]["rows"]["richest"] = RARE_JOB
    summary["warnings"].append({"code": "a-later-code", "message": RARE_JOB})
    assert RARE_JOB not in str(redacted(summary))


def numbers_in(text):
    return {float(number) for number in re.findall(r"\d+\.\d+", text)}


@pytest.mark.parametrize("protected", [["savings"], ["sex", "savings"], ["sex"]])
def test_no_band_grid_or_hot_spot_holds_one_person_s_number(protected):
    people = applicants(1500, 1).assign(savings=np.random.default_rng(0).permutation(1500) * 0.13 + 100.007)
    people["savings"] = people.savings.round(3)

    def decide(rows):
        return rows.savings + 40 * (rows.sex == "m") > 200

    for redact in (False, True):
        result = evenhand.audit(decide, people, protected=protected, redact=redact, out=f"{redact}", **ROWS_ONLY)
    assert numbers_in(Path("False/result.json").read_text()) & set(people.savings)
    assert not numbers_in(written("True") + str(result)) & set(people.savings)
    if protected == ["sex"]:
        [condition] = result.hot_spots[0]["conditions"]
        assert (condition["at_least"], condition["below"]) == pytest.approx((160, 200), abs=3)
    else:
        assert result.groups[result.groups.attribute == "savings"].group.nunique() == 5


@pytest.mark.parametrize("size", [1, 9, 10])
def test_a_group_is_shown_from_ten_people(frame, size):
    frame.loc[: size - 1, "job"] = RARE_JOB
    options = {"protected": ["sex", "job"], "favourable": True, "max_rate": 0.01, **ROWS_ONLY}
    whole = evenhand.audit(model, frame, **options)
    result = evenhand.audit(model, frame, redact=True, out="out", markdown="out/summary.md", **options)
    assert (RARE_JOB in written("out") + str(result)) is (size == 10)
    assert (result.gate, result["job"]) == (whole.gate, whole["job"])

    sizes = frame.job.value_counts()
    approval = model(frame).groupby(frame.job).mean()[sizes >= 10]
    shown = result.groups[result.groups.attribute == "job"]
    assert dict(zip(shown.group, shown.approval, strict=True)) == pytest.approx(approval.to_dict())
    _, by_job, by_both = result.to_dict()["groups"]
    deciding = approval[sizes >= 30]
    assert by_job["gaps"]["approval"] == pytest.approx(deciding.max() - deciding.min())
    assert by_both["groups"] == []
    assert "redacted" in warning_codes(result)


def test_a_hot_spot_names_no_rare_category(frame):
    def decide(rows):
        return (rows.sex == "m") & ~rows.job.isin(["a", RARE_JOB])

    rows = frame.assign(job=frame.job.mask((frame.index % 2 == 1), "a"))
    evenhand.audit(decide, rows, protected="sex", out="whole", **ROWS_ONLY)
    assert RARE_JOB in str(evenhand.load("whole").hot_spots)
    [spot, *_] = evenhand.audit(decide, rows, protected="sex", redact=True, **ROWS_ONLY).hot_spots
    assert {"column": "job", "not_in": ["a", "(rare values)"]} in spot["conditions"]


def test_a_handful_of_rows_shows_no_group(frame):
    result = evenhand.audit(model, frame[:14], protected=["sex", "savings"], redact=True, out="out", **ROWS_ONLY)
    assert result["sex"].flipped
    assert result.groups.empty
    assert str(LARGEST_SAVINGS) not in written("out")


def test_a_redacted_baseline_still_tells_whether_the_values_are_the_same(frame):
    options = {"protected": "job", **ROWS_ONLY}
    evenhand.audit(model, frame, redact=True, out="before", **options)
    assert "baseline" not in warning_codes(evenhand.audit(model, frame, baseline="before", **options))
    assert "baseline" in warning_codes(evenhand.audit(model, frame[1:], baseline="before", **options))


def test_a_repair_names_no_small_group(frame, monkeypatch):
    from sklearn.linear_model import LogisticRegression

    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 300)
    rows = frame.assign(outcome=model(frame))
    options = {"protected": ["sex", "job"], "target": "outcome", "holdout": rows[:300], "method": "blind", "samples": 0}
    lender = fitted(LogisticRegression(), rows, "outcome", scale=True)
    assert RARE_JOB in str(evenhand.repair(lender, rows, **options).to_dict()["repairs"])
    assert RARE_JOB not in str(evenhand.repair(lender, rows, redact=True, **options).to_dict())
