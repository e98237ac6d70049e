"""The monitor in service: under load, killed, on PostgreSQL, and in a browser."""

import json
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import pytest

from evenhand import Monitor
from tests import monitor_apps as apps
from tests.browser import opened
from tests.monitor.databases import postgres_server
from tests.monitor_apps import CLEAR, FLIPS, PROTECTED, rule
from tests.support import cli

pytestmark = pytest.mark.full


def watch(loans, **options):
    return Monitor(rule, loans, protected=PROTECTED, target="outcome", page_port=0, **options)


def logged(log):
    return json.loads(cli("monitor", "status", log, "--json").out)


@pytest.fixture
def service(loans, tmp_path):
    loans.to_csv(data := tmp_path / "loans.csv", index=False)
    with apps.upstream_process(0) as url, apps.proxy_process(url, data, tmp_path / "log.db") as proxy:
        yield proxy


def test_under_load_answers_are_the_upstreams_and_a_stop_drains_the_queue(service, loans):
    rows = loans.drop(columns="outcome").to_dict("records")
    memory = []
    for _ in range(4):
        assert apps.load(service.url, rows, 5000, 64)[0] == 0
        memory.append(apps.resident_megabytes(service.process.pid))
    service.process.send_signal(signal.SIGTERM)
    printed = json.loads(service.process.communicate()[0])
    status = logged("log.db")
    assert service.process.returncode == 0
    assert status["received"] == status["checked"] + status["skipped"] == 20_000
    assert status["checked"] == printed["checked"] > 0
    assert memory[-1] < 1.1 * memory[0]


def test_the_log_opens_whole_after_a_kill(service):
    def flood():
        with suppress(OSError, EOFError):
            apps.load(service.url, [FLIPS], 20_000, 16)

    (clients := threading.Thread(target=flood)).start()
    while clients.is_alive() and logged("log.db")["flipped"] <= 500:
        time.sleep(0.1)
    while clients.is_alive() and not Path("log.db-journal").exists():  # aim at the middle of a write
        time.sleep(0.0002)
    service.process.kill()
    service.process.wait()
    clients.join()
    flipped = logged("log.db")["flipped"]
    with closing(sqlite3.connect("log.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert len([json.loads(body) for (body,) in connection.execute("SELECT body FROM evenhand_events")]) == flipped
    assert flipped > 500


@pytest.fixture
def postgres():
    with postgres_server() as server:
        yield server


def test_replicas_share_postgresql_and_outlive_it(loans, postgres, caplog):
    pair = pd.DataFrame([CLEAR, FLIPS | {"job": "100% '; --\x00"}])

    def serve(guard):
        for _ in range(10):
            assert guard.predict(pair).tolist() == ["approved", "refused"]
            error = guard.status()["log_error"]
        return error

    with ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(lambda mode: watch(loans, log=postgres.url, mode=mode), ["observe", "flag", "flag"]))
        assert list(pool.map(serve, replicas)) == [None] * 3
        postgres.stop()
        replicas.append(watch(loans, log=postgres.url))
        errors = list(pool.map(serve, replicas))
        with watch(loans, log=postgres.url, mode="hold") as holding, pytest.raises(Monitor.Held):
            holding.predict(pair)
        postgres.start()
    for guard in replicas:
        guard.close()
    status = logged(postgres.url)
    assert all("cannot be written" in error for error in errors)
    assert "sesame" not in str(errors) + caplog.text
    assert (status["received"], status["checked"], status["flipped"]) == (140, 140, 70)
    assert status["recent"][0]["row"]["job"] == pair.job[1]
    assert sum(point["tested"] for point in status["series"]) == 140


def test_the_page_is_live_and_request_text_stays_text(loans):
    markup = "<img src=x onerror=alert(1)></summary><script>document.title = 'changed'</script>"
    with watch(loans, max_rate=0.05) as guard, opened(url := guard.serve_page()) as (page, errors, requests):
        assert page.inner_text("h1") == "No decision has been checked yet."
        guard.check([FLIPS] * 30 + [CLEAR] * 69)
        guard.check(FLIPS | {"job": markup, "sex": markup})
        page.get_by_text("31 of 100 checked decisions").wait_for()
        assert page.inner_text("#alarm").startswith("Alarm")
        assert "sex = Female" in page.inner_text("#groups")
        assert page.locator("svg circle").count() >= 1
        page.locator("summary").first.click()
        guard.check(CLEAR)
        page.get_by_text("31 of 101 checked decisions").wait_for()
        assert page.inner_text("details[open]").count(markup) >= 2
        assert (page.locator("main img, main script").count(), page.title()) == (0, "evenhand monitor")
        assert not errors
        assert all(request.startswith(url) for request in requests)
        guard.close()
        page.locator("#stale").wait_for()
