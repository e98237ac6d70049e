"""Logs of format 1 are read as they are, and migrate whole at the first write."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.contracts.test_release import RELEASED
from tests.monitor.databases import sql
from tests.monitor.support import applicants, hold, holding, printed, said, watch
from tests.monitor_apps import CLEAR

# As release 0.1.0 made them, in both databases.
TABLES = [
    "CREATE TABLE evenhand_counts (minute BIGINT NOT NULL, name TEXT NOT NULL, attribute TEXT NOT NULL, "
    "label TEXT NOT NULL, amount BIGINT NOT NULL, PRIMARY KEY (minute, name, attribute, label))",
    "CREATE TABLE evenhand_events (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, "
    "body TEXT NOT NULL)",
    "CREATE INDEX evenhand_events_by_kind ON evenhand_events (kind, time)",
    "CREATE TABLE evenhand_runs (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)",
    "CREATE TABLE evenhand_format (format INTEGER PRIMARY KEY)",
    "INSERT INTO evenhand_format VALUES (1)",
]
FOREVER = {"retention_days": 36_500}


@pytest.fixture
def old(log):
    """The released log, in which three flips are made holds that are older than any retention."""
    statements = [*TABLES]
    for table in ("counts", "events", "runs"):
        for row in sql(RELEASED / "monitor.db", f"SELECT * FROM evenhand_{table}"):
            statements.append((f"INSERT INTO evenhand_{table} VALUES ({', '.join('?' * len(row))})", *row))
    sql(log, *statements)
    flips = sql(log, "SELECT body FROM evenhand_events WHERE kind = 'flip' ORDER BY id LIMIT 3")
    events = [json.loads(body) | {"kind": "held", "time": 1000.0 + at} for at, (body,) in enumerate(flips)]
    update = "UPDATE evenhand_events SET kind = 'held', time = ?, body = ? WHERE id = ?"
    sql(log, *[(update, event["time"], json.dumps(event), event["id"]) for event in events])
    return events


def test_reading_leaves_the_format_and_a_decision_migrates_it(log, old):
    before = printed("status", log)
    assert [one["event"] for one in printed("held", log)["holds"]] == old
    search = f"age={old[1]['row']['age']} income={old[1]['row']['income']}"
    found = printed("held", log, "--search", search)
    assert [one["event"] for one in found["holds"]] == [old[1]]
    assert (before["format"], sql(log, "SELECT format FROM evenhand_format")) == (1, [(1,)])

    printed("decide", old[0]["id"], "approved", "--by", "Ann", "--log", log)
    changed = {"format": 2, "awaiting_review": 2, "held_events": old[:0:-1]}
    assert printed("status", log) == before | changed
    assert printed("held", log, "--search", search) == found


def test_replicas_migrate_together_and_go_on_with_the_counts_and_the_alarm(log, old):
    before = printed("status", log)
    with ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(lambda _: holding(log=log, max_rate=0.01, **FOREVER), range(3)))
    for number, guard in enumerate(replicas):
        hold(guard, applicants(number))
        guard.close()
    after = printed("status", log)
    assert (after["rows"]["flipped"], after["rows"]["tested"]) == (before["flipped"] + 3, before["checked"] + 3)
    assert (after["alarm"], after["alarms"], after["other_definitions"]) == (True, before["alarms"], [])
    assert (after["awaiting_review"], after["log_failures"]) == (6, 0)


def test_old_holds_outlive_retention_and_can_be_decided(log, old):
    with holding(log=log, retention_days=1e-3) as guard:
        assert guard.held().event.tolist() == [event["id"] for event in old]
        guard.decide(old[1]["id"], "refused", by="Ann")
        assert guard.held(status="decided").age.tolist() == [old[1]["row"]["age"]]


@pytest.mark.filterwarnings("ignore:.*has no effect")
def test_old_flips_are_not_credited_to_other_columns(log, old):
    with watch(log=log, protected="job", max_rate=0.01, **FOREVER) as guard:
        guard.check([CLEAR] * 10)
    status = printed("status", log)
    assert (status["rows"]["flipped"], status["rows"]["tested"], status["alarm"]) == (0, 10, False)
    assert {group["attribute"] for group in status["groups"]} == {"job"}
    assert "Another sex or race: 12 of 100 flip" in said("status", log)
    assert said("status", log, "--definition", "format-1").startswith("12 of 100 checked decisions")


@pytest.mark.filterwarnings("ignore:.*has no effect")
def test_a_log_that_mixed_definitions_is_given_to_neither(log, old):
    [(body,)] = sql(log, "SELECT body FROM evenhand_runs")
    later = json.loads(body) | {"id": "later", "time": time.time() + 1, "protected": ["job"]}
    sql(log, ("INSERT INTO evenhand_runs VALUES (?, ?, ?)", "later", later["time"], json.dumps(later)))
    assert sorted(printed("status", log)["protected"]) == ["job", "race", "sex"]
    with watch(log=log, protected="job", **FOREVER) as guard:
        guard.check(CLEAR)
        guard.status()
        assert printed("status", log)["rows"]["tested"] == 1
