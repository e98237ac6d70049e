"""The review queue in Python and on the command line, in both databases."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from evenhand import ConfigError, DataError, Monitor
from tests.monitor.databases import age, pgbouncer, sql
from tests.monitor.support import PEOPLE, applicants, hold, holding, printed, said
from tests.monitor_apps import CLEAR, FLIPS, rule
from tests.support import brute_force, cli


def test_the_queue_holds_exactly_the_rows_that_flip_each_beside_its_twins(log):
    rows = PEOPLE.drop(columns="outcome")
    flips = brute_force(rule, rows, {"sex": ["Female", "Male"], "race": list("ABC")})
    with holding(log=log) as guard:
        assert list(guard.held().columns[:2]) == ["event", "applicant"]
        events = hold(guard, rows)
        held = guard.held()
        pages = [guard.held(limit=7, offset=start) for start in range(0, len(held), 7)]
    assert held.event.tolist() == events == pd.concat(pages).event.tolist()
    assert held.applicant.tolist() == rows.applicant[flips].tolist()
    assert held.decision.tolist() == rule(rows[flips]).tolist()
    twins = held.assign(**{name: held[f"twin.{name}"].fillna(held[name]) for name in ("sex", "race")})
    assert rule(twins).tolist() == held.twin_decision.tolist()
    assert (held.twin_decision != held.decision).all()
    assert held.twins.map(len).tolist() == held.differing_twins.tolist()


def test_a_search_finds_an_id_an_event_or_words_and_takes_them_as_text(log):
    rows = applicants("A-1", "A-10", 2**60 + 1, "É\x00", None).assign(job=["nurse", "100% _", "Ünal", "'; --", "x"])
    with holding(log=log) as guard:
        events = hold(guard, rows)

        def found(search):
            return [events.index(event) for event in guard.held(search).event]

        assert (found("A-1"), found("a-1"), found(events[1]), found(2**60 + 1)) == ([0], [0, 1], [1], [2])
        assert (found("%"), found("_"), found("';"), found("üNAL"), found("É\x00")) == ([1], [1], [3], [2], [3])
        assert (found("sex=female nurse"), found("sex=male"), found("!")) == ([0], [], [])
        assert guard.held().applicant.tolist()[:4] == rows.applicant.tolist()[:4]
        for wrong in ({"status": "open"}, {"limit": -1}, {"offset": 1.5}, {"search": "a " * 30}):
            with pytest.raises(ConfigError):
                guard.held(**wrong)


def test_half_a_character_in_an_id_or_a_review_does_not_hide_the_queue(log):
    with holding(log=log) as guard:
        [event] = hold(guard, applicants("x").assign(applicant=pd.Series(["Zo\ud83d"], dtype=object)))
        guard.decide(event, "approved", by="Ann\ud83d", note="Cut short \ud83d")
        [held] = guard.held(status="all").to_dict("records")
    assert (held["applicant"], held["by"], held["note"]) == (r"Zo\ud83d", r"Ann\ud83d", r"Cut short \ud83d")


def test_a_decision_is_recorded_once_and_only_with_a_label_and_a_name(log):
    with holding(log=log, labels={"approved": "yes"}) as guard:
        first, second = hold(guard, applicants(1, 2))
        for decision, by, message in (("maybe", "Ann", "Choose among"), (None, "Ann", "Choose"), ("yes", " ", "name")):
            with pytest.raises(ConfigError, match=message):
                guard.decide(first, decision, by=by)
        with pytest.raises(DataError, match="No held decision"):
            guard.decide("\x00", "yes", by="Ann")
        guard.decide(first, "yes", by="Ann", note="Same as her twin.\x00")
        with pytest.raises(DataError, match="already decided as 'yes' by 'Ann'"):
            guard.decide(first, "refused", by="Bo")
        assert guard.held().event.tolist() == [second]
        decided = guard.held("ann", status="decided")
        assert guard.held(status="all").final_decision.isna().tolist() == [False, True]
    assert decided[["event", "final_decision", "by", "note"]].to_numpy().tolist() == [
        [first, "approved", "Ann", "Same as her twin.\x00"]
    ]


def test_reviewers_who_decide_at_once_give_one_outcome(log):
    alerts = []
    start = threading.Barrier(4)

    def review(number):
        won = []
        for event in events:
            start.wait()
            try:
                replicas[number % 2].decide(event, ("approved", "refused")[number // 2], by=f"reviewer {number}")
                won.append((event, f"reviewer {number}"))
            except DataError as error:
                assert "already decided" in str(error)
        return won

    with holding(log=log, on_alert=alerts.append) as one, holding(log=log, on_alert=alerts.append) as other:
        replicas = [one, other]
        events = hold(one, applicants(*range(5)))
        with ThreadPoolExecutor(4) as pool:
            winners = sorted(pair for won in pool.map(review, range(4)) for pair in won)
        decided = other.held(status="decided")
    assert [event for event, _ in winners] == sorted(events)
    assert sorted(zip(decided.event, decided.by, strict=True)) == winners
    assert sorted((alert["id"], alert["by"]) for alert in alerts if alert["kind"] == "decided") == winners


def test_a_retry_is_not_held_twice_but_another_person_is(log):
    with holding(log=log) as one, holding(log=log) as other, ThreadPoolExecutor(4) as pool:
        tries = list(pool.map(lambda guard: hold(guard, applicants(1)), [one, other] * 2))
        assert tries == [tries[0]] * 4
        assert hold(one, applicants(2)) != tries[0] != hold(one, applicants(1).set_axis([5]))
        one.decide(tries[0][0], "refused", by="Ann")
        with pytest.raises(Monitor.Held, match="were reviewed"):
            other.predict(applicants(1))
        assert len(one.held(status="all")) == 3
    assert (printed("status", log)["held"], printed("status", log)["flipped"]) == (3, 7)


@pytest.mark.full
def test_a_request_larger_than_the_queue_is_held_whole(log):
    for place in [log] if "://" in log else [log, None]:
        with holding(log=place) as guard:
            events = hold(guard, applicants(*range(12_000)))
            guard.check(applicants(*range(1500)))  # more flips than a log in memory keeps
            assert guard.status()["events_dropped"] == 0
            assert guard.held().event.tolist() == events
            assert guard.held(offset=11_999).applicant.tolist() == [11_999]


def test_retention_spares_a_request_until_all_of_it_is_reviewed(log):
    def expire():
        age(log, 40)
        holding(log=log).close()
        return [one["event"]["id"] for one in printed("held", log, "--status", "all")["holds"]]

    with holding(log=log) as guard:
        pair = hold(guard, applicants(1, 2))
        for event in (pair[0], *hold(guard, applicants(3))):
            guard.decide(event, "approved", by="Ann")
    assert expire() == pair
    assert "1 decision waits for review" in said("status", log)
    printed("decide", pair[1], "refused", "--by", "Bo", "--log", log)
    holding(log=log).close()
    assert printed("held", log, "--status", "decided")["total"] == 2
    assert expire() == []
    assert [sql(log, f"SELECT COUNT(*) FROM evenhand_{name}") for name in ("events", "requests")] == [[(0,)]] * 2


def test_a_hold_that_the_log_did_not_take_is_not_acknowledged():
    Path("folder").write_text("a file, where the log's folder should be")
    with holding(log="folder/log.db") as guard:
        assert guard.predict(applicants(1, row=CLEAR)).tolist() == ["approved"]
        with pytest.raises(Monitor.Held, match="Nothing waits for review") as held:
            guard.predict(applicants(1))
        Path("folder").unlink()
        status = guard.status()
        assert (held.value.events, len(guard.held())) == ([], 0)
    assert (status["held"], status["holds_refused"]) == (0, 1)
    assert [event["kind"] for event in printed("status", "folder/log.db")["recent"]] == ["flip"]


def test_the_command_line_lists_pages_and_decides():
    with holding(lambda rows: np.where(rule(rows) == "approved", 1, -1), log="evenhand-monitor.db") as guard:
        events = hold(guard, applicants(*[f"A-{number}" for number in range(24)], "\x1b[2J"))
    first = said("held")
    assert "25 waiting decisions, oldest first. Showing 1 to 20." in first and "--offset 20" in first
    assert f"{events[0]} applicant A-0" in first and "With sex Female -> Male: 1" in first
    assert "applicant \\x1b[2J" in said("held", "--offset", 20)
    assert "A-7. Decided as -1 by Ann" in said("decide", events[7], "-1", "--by", "Ann", "--note", "Too many debts")
    again = cli("monitor", "decide", events[7], "1", "--by", "Bo")
    assert (again.status, "already decided" in again.err) == (2, True)
    assert "Note: Too many debts" in said("held", "--status", "decided", "--search", "A-7")
    assert printed("held")["total"] == len(printed("held")["holds"]) == 24
    assert cli("monitor", "decide", events[0], "1", "--by", "Bo", "--log", "typo.db").status == 2
    assert not Path("typo.db").exists()


@pytest.mark.parametrize(
    ("options", "wrong", "right"),
    [({"tolerance": 1}, "nan", 51.5), ({"bands": {"low": -99, "middle": 52, "high": 99}}, "approved", "high")],
)
def test_the_final_decision_is_of_the_kind_that_is_audited(options, wrong, right):
    with holding(lambda rows: rows.income + 8 * (rows.sex == "Male"), protected="sex", **options) as guard:
        (event,) = hold(guard, applicants(1))
        with pytest.raises(ConfigError):
            guard.decide(event, wrong, by="Ann")
        guard.decide(event, str(right), by="Ann")
        assert guard.held(status="decided").final_decision.tolist() == [right]


def test_an_estimator_is_not_sent_the_id_and_a_column_may_have_any_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.integers(0, 2, 200), "decision": rng.normal(size=200)})
    model = LogisticRegression().fit(frame, frame.sex + frame.decision > 0.5)
    frame["event"] = range(200)
    with Monitor(model, frame, protected="sex", id="event", mode="hold") as guard:
        events = hold(guard, frame) + hold(guard, frame.set_index("event"))
        held = guard.held()
    assert held.event.tolist() == events
    assert held["row.decision"].tolist() == frame.decision[held["row.event"]].tolist()


def test_without_values_a_hold_keeps_no_cell_and_no_id():
    with holding(log="log.db", store_values=False) as guard:
        (event,) = hold(guard, applicants("SECRET", row=FLIPS | {"income": 50.123}))
        assert "With another sex: approved" in said("held", "log.db")
        guard.decide(event, "approved", by="Ann")
    kept = Path("log.db").read_bytes().lower()
    assert not [value for value in (b"secret", b"female", b"nurse", b"50.123") if value in kept]


def test_a_review_that_was_not_delivered_is_announced_again():
    alerts = []

    def receiver(alert):
        if alert["kind"] == "decided":
            alerts.append(alert)
            assert len(alerts) > 1

    with holding(log="log.db", on_alert=receiver) as guard:
        (event,) = hold(guard, applicants(7))
        printed("decide", event, "approved", "--by", "Ann", "--log", "log.db")
        for _ in range(3):
            guard.status()
            sql("log.db", "UPDATE evenhand_holds SET announce = announce - 3600")
    assert [(alert["id"], alert["person"], alert["decision"]) for alert in alerts] == [(event, 7, "approved")] * 2
    assert "Ann" not in alerts[0]["text"] and json.dumps(alerts)


@pytest.mark.full
def test_the_log_works_through_pgbouncer(empty_postgres):
    with pgbouncer(empty_postgres) as log, holding(log=log, max_rate=0.1) as guard:
        for start in range(0, 60, 10):
            guard.decide(hold(guard, applicants(*range(start, start + 10)))[0], "approved", by="Ann")
        assert guard.status()["problems"] == []
        assert (printed("status", log)["awaiting_review"], printed("status", log)["alarm"]) == (54, True)
