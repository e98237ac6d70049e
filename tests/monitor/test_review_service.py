"""The review queue in service: in a browser, killed under load, and before a real model server."""

import signal
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests import monitor_apps as apps
from tests.browser import opened
from tests.models.test_servers import folder, mlserver, people, pipeline  # noqa: F401 (these are fixtures)
from tests.monitor.support import PEOPLE, applicants, eventually, hold, holding, printed, watch
from tests.monitor.test_hold_http import in_service
from tests.monitor.test_monitor_http import body_of, client_of
from tests.monitor_apps import CLEAR, FLIPS, served
from tests.support import brute_force

pytestmark = pytest.mark.full

HOLD = ("--mode", "hold", "--id", "applicant")
MARKUP = '"><img src=x onerror=alert(1)></textarea>'


def test_a_reviewer_decides_in_a_browser_and_the_client_learns_it_from_another_replica(log):
    with in_service("proxy", log=log) as (_, _, ask), in_service("proxy", log=log) as (other, other_client, _):
        held = [ask(FLIPS | {"applicant": f"A-{number}", "job": MARKUP}).json() for number in range(25)]
        with opened(url := other.serve_page(), width=390) as (page, errors, requests):
            assert "25 decisions wait for review" in page.inner_text("#waiting")
            page.get_by_role("link", name="Open the queue").click()
            page.get_by_role("link", name="Next").click()
            assert page.locator("article h2").all_inner_texts() == [f"applicant A-{number}" for number in range(20, 25)]
            page.get_by_role("searchbox").fill("A-2")
            page.keyboard.press("Enter")
            page.get_by_text("1 waiting decision for the search").wait_for()
            assert page.locator("article tr").nth(1).inner_text().split() == [
                "This",
                "person",
                "Female",
                "A",
                "refused",
            ]
            assert page.locator("article tr").nth(2).inner_text().split() == ["Twin", "Male", "A", "approved"]
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            page.get_by_label("approved").check()
            page.get_by_label("Your name").fill(MARKUP)
            page.get_by_label("Note").fill(f"One line\n{MARKUP}")
            page.get_by_role("button", name="Record").click()
            assert f"applicant A-2. Decided as approved by {MARKUP}" in page.inner_text("#confirmed")
            assert other_client.get(held[2]["location"]).json()["decisions"] == ["approved"]
            assert other_client.get(held[20]["location"]).status_code == 202

            page.goto(f"{url}/held?status=all")
            assert page.inner_text(".note") == f"One line\n{MARKUP}"
            assert (page.locator("img").count(), errors) == (0, [])
            other.decide(held[0]["events"][0], "refused", by="Bo")  # while the form is open
            late = page.locator("article").first
            late.get_by_label("approved").check()
            late.get_by_label("Your name").fill("Ann")
            late.get_by_role("button").click()
            assert "already decided as 'refused' by 'Bo'" in page.inner_text("#complaint")
            assert all(request.startswith(url) for request in requests)


def test_another_site_in_the_same_browser_cannot_decide():
    async def site(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/html")]})
        fields = "".join(f'<input name="{name}" value="{value}">' for name, value in body.items())
        form = f'<form method="post" action="{guard.serve_page()}/decide">{fields}<button>Go</button></form>'
        await send({"type": "http.response.body", "body": form.encode()})

    script = """async ([url, body]) => {
        for (const mode of ["cors", "no-cors"]) {
            const headers = {"Content-Type": "application/json"};
            await fetch(url + "/decide", {method: "POST", mode, headers, body: JSON.stringify(body)}).catch(() => {});
        }
    }"""
    with holding() as guard, served(site, lifespan="off") as url:
        body = {"event": hold(guard, applicants(1))[0], "decision": "approved", "by": "Eve"}
        with opened(url) as (page, _, _):
            page.evaluate(script, [guard.serve_page(), body])
            page.get_by_role("button").click()
            page.get_by_text("Another site may not decide").wait_for()
        assert len(guard.held()) == 1


def test_a_refresh_keeps_the_readers_selection_and_time_range():
    with watch(max_rate=0.05) as guard, opened(guard.serve_page()) as (page, errors, _):
        guard.check([FLIPS] + [CLEAR] * 99)
        guard.status()
        page.get_by_role("link", name="Hour", exact=True).click()
        page.locator("summary").click()
        page.locator("#counts").select_text()
        selected = page.evaluate("getSelection().toString()")
        guard.check([FLIPS] * 40)  # more than the list of pairs holds
        page.get_by_text("41 of 140 checked decisions in the last hour").wait_for()
        assert page.inner_text("#alarm").startswith("Alarm")
        assert page.evaluate("getSelection().toString()") == selected and "100" in selected
        assert page.locator("details[open]").count() == 1 and page.is_visible("#paused")
        page.locator("summary").click()
        page.evaluate("getSelection().removeAllRanges()")
        page.locator("#paused").wait_for(state="hidden")
        assert (page.locator("summary").count(), "140" in page.inner_text("#counts"), errors) == (20, True, [])


def test_after_a_kill_under_load_every_acknowledged_hold_is_in_the_queue(log, tmp_path):
    acknowledged = {}

    def flood(first):
        with client_of(proxy.url) as client, suppress(httpx.TransportError):
            for number in range(first, 10**6, 8):
                reply = client.post("/score", json={"instances": [FLIPS | {"applicant": number}]})
                if reply.status_code == 202:
                    acknowledged[number] = reply.json()

    PEOPLE.to_csv(data := tmp_path / "people.csv", index=False)
    with apps.upstream_process(0) as url, apps.proxy_process(url, data, log, *HOLD) as proxy:
        clients = [threading.Thread(target=flood, args=(first,)) for first in range(8)]
        for client in clients:
            client.start()
        eventually(lambda: len(acknowledged) > 300)
        proxy.process.kill()
        for client in clients:
            client.join()
    queued = {one["person"]: [one["event"]["id"]] for one in printed("held", log)["holds"]}
    assert {number: held["events"] for number, held in acknowledged.items()}.items() <= queued.items()
    number, held = acknowledged.popitem()
    with in_service("proxy", log=log) as (_, _, ask):
        assert ask(FLIPS | {"applicant": number}).json() == held


def test_a_process_that_hangs_does_not_leave_no_alarm_on_the_page(tmp_path):
    PEOPLE.to_csv(data := tmp_path / "people.csv", index=False)
    with ExitStack() as stack:
        url = stack.enter_context(apps.upstream_process(0))
        proxy = stack.enter_context(apps.proxy_process(url, data, tmp_path / "log.db", *HOLD, "--max-rate", 0.1))
        apps.load(proxy.url, [CLEAR], 10, 1)
        page, _, _ = stack.enter_context(opened(proxy.page))
        page.get_by_text("No alarm").wait_for()
        written = printed("status", "log.db")["time"]
        eventually(lambda: printed("status", "log.db")["time"] > written)  # without traffic
        proxy.process.send_signal(signal.SIGSTOP)
        page.locator("#stale").wait_for()
        assert not page.get_by_text("No alarm").is_visible()
        proxy.process.send_signal(signal.SIGCONT)
        page.get_by_text("No alarm").wait_for()


def test_hold_mode_before_a_real_model_server(mlserver, people, pipeline, tmp_path):  # noqa: F811
    people.to_parquet(data := tmp_path / "people.parquet")
    rows = people.drop(columns="outcome")[:40]
    flips = brute_force(pipeline.predict, rows, {"sex": ["Female", "Male"], "race": list("ABC")})
    expected = pipeline.predict(rows).tolist()
    url, path = mlserver.partition("/v2/")[0], httpx.URL(mlserver).path
    with (
        apps.proxy_process(url, data, tmp_path / "log.db", "--mode", "hold", path=path) as proxy,
        client_of(proxy.url) as client,
    ):
        clear = body_of("v2", *rows[~flips].to_dict("records"))
        assert client.post(path, json=clear).json()["outputs"] == client.post(mlserver, json=clear).json()["outputs"]
        held = client.post(path, json=body_of("v2", *rows.to_dict("records"))).json()
        assert held["rows"] == flips.nonzero()[0].tolist() != []
        for row, event in zip(held["rows"], held["events"], strict=True):
            expected[row] = printed("decide", event, "approved", "--by", "Ann", "--log", "log.db")["review"]["decision"]
        assert client.get(held["location"]).json()["decisions"] == expected
