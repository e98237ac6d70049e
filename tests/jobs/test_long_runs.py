"""What a slow model is spared, and what its user is told."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.measure import flips
from evenhand.progress import Lines
from tests import support


class Clock:
    """Stands in for `time.monotonic`, so that a model can be slow without anybody waiting."""

    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "monotonic", clock)
    return clock


def by_age(rows):
    return (rows.income + 0.5 * rows.age + 5 * (rows.sex == "Male") > 70).to_numpy()


def taking(seconds_a_row, clock, seconds_a_call=0.0):
    def model(rows):
        clock.now += seconds_a_call + seconds_a_row * len(rows)
        return by_age(rows)

    return model


def test_a_long_audit_tells_its_plan_and_what_shortens_it(clock, capsys):
    people = support.loans(100)[["sex", "age", "income"]]
    result = evenhand.audit(taking(0.01, clock), people, protected="sex", samples=40_000, budget=0)
    plan, *steps = capsys.readouterr().err.splitlines()
    assert "200 for 100 real rows and their twins; 80,000 for 40,000 uniform rows" in plan
    assert "that would take about 13 minutes" in plan  # 80,200 queries of 0.01 s
    assert "--samples 2000 gives that rate with a wider interval" in plan
    assert "evenhand: Domain: 20,000 of 40,000, about 7 minutes left" in steps
    assert result.to_dict()["complete"]


def test_a_forecast_from_a_few_slow_calls_is_corrected(clock, capsys):
    people = support.loans(100)[["sex", "age", "income"]]
    evenhand.audit(taking(0, clock, seconds_a_call=2), people, protected="sex", samples=40_000, budget=0)
    plan, correction, *_ = capsys.readouterr().err.splitlines()
    assert "that would take about 53 minutes" in plan  # the probe's calls of 50 rows
    assert correction == "evenhand: At the pace so far, up to about 8 seconds are left."  # 2 shards, of 2 calls each


@pytest.mark.parametrize(("seconds_a_row", "seconds_a_call"), [(0.0001, 0), (0, 0.015)])
def test_a_short_audit_prints_nothing(clock, capsys, seconds_a_row, seconds_a_call):
    people = support.loans(100)[["sex", "age", "income"]]
    evenhand.audit(taking(seconds_a_row, clock, seconds_a_call), people, protected="sex", samples=40_000, budget=0)
    assert capsys.readouterr() == ("", "")


def test_the_time_left_leaves_out_what_a_resumed_run_had_done(clock):
    written = []
    show = Lines(written.append, seconds_apart=10)
    for clock.now, done in [(0, 500), (5, 550), (20, 600)]:
        show("Rows", done, 1000)
    assert written == ["Rows: 600 of 1,000, about 80 seconds left"]


@pytest.mark.parametrize("protected", ["age", "sex,race,age"])
def test_uniform_rows_stop_at_a_disagreement_and_give_the_same_rates(loans, lender, protected):
    options = {"protected": protected, "target": "outcome", "samples": 400, "budget": 0}
    fast, slow = (evenhand.audit(lender, loans.head(20), fast_path=on, **options).to_dict() for on in (True, False))
    rates = [entry["domain"] for entry in slow["attributes"]]
    assert rates == [entry["domain"] for entry in fast["attributes"]]
    assert all(0 < rate["flipped"] < rate["tested"] for rate in rates)
    # The fast path is charged for every twin that changes one attribute.
    assert slow["queries"]["spent"] - slow["queries"]["checks"] < fast["queries"]["spent"] - fast["queries"]["checks"]


def test_a_resumed_audit_keeps_the_shards_of_the_killed_one(loans, monkeypatch):
    people = loans[["sex", "age", "income"]]
    options = {"protected": "sex", "out": "out", **support.ROWS_ONLY}
    asked = []

    def model(rows):
        asked.append(len(rows))
        if len(rows) == 200 and asked.count(200) == 2 + 3:  # the third shard, after two such calls in the set-up
            raise KeyboardInterrupt
        return by_age(rows)

    with monkeypatch.context() as smaller, pytest.warns(UserWarning, match="interrupted"):
        smaller.setattr(flips, "_TWINS_PER_BLOCK", 200)
        assert not evenhand.audit(model, people, **options).to_dict()["complete"]
    resumed = evenhand.audit(model, people, resume=True, **options)
    expected = support.brute_force(by_age, people, {"sex": ["Female", "Male"]})
    assert resumed.flips.index.tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.full
@pytest.mark.parametrize("fast_path", [True, False])
def test_memory_grows_no_faster_than_the_columns(fast_path):
    def peak(width):
        rng = np.random.default_rng(0)
        rows = pd.DataFrame(rng.normal(size=(120, width))).add_prefix("x").assign(sex=rng.integers(2, size=120))
        model = LogisticRegression().fit(rows, rows.x0 + rows.sex > 0.5)
        tracemalloc.start()
        try:
            evenhand.audit(model, rows, protected="sex", samples=200, budget=0, fast_path=fast_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # imports and compiles
    assert peak(400) < 1.3 * 4 * peak(100)
