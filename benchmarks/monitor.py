"""What the monitor costs, how it behaves under load, and how its rate alarm does in simulation."""

import asyncio
import json
import logging
import signal
import sqlite3
import tempfile
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import evenhand
from benchmarks.common import each, pipeline, raw_rows, show
from benchmarks.size import sized
from evenhand.jobs.demo import OPTIONS
from evenhand.monitor.log.alarm import RateAlarm
from tests import monitor_apps as apps
from tests.support import loans

STREAM = sized(100_000, tiny=1000)
CHANGES = sized((0, 10_000, 95_000), tiny=(0,))
ROWS = sized(300, tiny=5)
TIMED_REQUESTS = sized(400, tiny=10)
REQUESTS = sized(1000, tiny=64)
STREAMS = sized(400, tiny=4)


def milliseconds(seconds):
    return tuple(1000 * np.percentile(seconds, [50, 99]))


def in_process(count=ROWS):
    adult = raw_rows("adult")
    lines = []
    rows = [adult.drop(columns="income").iloc[[at]] for at in range(count)]
    for estimator in (LGBMClassifier(verbose=-1, n_jobs=1), HistGradientBoostingClassifier(), LogisticRegression()):
        model = pipeline(estimator, adult, "income", scale=True)
        with (
            tempfile.TemporaryDirectory() as folder,
            evenhand.Monitor(model, adult, log=f"{folder}/log", **OPTIONS) as guard,
        ):
            calls = (model.predict, guard.check)
            seconds = np.zeros((2, count))
            for at, row in enumerate(rows):
                for side in (at % 2, 1 - at % 2):  # in turns, so that other work on the machine slows both alike
                    began = time.perf_counter()
                    calls[side](row)
                    seconds[side, at] = time.perf_counter() - began
        for name, taken in zip(("Pipeline.predict", "Monitor.check"), seconds, strict=True):
            ratio = np.median(taken) / np.median(seconds[0])
            lines.append((type(estimator).__name__, name, *milliseconds(taken), 1 / taken.mean(), ratio))
    header = ["Model", "Call", "Median, ms", "p99, ms", "Calls/s", "Ratio of medians"]
    show("One Adult row, in ten combinations of sex and race", header, lines)


async def in_turns(urls, rows):
    """Short runs on each side in turn. Within a run, the proxy sees a single client's full rate."""
    clients = [await apps.Client.to(url) for url in urls]
    seconds = [[] for _ in urls]
    for start in range(0, len(rows), 50):
        for client, taken in zip(clients, seconds, strict=True):
            taken += [(await client.ask(row))[2] for row in rows[start : start + 50]]
    return seconds


def latency(url, data, rows, modes=("observe", "flag")):
    lines = []
    for mode in modes:
        with apps.proxy_process(url, data, data.with_name(f"{mode}.db"), "--mode", mode) as proxy:
            direct, proxied = asyncio.run(in_turns([url, proxy.url], rows[:TIMED_REQUESTS]))
            for name, address, taken in (("direct", url, direct), (f"proxy, {mode}", proxy.url, proxied)):
                began = time.perf_counter()
                apps.load(address, rows, REQUESTS, 32)
                added = f"{np.median(taken) / np.median(direct) - 1:+.0%}"
                lines.append((name, *milliseconds(taken), added, REQUESTS / (time.perf_counter() - began)))
    header = ["Path", "Median, ms", "p99, ms", "Added to the median", "Requests/s, 32 clients"]
    show("One client before a 10 ms upstream", header, lines)


def under_load(url, data, rows):
    with apps.proxy_process(url, data, log := data.with_name("load.db")) as proxy:
        wrong = 0
        memory = []
        for _ in range(4):
            wrong += apps.load(proxy.url, rows, 5 * REQUESTS, 64)[0]
            memory.append(f"{apps.resident_megabytes(proxy.process.pid):.0f}")
        proxy.process.send_signal(signal.SIGTERM)
        status = json.loads(proxy.process.communicate()[0])
    with apps.proxy_process(url, data, log) as proxy:
        apps.load(proxy.url, rows, 2 * REQUESTS, 64)
    with closing(sqlite3.connect(log)) as connection:
        whole = connection.execute("PRAGMA integrity_check").fetchone()[0]
    header = ["Answers unlike the upstream's", "Received", "Checked", "Skipped", "MB after each 5,000", "After kill -9"]
    counts = [status[key] for key in ("received", "checked", "skipped")]
    show("20,000 requests from 64 clients, then SIGTERM", header, [(wrong, *counts, ", ".join(memory), whole)])


def first_alarm(seed, change):
    """How many decisions after the rate rises from 7% to 14% the alarm comes; at or below 0 if it is false."""
    rates = np.where(np.arange(change + 5000 * (change != STREAM)) < change, 0.07, 0.14)
    changes = RateAlarm(0.07).update((np.random.default_rng([seed, change]).random(len(rates)) < rates).tolist())
    return changes[0][0] - change if changes else np.inf


def alarm(streams=STREAMS):
    quiet = np.array(list(each(first_alarm, [(seed, STREAM) for seed in range(streams)]).values()))
    lines = [("never", streams, f"{np.mean(quiet <= 0):.1%}", "", "")]
    for change in CHANGES:
        delays = np.array(list(each(first_alarm, [(seed, change) for seed in range(streams // 4)]).values()))
        lines.append((change, len(delays), f"{np.mean(delays <= 0):.1%}", *np.percentile(delays[delays > 0], [50, 90])))
    header = ["Rises to 14% after", "Streams", "False alarms", "Median delay", "p90 delay"]
    show("The alarm at a limit of 7%, on streams of up to 100,000 decisions at that rate", header, lines)


def proxy():
    people = loans()
    rows = people.drop(columns="outcome").to_dict("records")
    with tempfile.TemporaryDirectory() as folder, apps.upstream_process(0.01) as url:
        people.to_csv(data := Path(folder, "loans.csv"), index=False)
        latency(url, data, rows)
        under_load(url, data, rows)


def main():
    logging.getLogger("evenhand.monitor").addHandler(logging.NullHandler())
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        in_process()
    proxy()
    alarm()
