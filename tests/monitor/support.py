"""What the tests of the review queue and of the monitor's health share."""

import json
import time

import pandas as pd
import pytest

from evenhand import Monitor
from tests.monitor_apps import FLIPS, PROTECTED, rule
from tests.support import cli, loans

PEOPLE = loans(200).assign(applicant=range(200))


def watch(model=rule, **options):
    return Monitor(
        model, PEOPLE, **{"protected": PROTECTED, "target": "outcome", "id": "applicant", "page_port": 0, **options}
    )


def holding(model=rule, **options):
    return watch(model, **{"mode": "hold", **options})


def applicants(*names, row=FLIPS):
    return pd.DataFrame([row | {"applicant": name} for name in names])


def hold(guard, rows):
    """The events under which the rows are held."""
    with pytest.raises(Monitor.Held) as held:
        guard.predict(rows)
    return held.value.events


def printed(*arguments):
    done = cli("monitor", *arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def said(*arguments):
    """What a command prints, on one line."""
    return " ".join(cli("monitor", *arguments).out.split())


def eventually(condition):
    """The deadline only keeps a failure from hanging the tests."""
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
