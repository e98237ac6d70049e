"""The proxy, the middlewares and the operators' port, over real connections on loopback."""

import json
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest

from evenhand import ConfigError, Monitor
from evenhand.config.http import HttpSpec
from evenhand.models.http import protocol_for
from evenhand.monitor.http.access import page_token
from evenhand.monitor.http.bodies import Body, without_twins
from evenhand.monitor.http.proxy import Proxy
from tests.http_server import PATHS, Server
from tests.monitor_apps import CLEAR, FLIPS, PROTECTED, decide, listener, rule, served
from tests.support import cli

MALFORMED = [b"{oops", b"\xff\xfe\x00", b"[" * 5000, b"7", b'{"instances": [{"age": 1}]}', b'{"instances": [[1], 2]}']


def watch(model, loans, **options):
    return Monitor(model, loans[:200], protected=PROTECTED, target="outcome", page_port=0, **options)


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, verify=False)


def body_of(protocol, *rows):
    return protocol_for(PATHS[protocol], HttpSpec()).encode(pd.DataFrame(list(rows)))


@contextmanager
def proxied(loans, protocol="json", **options):
    server = Server(rule)
    try:
        with (
            watch(server.url(protocol), loans, **options) as guard,
            served(Proxy(guard._guard), server_header=False, date_header=False) as url,
            client_of(url) as client,
        ):
            assert {call.headers["X-Evenhand-Twins"] for call in server.calls} == {"all"}
            server.calls.clear()

            def ask(*rows, **extra):
                return client.post(PATHS[protocol], json=body_of(protocol, *rows), **extra)

            yield SimpleNamespace(server=server, guard=guard, client=client, ask=ask)
    finally:
        server.stop()


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize("mode", ["observe", "flag"])
def test_the_proxy_gives_the_upstreams_answer(loans, protocol, mode):
    with proxied(loans, protocol, mode=mode) as proxy:
        reply = proxy.ask(CLEAR, FLIPS, headers={"Authorization": "Bearer mine", "X-Evenhand-Twins": "all"})
        status = proxy.guard.status()
        calls = list(proxy.server.calls)
        direct = proxy.client.post(proxy.server.url(protocol), json=body_of(protocol, CLEAR, FLIPS))
    assert (reply.status_code, reply.content) == (200, direct.content)
    assert (status["checked"], status["flipped"]) == (2, 1)
    assert calls[0].headers["Authorization"] == "Bearer mine"
    seen = [(len(call.frame), call.headers["X-Evenhand-Twins"]) for call in calls]
    if mode == "observe":
        assert seen == [(2, None), (12, "all")]
        assert reply.headers.keys() == direct.headers.keys()
    else:
        assert seen == [(12, "10")]
        assert (reply.headers["X-Evenhand-Verdict"], reply.headers["X-Evenhand-Flipped-Rows"]) == ("flip", "1")


def test_every_layout_grows_in_its_own_form(loans):
    with watch(rule, loans) as monitor:
        guard = monitor._guard
        frame = pd.DataFrame([CLEAR, FLIPS])
    for layout in ("records", "rows", "columns", "split"):
        protocol = protocol_for("/", HttpSpec(layout=layout, request_key="query.rows", extra={"version": 3}))
        body = Body(protocol.encode(frame), guard.checker.traffic, protocol.spec)
        family = guard.family(body.records)
        assert json.loads(body.with_twins(family)) == protocol.encode(family.frame())
    reply = {"predictions": [1, 0, 1], "model": "v1"}
    assert without_twins(reply, HttpSpec(), 3, 1) == {"predictions": [1], "model": "v1"}
    assert without_twins(reply | {"count": 3}, HttpSpec(), 3, 1) is None


def test_the_bare_row_is_retried_and_hold_fails_closed(loans):
    for mode, status in (("flag", 200), ("hold", 503)):
        with proxied(loans, mode=mode) as proxy:
            proxy.server.fault = lambda call: (500, "no batches") if len(call.frame) > 1 else None
            reply = proxy.ask(FLIPS)
            assert [len(call.frame) for call in proxy.server.calls] == [6, 1]
        assert (reply.status_code, reply.headers["X-Evenhand-Verdict"]) == (status, "unchecked")
        assert ("refused" in reply.text) == (mode == "flag")


def test_the_proxy_holds_a_flip_and_no_header_carries_request_text(loans):
    with proxied(loans, mode="hold") as proxy:
        clear = proxy.ask(CLEAR)
        held = proxy.ask(FLIPS | {"sex": "x\r\nSet-Cookie: a=b"})
        assert proxy.client.post("/score/../score", json={}, extensions={"target": b"/a/../score"}).status_code == 400
    assert (clear.json(), clear.headers["X-Evenhand-Verdict"]) == ({"predictions": ["approved"]}, "no-flip")
    assert (held.status_code, held.json()["events"]) == (202, [held.headers["X-Evenhand-Events"]])
    assert "refused" not in held.text
    assert "Cookie" not in str(held.headers.raw)


def test_other_routes_bad_requests_and_a_dead_upstream(loans, capfd):
    with proxied(loans, max_body=10_000) as proxy:
        assert proxy.client.post("/feedback", json={"instances": [FLIPS]}).status_code == 200
        assert proxy.guard.status()["received"] == 0
        assert [call.path for call in proxy.server.calls] == ["/feedback"]
        assert not [path for path in ("/", "/metrics", "/status") if "evenhand" in proxy.client.get(path).text]
        for content in MALFORMED:
            reply = proxy.client.post("/score", content=content)
            assert (reply.status_code, "request" in reply.json()["error"]) == (400, True)
        assert proxy.client.post("/score", content=iter([b" " * 6000] * 2)).status_code == 413
        proxy.server.fault = lambda call: "hang up"
        assert proxy.ask(CLEAR).status_code == 502
        status = proxy.guard.status()
    assert status["received"] == status["skipped"] == len(MALFORMED) + 2


def test_one_bad_request_spoils_no_other_and_redirects_stay_on_the_proxy(loans):
    with proxied(loans) as proxy:
        proxy.server.fault = lambda call: None if call.headers["X-Evenhand-Twins"] else (200, {"predictions": ["ok"]})
        for row in (CLEAR, CLEAR | {"income": "lots"}, CLEAR | {"job": ["a", "b"]}, FLIPS):
            assert proxy.client.post("/score/", json={"instances": [row]}).status_code == 200
        status = proxy.guard.status()
        proxy.server.fault = lambda call: (307, "", {"Location": proxy.server.url("json")})
        assert proxy.ask(CLEAR).headers["Location"] == "/score"
    assert (status["checked"], status["flipped"], status["skipped_by_reason"]) == (2, 1, {"unreadable": 2})


def test_a_monitor_around_a_url_leaves_real_predictions_unmarked(loans):
    with proxied(loans) as proxy:
        assert proxy.guard.predict(pd.DataFrame([CLEAR])).tolist() == ["approved"]
        proxy.guard.status()
        assert [call.headers["X-Evenhand-Twins"] for call in proxy.server.calls] == [None, "all"]


@contextmanager
def fastapi_app(guard, calls):
    from fastapi import FastAPI

    app = FastAPI()
    app.add_middleware(guard.asgi, routes=["/predict"], rows=lambda body: body["applicant"])

    @app.post("/predict")
    @app.post("/other")
    def predict(body: dict):
        calls.append(body)
        return {"decision": decide(body["applicant"])}

    with served(app) as url:
        yield url


@contextmanager
def django_app(guard, calls):
    from wsgiref.simple_server import make_server

    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import JsonResponse
    from django.urls import clear_url_caches, path

    def predict(request):
        calls.append(body := json.loads(request.body))
        return JsonResponse({"decision": decide(body["applicant"])})

    here = sys.modules[__name__]
    here.urlpatterns = [path("predict", predict), path("other", predict)]
    here.fairness = guard.django(["/predict"], rows=lambda body: body["applicant"])
    if not settings.configured:
        settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], MIDDLEWARE=[f"{__name__}.fairness"])
    clear_url_caches()
    with make_server("127.0.0.1", 0, get_wsgi_application()) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("app", [fastapi_app, django_app])
@pytest.mark.parametrize("mode", ["observe", "flag", "hold"])
def test_middleware(loans, app, mode):
    calls = []
    with watch(rule, loans, mode=mode, max_body=6000) as guard, app(guard, calls) as url, client_of(url) as client:
        clear, flip = (client.post("/predict", json={"applicant": row}) for row in (CLEAR, FLIPS))
        other = client.post("/other", json={"applicant": FLIPS})
        assert len(calls) == 3
        for content in MALFORMED:
            headers = {"Content-Type": "application/json", "Connection": "close"}
            assert client.post("/predict", content=content, headers=headers).status_code in (400, 422)
        assert client.post("/predict", content=b" " * 6001).status_code == 413
        status = guard.status()
    assert (clear.json(), other.json()) == ({"decision": "approved"}, {"decision": "refused"})
    assert (flip.status_code, "refused" in flip.text) == ((202, False) if mode == "hold" else (200, True))
    verdicts = [reply.headers.get("X-Evenhand-Verdict") for reply in (clear, flip, other)]
    assert verdicts == ([None] * 3 if mode == "observe" else ["no-flip", "flip", None])
    assert (status["received"], status["checked"], status["flipped"], status["skipped"]) == (9, 2, 1, 7)


def test_metrics_health_and_status(loans):
    with watch(rule, loans, log="log.db", max_rate=0.5) as guard, client_of(guard.serve_page()) as client:
        guard.check([CLEAR, FLIPS, CLEAR | {"race": 'new"\n'}])
        guard.status()
        lines = client.get("/metrics").text.splitlines()
        assert client.get("/health").json() == {"status": "ok", "problems": []}
        assert (
            client.get("/status").json()["recent"]
            == json.loads(cli("monitor", "status", "log.db", "--json").out)["recent"]
        )
        assert "1 of 3 checked decisions" in client.get("/").text
        assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert np.isfinite([float(value) for value in samples.values()]).all()
    assert (samples["evenhand_checked_total"], samples["evenhand_flipped_total"]) == ("3", "1")
    assert samples['evenhand_group_checked_total{attribute="race",group="(other)"}'] == "1"


def test_the_page_needs_a_token_beyond_loopback(loans, monkeypatch):
    with pytest.raises(ConfigError, match="needs a token"):
        page_token("0.0.0.0", None)
    monkeypatch.setenv("PAGE_TOKEN", "sesame")
    with watch(rule, loans, token_env="PAGE_TOKEN") as guard, client_of(guard.serve_page()) as client:
        for path in ("/", "/status", "/metrics", "/health"):
            for wrong in ("", "Bearer other", "Basic ?"):
                assert client.get(path, headers={"Authorization": wrong}).status_code == 401
            assert client.get(path, headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert client.get("/", auth=("anyone", "sesame")).status_code == 200


def test_webhooks(loans):
    alerts = []

    async def receiver(scope, receive, send):
        alerts.append(json.loads((await receive())["body"]))
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    with served(receiver, lifespan="off") as url, watch(rule, loans, webhook=url) as guard:
        guard.check(FLIPS)
    assert [(alert["kind"], alert["row"], alert["differing_twins"]) for alert in alerts] == [("flip", FLIPS, 3)]
    with watch(rule, loans, webhook=url) as guard:  # nobody listens there any more
        guard.check(FLIPS)
        assert guard.status()["alerts_failed"] == 1


def test_serve_explains_what_stops_it(loans):
    loans[:200].to_csv("loans.csv", index=False)
    flags = ("loans.csv", "--protected", "sex", "--target", "outcome", "--page-port", 0)
    server = Server(rule)
    assert "needs the model's URL" in cli("monitor", "serve", "tests.monitor_apps:rule", *flags).err
    with listener() as taken:
        done = cli("monitor", "serve", server.url(), *flags, "--port", taken.getsockname()[1])
    server.stop()
    assert (done.status, "Choose another --port" in done.err) == (2, True)
