"""The monitor around a model in this process, its log, its alerts and its batch commands."""

import itertools
import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import ConfigError, DataError, Monitor
from evenhand.config.monitor import MonitorSpec
from evenhand.jobs.demo import OPTIONS
from evenhand.monitor.log.alarm import RateAlarm
from evenhand.monitor.log.status import read_status
from evenhand.monitor.log.store import Store
from tests.monitor_apps import CLEAR, FLIPS, PROTECTED, ROOT, rule
from tests.support import ROWS_ONLY, Counted, brute_force, cli

VALUES = {"sex": ["Female", "Male"], "race": ["A", "B", "C"]}
PAIR = pd.DataFrame([CLEAR, FLIPS], index=["x", "y"])


def watch(model, loans, **options):
    return Monitor(model, loans, **{"protected": PROTECTED, "target": "outcome", **options})


@pytest.fixture
def rows(loans):
    return loans.drop(columns="outcome").iloc[100:400]


@pytest.mark.parametrize("threshold", [0.35, pytest.param(None, marks=pytest.mark.full)])
def test_verdicts_and_lists_equal_brute_force(boosted, adult, threshold):
    rows = adult.drop(columns="income").sample(400, random_state=0)

    def decide(frame):
        return boosted.predict_proba(frame)[:, 1] >= (threshold or 0.5)

    expected = set()
    own = decide(rows)
    for sex, race in itertools.product(adult.sex.unique(), adult.race.unique()):
        follows = rows.relationship.isin(["Husband", "Wife"]) & (rows.sex != sex)
        relationship = rows.relationship.mask(follows, "Husband" if sex == "Male" else "Wife")
        twins = rows.assign(sex=sex, race=race, relationship=relationship)
        expected |= {(at, sex, race, relationship[at]) for at in rows.index[decide(twins) != own]}
    counts = pd.Series([at for at, *_ in expected]).value_counts().reindex(rows.index, fill_value=0)
    with Monitor(boosted, adult[:5000], threshold=threshold, **OPTIONS) as guard:
        verdicts = guard.check(rows)
        listed = guard.discrimination_list(rows)
        singly = pd.concat(guard.check(rows.iloc[[at]]) for at in range(15))
    assert verdicts.index.equals(rows.index)
    assert verdicts.differing_twins.tolist() == counts.tolist()
    assert verdicts.flipped.tolist() == (counts > 0).tolist()
    assert sorted(listed[["twin.sex", "twin.race", "twin.relationship"]].itertuples(name=None)) == sorted(expected)
    assert len(expected) > 20
    pd.testing.assert_frame_equal(singly, verdicts[:15])


def test_traffic_may_come_in_other_forms(lender, loans, rows):
    expected = brute_force(lender.predict, rows, VALUES).tolist()
    forms = [
        rows[rows.columns[::-1]].assign(note="extra"),
        rows.astype({"age": float, "sex": "category", "race": object, "debts": str}),
        rows.convert_dtypes(),
        rows.to_dict("records"),
        rows.set_axis([7] * len(rows)),
    ]
    with watch(lender, loans) as guard:
        for form in forms:
            assert guard.check(form).flipped.tolist() == expected
        assert guard.check(rows[:0]).empty
        with pytest.raises(DataError, match="lack the columns 'sex'"):
            guard.check(rows.drop(columns="sex"))


def test_unseen_and_missing_protected_values_are_compared_with_every_value(loans):
    odd = pd.DataFrame([FLIPS | {"sex": "X", "job": "poet"}, FLIPS | {"sex": None}, CLEAR | {"age": 30.5}])
    with watch(rule, loans) as guard:
        verdicts = guard.check(odd)
        assert [guard.check(odd[at : at + 1]).twins.item() for at in range(3)] == [8, 8, 5]
        groups = {one["group"] for one in guard.status()["groups"] if one["attribute"] == "sex"}
    assert verdicts.differing_twins.tolist() == [3, 3, 0]
    assert groups == {"Female", "(missing)", "(other)"}


def test_a_protected_number_keeps_its_fraction_and_a_gap_has_no_window(loans):
    with watch(lambda f: (f.age > 40.25).astype(int), loans, protected="age", twins={"age": {"within": 1}}) as guard:
        verdicts = guard.check(pd.DataFrame([CLEAR | {"age": age} for age in (40.5, 30, np.nan)]))
    assert verdicts.decision.tolist() == [1, 0, 0]
    assert verdicts.flipped.tolist() == [True, False, pd.NA]
    assert verdicts.skipped.iloc[2] == "no_twins"


def test_categorical_models_and_one_hot_groups(loans, rows):
    from lightgbm import LGBMClassifier

    coded = loans.astype(dict.fromkeys(["sex", "race", "job"], "category"))
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(coded.drop(columns="outcome"), loans.outcome)
    with watch(model, coded) as guard:
        expected = brute_force(model.predict, coded.drop(columns="outcome").loc[rows.index], VALUES)
        assert guard.check(rows).flipped.tolist() == expected.tolist()
    wide = pd.get_dummies(loans, columns=["race"], dtype=int)
    twins = {"race": {"one_hot": ["race_A", "race_B", "race_C"]}}
    with watch(lambda f: (f.income - 9 * f.race_B > 50).astype(int), wide, protected="race", twins=twins) as guard:
        assert guard.check(wide).flipped.tolist() == wide.income.between(50, 59, "right").tolist()


@pytest.mark.parametrize("mode", ["observe", "flag"])
def test_predict_is_the_models_own(lender, loans, rows, mode):
    with watch(lender, loans, mode=mode) as guard:
        for given in (rows, rows[:1], rows[rows.columns[::-1]]):
            found = guard.predict(given)
            expected = lender.predict(given)
            assert (type(found), found.dtype, found.tolist()) == (type(expected), expected.dtype, expected.tolist())
        with pytest.raises(ValueError, match="columns are missing"):
            guard.predict(rows.drop(columns="job"))
        status = guard.status()
    assert (status["checked"], status["skipped_by_reason"]) == (601, {"no_decision": 300})
    with watch(lambda frame: pd.Series(rule(frame), frame.index), loans, mode=mode) as guard:
        assert guard.predict(PAIR).to_dict() == {"x": "approved", "y": "refused"}


def test_a_row_and_its_twins_share_one_call(loans):
    with watch(model := Counted(rule), loans, mode="flag") as guard:
        for ask in (guard.check, guard.predict):
            model.calls = model.rows = 0
            ask(PAIR[:1])
            assert (model.calls, model.rows) == (1, 6)


def test_a_failing_twin_costs_no_prediction_and_never_reads_as_no_flip(loans):
    def fussy(frame):
        if ((frame.job == "poet") & (frame.sex == "Male")).any():
            raise ValueError("unseen")
        return rule(frame)

    mixed = pd.DataFrame([CLEAR, CLEAR | {"job": "poet"}, FLIPS, CLEAR | {"income": "lots"}])
    with watch(fussy, loans, mode="flag") as guard:
        verdicts = guard.check(mixed)
        assert guard.predict(pd.DataFrame([CLEAR | {"job": "poet"}])).tolist() == ["approved"]
        assert guard.status()["skipped_by_reason"] == {"model_error": 2, "unreadable": 1}
        with pytest.raises(DataError, match="could not be checked"):
            guard.discrimination_list(mixed)
    assert verdicts.flipped.tolist() == [False, pd.NA, True, pd.NA]
    assert verdicts.decision[1] == "approved"


def test_hold_withholds_flips_and_logs_them_first(loans):
    with watch(rule, loans, mode="hold", log="log.db") as guard:
        assert guard.predict(PAIR[:1]).tolist() == ["approved"]
        with pytest.raises(Monitor.Held) as held:
            guard.predict(PAIR)
        assert [event["id"] for event in read_status(Store("log.db"))["held_events"]] == held.value.events
    assert held.value.verdicts.flipped.to_dict() == {"x": False, "y": True}
    assert held.value.prediction.tolist() == ["approved", "refused"]
    with pytest.raises(ConfigError, match="checks every decision"):
        watch(rule, loans, mode="hold", sample=0.5)


@pytest.mark.parametrize(
    ("option", "reason", "checked"),
    [
        ({"sample": 0.5}, "sampled_out", range(100, 200)),
        ({"queue": 40}, "queue_full", [40]),
        ({"twins_per_second": 60}, "twin_cap", [10]),
    ],
)
def test_whatever_is_skipped_is_counted(loans, rows, option, reason, checked):
    with watch(rule, loans, **option) as guard:
        assert guard.predict(rows).tolist() == rule(rows).tolist()
        status = guard.status()
    assert status["checked"] in checked
    assert status["skipped_by_reason"] == {reason: len(rows) - status["checked"]}


def test_threads_share_a_monitor_and_may_reuse_their_rows(loans, rows):
    def one(at):
        row = rows.iloc[[at]].copy()
        answer = guard.predict(row)[0] if at % 2 else guard.check(row).decision.item()
        row.loc[:, "income"] = 0.0
        return answer

    with watch(rule, loans) as guard, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one, range(len(rows)))) == rule(rows).tolist()
        status = guard.status()
    assert (status["received"], status["checked"]) == (300, 300)
    assert status["flipped"] == brute_force(rule, rows, VALUES).sum()


def test_set_up_is_checked_and_needs_no_data(boosted, adult):
    with pytest.warns(UserWarning, match="'relationship' restates 'sex'"):
        Monitor(boosted, adult[:5000], protected="sex", target="income")
    with pytest.raises(DataError, match="never saw"):
        Monitor(boosted, adult[:500].assign(sex=adult.sex.str[0]), protected="sex", target="income")
    columns = {name: {"type": "category", "values": values} for name, values in VALUES.items()}
    columns |= {name: {"type": "real", "min": 0, "max": 100} for name in ("income", "debts")}
    with Monitor(rule, protected=PROTECTED, columns=columns) as guard:
        assert guard.check(PAIR).flipped.tolist() == [False, True]


def test_codes_that_the_model_does_not_know_give_a_warning(loans):
    with pytest.warns(UserWarning, match="Changing 'sex' has no effect"):
        watch(rule, loans.assign(sex=loans.sex.str[0]))


def test_a_full_disk_costs_no_prediction_and_the_log_catches_up(loans, rows, monkeypatch):
    def full(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")  # SQLite's own "database or disk is full"
        return connection

    connect = sqlite3.connect
    many = pd.DataFrame([FLIPS] * 80)
    with watch(rule, loans, mode="flag", log="log.db", queue=50) as guard:
        monkeypatch.setattr(sqlite3, "connect", full)
        assert guard.predict(many).tolist() == ["refused"] * 80
        assert "disk is full" in guard.status()["log_error"]
        monkeypatch.setattr(sqlite3, "connect", connect)
        assert guard.status()["log_error"] is None
    logged = read_status(Store("log.db"))
    assert (logged["flipped"], logged["events_dropped"]) == (80, 30)


def test_the_log_can_be_kept_free_of_personal_values(loans):
    alerts = []
    with watch(rule, loans, log="log.db", store_values=False, on_alert=alerts.append) as guard:
        guard.check(pd.DataFrame([FLIPS | {"income": 50.123}]))
    kept = Path("log.db").read_bytes() + json.dumps(alerts).encode()
    assert not [value for value in (b"Female", b"Male", b"nurse", b"50.123") if value in kept]
    assert "another sex: refused -> approved" in cli("monitor", "status", "log.db").out


def test_the_log_expires_and_is_versioned(loans):
    with watch(rule, loans, log="log.db") as guard:
        guard.check(PAIR)
    with closing(sqlite3.connect("log.db")) as connection, connection:
        connection.execute("UPDATE evenhand_events SET time = time - 3 * 86400")
        connection.execute("UPDATE evenhand_counts SET minute = minute - 3 * 1440")
    for days, left in ((4, 1), (2, 0)):
        watch(rule, loans, log="log.db", retention_days=days).close()
        status = read_status(Store("log.db"))
        assert status["flipped"] == len(status["recent"]) == left
    with closing(sqlite3.connect("log.db")) as connection, connection:
        connection.execute("UPDATE evenhand_format SET format = 3")
    Path("notes.txt").write_text("not a database, but somebody's notes")
    for log, message in (("log.db", "has format 3"), ("notes.txt", "not a monitor's log")):
        with pytest.raises(DataError, match=message):
            watch(rule, loans, log=log)
    assert cli("monitor", "status").status == 2


@pytest.mark.full
def test_a_normal_exit_drains_the_queue_on_the_plain_install(tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["uvicorn", "starlette", "psycopg", "django"]))
import evenhand
from tests import monitor_apps as apps, support
people = support.loans()
guard = evenhand.Monitor(apps.rule, people, protected="sex", target="outcome", log={str(tmp_path / "log.db")!r})
guard.predict(people)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    assert json.loads(cli("monitor", "status", "--log", "log.db", "--json").out)["checked"] == 1500


def test_alerts_are_limited_and_a_stuck_receiver_holds_nothing_up(loans, caplog):
    release = threading.Event()
    kinds = []

    def receiver(alert):
        release.wait()
        kinds.append(alert["kind"])
        raise RuntimeError

    with watch(rule, loans, on_alert=receiver, alerts_per_minute=2, max_rate=0.1) as guard:
        assert guard.check(pd.DataFrame([FLIPS] * 50)).flipped.all()
        release.set()
        status = guard.status()
    assert sorted(kinds) == ["alarm", "flip", "flip"]
    assert (status["alarm"], status["alerts_suppressed"], status["alerts_failed"]) == (True, 48, 3)
    assert "above its limit of 10.00%" in caplog.text


def test_a_baseline_sets_the_limit_if_it_measured_the_same(loans):
    audit = evenhand.audit(rule, loans, protected=PROTECTED, target="outcome", out="audit", **ROWS_ONLY).to_dict()
    with watch(rule, loans, baseline="audit", max_increase=0.01) as guard:
        guard.check(loans)
        status = guard.status()
    assert status["rows"] == audit["attributes"][-1]["rows"]
    assert (status["limit"], status["alarm"]) == (status["rows"]["interval"][1] + 0.01, False)
    with pytest.raises(ConfigError, match="other values or links for 'race'"):
        watch(rule, loans, baseline="audit", twins={"race": {"values": ["A", "B"]}})


@pytest.mark.parametrize("streams", [3, pytest.param(60, marks=pytest.mark.full)])
def test_the_alarm_is_quiet_without_drift_and_quick_with_it(streams):
    rng = np.random.default_rng(0)
    false = 0
    delays = []
    for _ in range(streams):
        alarm = RateAlarm(0.07)
        if alarm.update((rng.random(100_000) < 0.07).tolist()):
            false += 1
            continue
        delays.append(alarm.update((rng.random(5000) < 0.14).tolist())[0][0] - 100_000)
        assert alarm.update((rng.random(3000) < 0.02).tolist())[-1][1] is False
    assert false <= 0.05 * streams
    assert np.median(delays) <= 1000


def test_every_option_is_documented():
    manual = (ROOT / "docs" / "monitor.md").read_text()
    assert not [key for key in MonitorSpec.model_fields if f"`{key}`" not in manual]


def test_a_limit_of_zero_allows_no_flip():
    assert RateAlarm(0).update([False] * 1000 + [True]) == [(1001, True)]


def test_replay_checks_a_table_or_logged_requests(loans, rows):
    loans.to_csv("loans.csv", index=False)
    rows.to_csv("traffic.csv", index=False)
    common = ("--protected", "sex,race", "--target", "outcome", "--out", "out", "--json")
    done = cli("monitor", "replay", "traffic.csv", "tests.monitor_apps:rule", "loans.csv", *common)
    verdicts = pd.read_csv("out/verdicts.csv")
    assert (done.status, json.loads(done.out)["checked"]) == (0, 300)
    assert verdicts.flipped.tolist() == brute_force(rule, rows, VALUES).tolist()
    assert len(pd.read_csv("out/discrimination.csv")) == verdicts.differing_twins.sum()
    alone = cli("monitor", "replay", "traffic.csv", "tests.monitor_apps:rule", "--protected", "sex", "--max-rate", 0.01)
    assert (alone.status, "Alarm" in alone.out) == (1, True)

    lines = [json.dumps({"instances": [CLEAR, FLIPS]}), "{cut off", json.dumps({"dataframe_records": [FLIPS]})]
    Path("requests.jsonl").write_text("\n".join(lines))
    cli("monitor", "replay", "requests.jsonl", "tests.monitor_apps:rule", "loans.csv", *common)
    verdicts = pd.read_csv("out/verdicts.csv", dtype=str, keep_default_na=False)
    assert (verdicts.line + verdicts.flipped).tolist() == ["1False", "1True", "2", "3True"]
