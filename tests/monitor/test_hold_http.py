"""Hold mode from the client's side, through the proxy and both middlewares, and who may decide."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand import Monitor
from evenhand.monitor.http.proxy import Proxy
from evenhand.monitor.log.counts import CountKey
from evenhand.values import plain
from tests.http_server import Server
from tests.monitor.databases import locked
from tests.monitor.support import PEOPLE, applicants, eventually, hold, holding
from tests.monitor.test_monitor_http import client_of, django_app, fastapi_app, proxied
from tests.monitor_apps import CLEAR, FLIPS, decide, rule, served
from tests.support import brute_force


@contextmanager
def in_service(way, **options):
    """Yields the monitor, a client, and a function that asks about one applicant."""
    server = Server(rule)
    try:
        with holding(server.url("json") if way == "proxy" else rule, **options) as guard:
            apps = {"fastapi": fastapi_app, "django": django_app, "proxy": lambda *_: served(Proxy(guard._guard))}
            with apps[way](guard, []) as url, client_of(url) as client:

                def ask(row, **headers):
                    path, body = (
                        ("/score", {"instances": [row]}) if way == "proxy" else ("/predict", {"applicant": row})
                    )
                    return client.post(path, json=body, headers=headers, timeout=60)

                yield guard, client, ask
    finally:
        server.stop()


@pytest.mark.parametrize(
    "way", ["proxy", *(pytest.param(way, marks=pytest.mark.full) for way in ("fastapi", "django"))]
)
def test_the_client_learns_the_outcome_and_a_retry_is_held_once(way):
    ann = FLIPS | {"applicant": "A-1"}
    with in_service(way, log="log.db") as (guard, client, ask):
        held = ask(ann)
        address = held.headers["Location"]
        (event,) = held.json()["events"]
        assert (held.status_code, held.json()["status"], held.json()["location"]) == (202, "held for review", address)
        assert guard.held()[["event", "applicant"]].to_numpy().tolist() == [[event, "A-1"]]
        assert ask(dict(reversed(ann.items()))).json() == held.json()

        waiting = client.get(address)
        assert (waiting.status_code, "refused" in waiting.text) == (202, False)
        for guess in (address[:-1], f"/evenhand/held/{event}", "/evenhand/held/%00", "/evenhand/held/"):
            assert client.get(guess).status_code == 404
        guard.decide(event, "approved", by="Ann", note="private")
        done = client.get(address)
        assert (done.status_code, done.json()["status"], done.json()["decisions"]) == (200, "decided", ["approved"])
        assert "Ann" not in done.text and "private" not in done.text
        assert (ask(ann).status_code, ask(ann).json()["decisions"], len(guard.held())) == (202, ["approved"], 0)

        others = [{"Authorization": "Bearer 1"}, {"Cookie": "s=2"}, {"Idempotency-Key": "1"}, {"Idempotency-Key": "2"}]
        addresses = [ask(ann, **headers).headers["Location"] for headers in others]
        assert len({address, *addresses}) == 5
        assert ask(ann, **others[0], **others[3]).headers["Location"] == addresses[3]
        assert ask(ann | {"applicant": "A-2"}, **others[3]).headers["Location"] not in addresses


def test_a_held_request_gives_every_checked_decision_once_all_are_reviewed():
    def fussy(frame):
        if ((frame.job == "poet") & (frame.sex == "Male")).any():
            raise ValueError
        return rule(frame)

    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"the model's answer"})

    with (
        holding(fussy) as guard,
        served(guard.asgi(app, ["/predict"]), lifespan="off", root_path="/v1") as url,
        client_of(url) as client,
    ):
        held = client.post("/predict", json=[FLIPS, CLEAR, CLEAR | {"job": "poet"}, FLIPS]).json()
        assert (held["rows"], held["location"][:18]) == ([0, 3], "/v1/evenhand/held/")
        address = held["location"].removeprefix("/v1")  # as the gateway that adds the prefix would
        guard.decide(held["events"][1], "approved", by="Ann")
        assert client.get(address).json() == {key: held[key] for key in ("status", "rows", "events")} | {"waiting": 1}
        guard.decide(held["events"][0], "refused", by="Ann")
        assert client.get(address).json()["decisions"] == ["refused", "approved", None, "approved"]


@pytest.mark.full
@pytest.mark.parametrize("way", ["proxy", "fastapi"])
def test_a_locked_log_stalls_only_the_flips(way, log, monkeypatch):
    monkeypatch.setattr("evenhand.monitor.review.holding._PATIENCE_SECONDS", 120)
    with in_service(way, log=log) as (guard, _, ask), ThreadPoolExecutor(40) as pool:
        with locked(log):
            flips = [pool.submit(ask, FLIPS | {"applicant": number}) for number in range(40)]  # more than any pool
            eventually(lambda: guard._guard.ledger.totals()[CountKey("flipped")] == 40)
            assert ask(CLEAR).status_code == 200
            assert not any(flip.done() for flip in flips)
        assert {flip.result().json()["events"][0] for flip in flips} == set(guard.held().event)


def test_a_hold_that_cannot_be_stored_is_refused(monkeypatch):
    monkeypatch.setattr("evenhand.monitor.review.holding._PATIENCE_SECONDS", 0.01)
    with in_service("django", log="log.db") as (guard, _, ask):
        with locked("log.db"):
            refused = ask(FLIPS)
            assert ask(CLEAR).status_code == 200
        assert (refused.status_code, "X-Evenhand-Events" in refused.headers) == (503, False)
        assert ask(FLIPS).json()["events"] == guard.held().event.tolist()


@pytest.mark.parametrize("token", [None, "sesame"])
def test_deciding_is_authorised_as_the_page_is_and_no_other_site_can(token, monkeypatch):
    monkeypatch.setenv("PAGE_TOKEN", "sesame")
    with holding(token_env=token and "PAGE_TOKEN") as guard, client_of(url := guard.serve_page()) as client:
        first, second = hold(guard, applicants(1, 2))
        body = {"event": first, "decision": "approved", "by": "Ann"}
        stranger = {"Authorization": "Bearer other", "Host": "elsewhere.example"}
        for method, path in (("GET", "/held"), ("GET", "/held.json"), ("POST", "/decide")):
            assert client.request(method, path, json=body, headers=stranger).status_code == (401 if token else 403)
        client.auth = ("anyone", "sesame")
        page = client.get("/held")
        form = body | {"key": re.search(r'name="key" value="(\w+)"', page.text)[1]}
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        for foreign in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.post("/decide", json=body, headers=foreign).status_code == 403
            assert client.post("/decide", data=form, headers=foreign).status_code == 403
        assert client.post("/decide", data=body).status_code == 403
        assert client.post("/decide", content=json.dumps(body)).status_code == 415
        assert client.get("/decide", params=form).status_code == 404
        for wrong, code in (([], 400), (body | {"by": 1}, 400), (body | {"note": []}, 400), (body | {"event": 1}, 404)):
            assert client.post("/decide", json=wrong).status_code == code
        assert client.get("/held.json").json()["total"] == 2

        assert client.post("/decide", data=form, headers={"Origin": url}).status_code == 303
        assert client.post("/decide", json=body).status_code == 409
        assert client.post("/decide", json=body | {"event": second}).json()["review"]["by"] == "Ann"
        assert [client.get(f"/held?{query}").status_code for query in ("offset=x", "status=x")] == [400, 400]


def test_the_webhook_gets_its_credentials_and_the_review():
    calls = []

    async def receiver(scope, receive, send):
        calls.append((dict(scope["headers"]), json.loads((await receive())["body"])))
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    with served(receiver, lifespan="off") as url, holding(webhook=url.replace("//", "//me:p%40ss@")) as guard:
        guard.decide(*hold(guard, applicants(1)), "approved", by="Ann")
    assert sorted(alert["kind"] for _, alert in calls) == ["decided", "held"]
    assert {headers[b"authorization"] for headers, _ in calls} == {b"Basic " + base64.b64encode(b"me:p@ss")}


@pytest.mark.parametrize("mode", ["observe", "flag"])
def test_the_proxy_names_itself_in_via(loans, mode):
    with proxied(loans, mode=mode) as proxy:
        proxy.ask(CLEAR, headers={"Via": "1.0 gateway"})
        assert proxy.server.calls[0].headers.get_all("Via") == ["1.0 gateway", "1.1 evenhand"]


def test_lone_rows_through_the_proxy_equal_brute_force(loans):
    rows = loans.drop(columns="outcome")[:60]
    flips = brute_force(rule, rows, {"sex": ["Female", "Male"], "race": list("ABC")})
    alerts = []
    with proxied(loans, mode="flag", on_alert=alerts.append, alerts_per_minute=100) as proxy:
        verdicts = [proxy.ask(row).headers["X-Evenhand-Verdict"] for row in rows.to_dict("records")]
        groups = {group["group"]: group["flipped"] for group in proxy.guard.status()["groups"]}
    assert [verdict == "flip" for verdict in verdicts] == flips.tolist()
    assert [alert["row"] for alert in alerts] == rows[flips].to_dict("records")
    assert groups["Female"] == (flips & (rows.sex == "Female")).sum()
    for alert in alerts:
        assert all(decide(alert["row"] | twin["changed"]) == twin["decision"] for twin in alert["twins"])


@pytest.fixture(scope="module")
def builders():
    mixed = PEOPLE.assign(owner=PEOPLE.debts > 4, zone=PEOPLE.debts % 3).astype({"race": "category", "debts": "int8"})
    options = {"target": "outcome", "id": "applicant", "columns": {"zone": {"type": "category"}}}
    names = (["sex", "race"], ["age"], ["owner", "zone"])
    with pytest.warns(UserWarning):
        monitors = [Monitor(rule, mixed, protected=protected, **options) for protected in names]
    return [monitor._guard for monitor in monitors]


USUAL = FLIPS | {"owner": True, "zone": 1}
ODD_VALUES = [None, 0, 1, 1.0, 30.5, 300, -1, 2**60 + 1, True, "1", "Male", "B", "", float("nan"), float("inf")]


@settings(max_examples=60)
@given(st.integers(0, 2), st.dictionaries(st.sampled_from(list(USUAL)), st.sampled_from(ODD_VALUES), max_size=2))
def test_the_quick_way_to_a_family_gives_what_pandas_gives(builders, which, changes):
    guard = builders[which]
    assert guard.usual_family([USUAL]) is not None
    records = [USUAL | changes]
    if (quick := guard.usual_family(records)) is not None:
        slow = guard.family(records)
        (own,), (expected,) = (family.records(family.owners[:1]) for family in (quick, slow))
        assert {name: plain(own[name]) for name in own} == {name: plain(expected[name]) for name in expected}
        assert (quick.varied_cells, str(quick.groups)) == (slow.varied_cells, str(slow.groups))
        pd.testing.assert_frame_equal(quick.frame(), slow.frame())
