"""The monitor reads whatever evenhand's own protocols write, and refuses a malformed table with the reason."""

import json

import numpy as np
import pandas as pd
import pytest

from evenhand import DataError, Monitor
from evenhand.config.http import HttpSpec
from evenhand.models.http import protocol_for
from evenhand.monitor.http.bodies import Body
from tests.http_server import PATHS

MIXED = pd.DataFrame(
    {
        "count": [1, 2**53 + 1, -3],
        "amount": [2.0, np.nan, 0.1 + 0.2],
        "flag": [True, False, True],
        "text": ['é "q"', np.nan, "007"],
    }
)
NUMBERS = pd.DataFrame({"amount": MIXED.amount, "flag": [0.5, 1.5, 0.5]})


def traffic_of(frame):
    with Monitor(lambda rows: np.zeros(len(rows), dtype=int), frame, protected="flag") as monitor:
        return monitor._guard.checker.traffic


@pytest.mark.parametrize("name", PATHS)
def test_values_survive_every_layout(name):
    for layout in protocol_for(PATHS[name], HttpSpec()).layouts:
        frame = NUMBERS if (name, layout) == ("v2", "rows") else MIXED
        protocol = protocol_for(PATHS[name], HttpSpec(layout=layout))
        sent = json.dumps(protocol.encode(frame), allow_nan=name == "kserve")
        traffic = traffic_of(frame)
        read = traffic.from_records(Body(json.loads(sent), traffic, protocol.spec).records)
        pd.testing.assert_frame_equal(read, frame, check_exact=True)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (3, "lacks the columns 'amount', 'flag'"),
        ([], "holds no rows"),
        ([[1]], "a list of 2 values"),
        ([[1, 2], 3], "a list of 2 values"),
        ([{"amount": 1}], "lacks the columns 'flag'"),
        ({"amount": [1], "flag": [1, 2]}, "differ in length"),
        ({"columns": ["flag", "flag"], "data": [[1, 2]]}, "without repeats"),
        ([[{}, 1]], "other than one text or number"),
        ([[2**64, 1]], "other than one text or number"),
        ([["\ud800", 1]], "other than one text or number"),
        ([{"name": "input-0", "shape": [2, 2], "data": [1]}], "does not fit its shape"),
        ([{"name": "input-0", "shape": [1, "2"], "data": [1]}], "does not fit its shape"),
    ],
)
def test_malformed_requests_are_refused(table, reason):
    with pytest.raises(DataError, match=reason):
        Body({"inputs": table}, traffic_of(NUMBERS), HttpSpec())
