"""Approval by group, and the alarm on impact ratios, for a model that never reads the attribute."""

import json
import shutil

import httpx
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.monitor.log.alarm import ImpactAlarm
from tests.contracts.test_release import RELEASED
from tests.support import cli

pytestmark = pytest.mark.filterwarnings("ignore:.*has no effect on any")


def people(count, gap, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], count)
    return pd.DataFrame({"sex": sex, "x": rng.normal(size=count) - gap * (sex == "f"), "z": rng.random(count)})


@pytest.fixture(scope="module")
def blind():
    frame = people(300, 0)
    return LogisticRegression().fit(frame[["x", "z"]], (frame.x > 0).astype(int))


@pytest.mark.parametrize("mode", ["observe", "flag"])
def test_approval_equals_a_groupby(blind, mode):
    traffic = people(3000, 0.8, seed=1)
    traffic.loc[:39, "sex"] = None
    alerts = []
    options = {"protected": "sex", "mode": mode, "min_impact_ratio": 0.8, "on_alert": alerts.append}
    with evenhand.Monitor(blind, people(300, 0), log="log.db", page_port=0, **options) as guard:
        decisions = guard.predict(traffic)
        status = guard.status()
        page = guard.serve_page()
        shown, metrics = (httpx.get(page + route, trust_env=False).text for route in ("/", "/metrics"))
    approval = pd.Series(decisions).groupby(traffic.sex).mean()
    assert decisions.tolist() == blind.predict(traffic[["x", "z"]]).tolist()
    groups = {group["group"]: group for group in status["groups"]}
    assert [groups[name]["approval"] for name in "fm"] == pytest.approx(approval.tolist())
    (impact,) = status["impact"]
    assert (impact["lowest"]["ratio"], impact["without_group"]) == (pytest.approx(approval.f / approval.m), 40)
    assert (status["alarm"], status["impact_alarm"], status["rate_alarm"]) == (True, True, False)
    assert [(alert["kind"], alert["about"]) for alert in alerts] == [("alarm", "impact")]
    assert "of f to m is below the minimum of 0.8" in alerts[0]["text"]
    assert "Alarm: an impact ratio" in shown and "Approval by group" in shown
    assert "evenhand_impact_alarm 1" in metrics
    assert f'evenhand_impact_ratio{{attribute="sex",group="f"}} {groups["f"]["impact_ratio"]}' in metrics
    assert json.loads(cli("monitor", "status", "log.db", "--json").out)["impact"] == status["impact"]


@pytest.mark.parametrize(("gap", "status"), [(0, 0), (0.8, 1)])
def test_a_replay_exits_by_the_alarm(blind, gap, status):
    joblib.dump(blind, "model.joblib")
    people(3000, gap).to_csv("traffic.csv", index=False)
    done = cli("monitor", "replay", "traffic.csv", "model.joblib", "--protected", "sex", "--min-impact-ratio", 0.8)
    assert done.status == status
    assert "the lowest impact ratio is" in done.out


def test_a_named_reference_is_the_only_one(blind):
    options = {"protected": "sex", "min_impact_ratio": 0.8, "groups": {"sex": {"reference": "f"}}}
    with evenhand.Monitor(blind, people(300, 0), **options) as guard:
        guard.check(people(3000, 0.8))
        status = guard.status()
    assert status["impact"][0]["lowest"]["ratio"] > 1.5 and not status["alarm"]


def test_without_values_no_group_reaches_the_log(blind):
    frame = people(3000, 0.8).replace({"f": "SECRET"})
    with evenhand.Monitor(blind, frame, protected="sex", min_impact_ratio=0.8, store_values=False, log="l.db") as guard:
        guard.check(frame)
    assert "Alarm: an impact ratio" in cli("monitor", "status", "l.db").out
    with open("l.db", "rb") as log:
        assert b"SECRET" not in log.read()


def test_a_released_log_goes_on_without_mixing_old_counts_into_approval(blind):
    shutil.copy(RELEASED / "monitor.db", "old.db")
    before = json.loads(cli("monitor", "status", "old.db", "--json").out)
    assert before["impact"] == [] and before["checked"]
    with evenhand.Monitor(blind, people(300, 0), protected="sex", log="old.db", retention_days=10**5) as guard:
        guard.check(people(200, 0))
    after = json.loads(cli("monitor", "status", "old.db", "--json").out)
    assert after["checked"] == before["checked"] + 200
    assert sum(group["rows"] for group in after["impact"][0]["groups"]) == 200


def test_an_alarm_that_could_never_sound_is_refused():
    frame = people(300, 0)
    options = {"protected": "sex", "min_impact_ratio": 0.8}
    with pytest.raises(evenhand.ConfigError, match="under a tolerance"):
        evenhand.Monitor(pytest.fail, frame, tolerance=1, **options)
    with pytest.raises(evenhand.ConfigError, match="Name them with favourable"):
        evenhand.Monitor(lambda rows: np.digitize(rows.x, [-0.5, 0.5]), frame, **options)
    with pytest.raises(evenhand.ConfigError, match="no value 'male'"):
        evenhand.Monitor(pytest.fail, frame, groups={"sex": {"reference": "male"}}, **options)
    with pytest.warns(UserWarning, match="'decline' counts as approval"):
        evenhand.Monitor(lambda rows: np.where(rows.x > 0, "approve", "decline"), frame, **options).close()


def feed(alarm, rng, count, rates, shares):
    groups = rng.choice(len(rates), count, p=shares)
    return alarm.update({"race": groups.astype(str).tolist()}, (rng.random(count) < np.take(rates, groups)).tolist())


@pytest.mark.full
def test_the_alarm_is_quiet_on_the_limit():
    rng = np.random.default_rng(0)
    false_alarms = 0
    for _ in range(40):
        alarm = ImpactAlarm(0.8, 0.05, 30, {})
        # Who applies changes midway, and so does everybody's approval.
        changes = feed(alarm, rng, 2500, [0.5, 0.4, 0.4], [0.7, 0.2, 0.1])
        changes += feed(alarm, rng, 2500, [0.25, 0.2, 0.2], [0.1, 0.3, 0.6])
        false_alarms += bool(changes)
    assert false_alarms <= 2


def test_the_alarm_follows_a_group_that_falls_behind_and_recovers():
    rng = np.random.default_rng(0)
    alarm = ImpactAlarm(0.8, 0.05, 30, {})
    shares = [0.4, 0.3, 0.3]
    assert feed(alarm, rng, 5000, [0.5, 0.5, 0.5], shares) == []
    assert feed(alarm, rng, 3000, [0.5, 0.5, 0.2], shares)[0].pair.group == "2"
    assert feed(alarm, rng, 20_000, [0.5, 0.5, 0.5], shares)[-1].pair is None
