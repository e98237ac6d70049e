"""The monitor shows no health that is not there."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from evenhand import Monitor
from evenhand.monitor.log.alarm import ImpactAlarm, RateAlarm
from evenhand.monitor.log.status import read_status
from evenhand.monitor.log.store import Store
from evenhand.monitor.views import text
from tests.monitor.databases import age, sql
from tests.monitor.support import PEOPLE, applicants, eventually, printed, said, watch
from tests.monitor_apps import CLEAR, FLIPS, ROOT, rule
from tests.support import brute_force, cli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def get(guard, route):
    return httpx.get(guard.serve_page() + route, trust_env=False, verify=False)


def assert_degraded(guard, reason):
    status = guard.status()
    health = get(guard, "/health").json()
    page = get(guard, "/").text
    assert health["status"] == "degraded"
    assert reason in str(health["problems"]) and reason in str(status["problems"]) and reason in page
    assert "No alarm" not in page + text(status)
    assert "evenhand_degraded 1" in get(guard, "/metrics").text


def change_runs(log, **changes):
    for name, body in sql(log, "SELECT id, body FROM evenhand_runs"):
        run = json.loads(body)
        run |= {key: change(run[key]) for key, change in changes.items()}
        sql(log, ("UPDATE evenhand_runs SET time = ?, body = ? WHERE id = ?", run["time"], json.dumps(run), name))


lives = st.lists(
    st.tuples(st.integers(0, 150), st.sampled_from(["sex", "race"]), st.sampled_from([0.02, 0.1, 0.3]), st.booleans()),
    min_size=1,
    max_size=4,
)


@pytest.mark.full
@given(st.integers(0, 2**32), st.sampled_from([0, 2, 8, 20]), st.sampled_from([0, 5]), lives)
def test_what_is_said_of_the_alarm_follows_from_brute_force(tmp_path_factory, seed, by_sex, by_race, lives):
    """A random model serves through restarts, each with its own column and limit, and may fail before one."""
    rng = np.random.default_rng(seed)
    cut = rng.uniform(35, 65)
    log = str(tmp_path_factory.mktemp("lives") / "log.db")
    seen = {"sex": [], "race": []}
    watched = {}

    def model(rows):
        if (rows.job == "poet").any():
            raise ValueError
        return (rows.income + by_sex * (rows.sex == "Male") - by_race * (rows.race == "B") > cut).to_numpy(dtype=int)

    for count, column, limit, fails in lives:
        rows = PEOPLE.sample(count, replace=True, random_state=rng)
        flips = brute_force(model, rows, {column: PEOPLE[column].unique()}).tolist()
        seen[column] += flips
        watched.setdefault((column, limit), RateAlarm(limit)).update(flips)
        with watch(model, protected=column, max_rate=limit, log=log, alerts_per_minute=0) as guard:
            guard.check(rows)
            guard.check(PEOPLE[: 6 * fails].assign(job="poet"))
            guard.status()
            status = read_status(Store(log))
        words = " ".join(text(status).split())
        flipped, tested = sum(seen[column]), len(seen[column])
        is_raised = watched[column, limit].firing
        is_above = tested and binomtest(flipped, tested).proportion_ci(method="wilson").low > limit
        assert (status["rows"]["flipped"], status["rows"]["tested"], status["protected"]) == (flipped, tested, [column])
        assert ("Alarm: the flip rate" in words) == status["alarm"] == is_raised
        assert ("No alarm" in words) == bool(tested and flipped / tested <= limit and not is_raised and not fails)
        assert ("and so is its whole interval" in words) == bool(is_above and not is_raised)
        assert ("Degraded" in words) == fails


@pytest.mark.full
def test_an_alarm_outlives_a_restart_and_ends_for_all_replicas_together(log):
    alerts = []
    options = {"log": log, "max_rate": 0.05, "alerts_per_minute": 0, "on_alert": alerts.append}
    with watch(**options) as first:
        first.check([FLIPS] * 32 + [CLEAR] * 168)
    with watch(**options) as second, watch(**options) as third:
        assert second.status()["alarm"] and "Alarm: the flip rate" in get(second, "/").text
        third.check([CLEAR] * 2000)
        assert not third.status()["alarm"] and not second.status()["alarm"]
    assert [alert["kind"] for alert in alerts] == ["alarm", "all_clear"]


def test_replicas_pool_evidence_that_would_not_do_for_one(log):
    with watch(log=log, max_rate=0.05) as one, watch(log=log, max_rate=0.05) as other:
        for guard, is_raised in ((one, False), (other, True)):
            guard.check([FLIPS] * 8)
            assert guard.status()["alarm"] == is_raised


def test_an_alarm_raised_while_the_log_is_down_is_kept():
    Path("folder").touch()
    with watch(log="folder/log.db", max_rate=0.05) as guard:
        guard.check([FLIPS] * 30)
        assert guard.status()["alarm"]
        Path("folder").unlink()
        watch(log="folder/log.db", max_rate=0.05).close()
        assert guard.status()["alarm"]
    assert len(printed("status", "folder/log.db")["alarms"]) == 1


def test_an_impact_alarm_goes_on_from_its_evidence_as_if_never_stopped():
    rng = np.random.default_rng(0)
    whole = ImpactAlarm(0.8, 0.05, 30, {})
    evidence = whole.evidence()
    for rates in [[0.5, 0.5, 0.5]] * 3 + [[0.6, 0.5, 0.1]] * 8:
        groups = rng.choice(3, 150, p=[0.6, 0.3, 0.1])
        batch = ({"race": groups.astype(str).tolist()}, (rng.random(150) < np.take(rates, groups)).tolist())
        restarted = ImpactAlarm(0.8, 0.05, 30, {})
        restarted.restore(json.loads(json.dumps(evidence)))
        assert restarted.update(*batch) == whole.update(*batch)
        evidence = restarted.evidence()
    assert json.dumps(evidence) == json.dumps(whole.evidence()) and whole.seen == 1650


def test_the_gates_impact_limit_holds_in_service_and_a_low_ratio_is_never_called_no_alarm():
    Path("evenhand.toml").write_text("min_impact_ratio = 0.8")
    traffic = pd.DataFrame([FLIPS, FLIPS | {"sex": "Male"}] * 200)
    with watch(log="log.db", protected="sex", favourable="approved") as guard:
        guard.check(traffic)
    with watch(log="log.db", protected="sex", favourable="approved", config="evenhand.toml") as guard:
        assert "below the minimum of 0.8, and so is its whole interval" in get(guard, "/").text
        guard.check(traffic)
    with watch(log="log.db", protected="sex", favourable="approved", min_impact_ratio=0.8) as guard:
        assert guard.status()["impact_alarm"]


@pytest.mark.parametrize(
    "change", [{"protected": "sex"}, {"twins": {"race": {"values": ["A", "B"]}}}, {"threshold": 0.6}]
)
def test_another_definition_is_counted_apart(change):
    def score(rows):
        return np.where(rule(rows) == "approved", 0.9, 0.1)

    options = {"log": "log.db", "max_rate": 0.05, "threshold": 0.5}
    with watch(score, **options) as guard:
        guard.check([FLIPS] * 30)
    with watch(score, **options | change) as guard:
        guard.check([CLEAR] * 10)
    status = printed("status", "log.db")
    (other,) = status["other_definitions"]
    assert (status["checked"], status["flipped"], status["alarm"], status["recent"]) == (10, 0, False, [])
    assert sum(period["tested"] for period in status["series"]) == 10
    assert printed("status", "log.db", "--definition", other["definition"])["flipped"] == other["rows"]["flipped"] == 30


def test_other_rows_and_another_order_are_the_same_definition():
    for rows, names in ((PEOPLE, ["sex", "age"]), (PEOPLE[PEOPLE.age > 30], ["age", "sex"])):
        with Monitor(rule, rows, protected=names, target="outcome", id="applicant", log="log.db") as guard:
            guard.check(FLIPS)
    assert printed("status", "log.db")["rows"]["flipped"] == 2


def test_a_killed_process_is_degraded_until_another_starts_and_leaves_it_no_alarm():
    with watch(log="log.db", max_rate=0.05) as guard:
        guard.check([FLIPS] * 30 + [CLEAR] * 30)
    change_runs("log.db", stopped=lambda _: False, beats=lambda _: True)
    assert printed("status", "log.db")["problems"] == []
    change_runs("log.db", time=lambda time: time - 40, started=lambda time: time - 40)
    assert "It hangs, was killed" in said("status", "log.db")
    with watch(log="log.db", max_rate=0.9) as guard:
        status = get(guard, "/status").json()
    assert (status["alarm"], status["problems"], status["running"]) == (False, [], 1)


def test_an_alarm_under_another_definition_shows_while_its_monitor_runs():
    with watch(log="log.db", max_rate=0.05) as one, watch(log="log.db", protected="race") as other:
        one.check([FLIPS] * 30)
        one.status()
        assert "a running monitor with another definition" in get(other, "/").text
        one.close()
        assert not get(other, "/status").json()["alarm"]


@pytest.mark.full
def test_failing_checks_are_degraded_until_they_work_again():
    broken = threading.Event()

    def model(rows):
        assert not broken.is_set()
        return rule(rows)

    with watch(model, log="log.db", max_rate=0.05) as guard:
        guard.check([CLEAR] * 5000 + [CLEAR | {"income": "lots"}])
        assert guard.status()["problems"] == []
        broken.set()
        guard.check([CLEAR] * 1000)
        assert_degraded(guard, "100 of the last 100 decisions could not be checked")
        assert "No alarm" not in said("status", "log.db")
        broken.clear()
        guard.check([CLEAR] * 100)
        guard.status()
        assert get(guard, "/health").json()["status"] == "ok" and "No alarm" in get(guard, "/").text


@pytest.mark.parametrize(("call", "reason"), [("check", "missing from the log"), ("predict", "the queue was full")])
def test_what_is_dropped_is_degraded(call, reason):
    with watch(max_rate=0.9, queue=5) as guard:
        getattr(guard, call)(pd.DataFrame([CLEAR] * 100 + [FLIPS] * 10))
        assert_degraded(guard, reason)


def test_a_check_that_hangs_is_degraded(monkeypatch):
    monkeypatch.setattr("evenhand.monitor.vitals._STUCK_SECONDS", 0)
    release = threading.Event()

    def model(rows):
        if len(rows) == 6 and (rows.job == "poet").all():
            release.wait()
        return rule(rows)

    with watch(model) as guard:
        guard.predict(pd.DataFrame([CLEAR | {"job": "poet"}]))
        try:
            assert "may hang" in eventually(lambda: get(guard, "/health").json()["problems"])[0]
        finally:
            release.set()
        assert guard.status()["problems"] == []


@pytest.mark.parametrize("how", ["deleted", "older copy"])
def test_a_replaced_log_is_degraded(how):
    with watch(log="log.db", max_rate=0.5) as guard:
        shutil.copy("log.db", "backup.db")
        guard.check(CLEAR)
        guard.status()
        Path("log.db").unlink() if how == "deleted" else Path("backup.db").replace("log.db")
        assert get(guard, "/health").json()["status"] == "degraded"
        assert_degraded(guard, "deleted or replaced")


def test_a_time_range_leaves_out_what_is_older(log):
    with watch(log=log) as guard:
        guard.check([FLIPS] * 3)
    age(log, 2)
    with watch(log=log) as guard:
        guard.check([FLIPS, CLEAR])
        guard.status()
        shown = [get(guard, f"/status?last={last}").json() for last in ("1h", "7d", "all")]
        assert get(guard, "/?last=soon").status_code == 400
    assert [(one["flipped"], len(one["recent"])) for one in shown] == [(1, 1), (4, 4), (4, 4)]
    assert [sum(period["flipped"] for period in one["series"]) for one in shown] == [1, 4, 4]
    assert said("status", log, "--last", "24h").startswith("1 of 2 checked decisions in the last 24 hours")


def test_a_replay_neither_uses_nor_moves_the_live_alarm():
    with watch(log="log.db", protected="sex", max_rate=0.05) as guard:
        guard.check([FLIPS] * 30)
    PEOPLE.to_csv("people.csv", index=False)
    pd.DataFrame([CLEAR | {"applicant": 1}] * 3000).to_csv("traffic.csv", index=False)
    flags = ("--protected", "sex", "--target", "outcome", "--max-rate", 0.05, "--log", "log.db")
    assert cli("monitor", "replay", "traffic.csv", "tests.monitor_apps:rule", "people.csv", *flags).status == 0
    with watch(log="log.db", protected="sex", max_rate=0.05) as guard:
        assert guard.status()["alarm"]


@pytest.mark.parametrize(("name", "is_raised"), [("sex", True), ("race", False)])
def test_an_attribute_may_have_its_own_impact_limit(name, is_raised):
    Path("evenhand.toml").write_text(f"limits.{name}.min_impact_ratio = 0.9")
    traffic = pd.DataFrame([FLIPS | {"sex": sex, "race": race} for sex in ("Female", "Male") for race in "AC"] * 200)
    with watch(favourable="approved", config="evenhand.toml") as guard:
        guard.check(traffic)
        words = " ".join(text(guard.status()).split())
    assert ("Alarm: an impact ratio" in words, "No alarm" in words) == (is_raised, not is_raised)
    assert f"minimum of 0.9 for {name}." in words


def test_a_long_log_is_read_in_parts_that_add_up(log):
    for flips in (1, 2, 4):
        with watch(log=log) as guard:
            guard.check([FLIPS] * flips + [CLEAR])
        age(log, 2)
    status = printed("status", log)
    assert (status["flipped"], status["checked"]) == (7, 10)
    assert [(period["flipped"], period["tested"]) for period in status["series"]] == [(1, 2), (2, 3), (4, 5)]


def test_a_monitor_that_stopped_while_failing_is_not_called_well():
    with watch(log="log.db", max_rate=0.05) as guard:
        guard.check([CLEAR] * 50 + [CLEAR | {"income": "lots"}] * 50)
    assert "At the last write: 50 of the last 100" in said("status", "log.db")
    assert "No alarm" not in said("status", "log.db")


@pytest.mark.full
def test_forked_workers_each_report_and_a_normal_exit_is_no_failure(tmp_path):
    code = f"""
import os, sys
from tests.monitor.support import applicants, hold, holding
guard = holding(log={str(tmp_path / "log.db")!r})
for worker in range(2):
    if not os.fork():
        hold(guard, applicants(worker))
        sys.exit()
assert not os.wait()[1] and not os.wait()[1]
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    change_runs("log.db", time=lambda time: time - 40, started=lambda time: time - 40)
    status = printed("status", "log.db")
    assert (status["checked"], status["awaiting_review"], status["problems"]) == (2, 2, [])
    assert sql("log.db", "SELECT COUNT(*) FROM evenhand_runs") == [(3,)]


def test_a_limit_is_shown_with_its_own_digits():
    with watch(max_rate=0.0185) as guard:
        guard.check(CLEAR)
        assert "the limit of 1.85%" in text(guard.status())


def test_an_alarm_names_its_limit_as_the_status_does():
    with watch(log="log.db", mode="flag", max_rate=0.01875) as guard:
        guard.predict(applicants(*range(50)))
    assert "its limit of 1.875%" in printed("status", "log.db")["alarms"][0]["text"]
    assert "rose above its limit of 1.875%" in said("status", "log.db")
