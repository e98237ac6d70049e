"""The model runs under the caller's settings, wherever it runs."""

import contextvars
import decimal
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn

import evenhand
from evenhand.workers.executor import Executor, Work
from tests.models.comparing import people

TENANT = contextvars.ContextVar("tenant", default="nobody")


def settings_seen(context, task):
    return {
        "sklearn": sklearn.get_config()["transform_output"],
        "numpy": np.geterr()["under"],
        "decimal": decimal.getcontext().rounding,
        "pandas": pd.get_option("compute.use_bottleneck"),
    }


def seen_by(run, *, threads):
    context = SimpleNamespace(runs_on_threads=threads, must_stay_here=False, limit_threads=int)
    with Executor(context, jobs=2) as executor:
        return list(executor.map(Work("shard", run, restore=list), range(3)))


@pytest.mark.parametrize("threads", [True, False], ids=["threads", "processes"])
@pytest.mark.full
def test_workers_have_the_callers_settings(threads):
    with (
        sklearn.config_context(transform_output="pandas"),
        np.errstate(under="raise"),
        decimal.localcontext(rounding=decimal.ROUND_UP),
        pd.option_context("compute.use_bottleneck", False),
    ):
        assert seen_by(settings_seen, threads=threads) == [settings_seen(None, None)] * 3


def test_threads_have_the_callers_context_variables():
    context = contextvars.copy_context()
    context.run(TENANT.set, "bank")
    assert context.run(seen_by, lambda *_: TENANT.get(), threads=True) == ["bank"] * 3


@pytest.mark.full
def test_threads_have_the_callers_autocast():
    import torch

    with torch.autocast("cpu", torch.bfloat16):
        assert seen_by(lambda *_: (torch.eye(2) @ torch.eye(2)).dtype, threads=True) == [torch.bfloat16] * 3


def test_the_monitor_checks_each_request_under_its_callers_settings():
    rows = people(60)
    in_background = []
    both_checked = threading.Event()

    def model(table):
        if threading.current_thread() is not threading.main_thread():
            in_background.append((sklearn.get_config()["transform_output"], len(table)))
            if len(in_background) == 2:
                both_checked.set()
        return table.pay + table.sex > 0

    with evenhand.Monitor(model, rows, protected="sex") as monitor:
        with sklearn.config_context(transform_output="pandas"):
            monitor.predict(rows[:3])
        monitor.predict(rows[:5])
        assert both_checked.wait(20)
    assert in_background == [("pandas", 6), ("default", 10)]
