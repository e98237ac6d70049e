"""A redacted result keeps the figures, and holds no one's values."""

from pathlib import Path

import pytest

import evenhand
from evenhand.results.redaction import redacted
from tests.support import ROWS_ONLY, applicants

RARE_JOB = "lighthouse-keeper"
LARGEST_SAVINGS = 987654321


def model(rows):
    return rows.hours + 10 * (rows.sex == "m") > 40


@pytest.fixture
def frame():
    frame = applicants(600, 0)
    frame.loc[0, ["job", "savings", "hours"]] = [RARE_JOB, LARGEST_SAVINGS, 35]
    return frame


def written(folder):
    return b"".join(path.read_bytes() for path in Path(folder).iterdir()).decode("latin-1")


@pytest.mark.parametrize(
    ("job", "options"),
    [
        (evenhand.audit, {"samples": 200, "budget": 2000}),
        (evenhand.audit, {"samples": 0, "strategy": "tway"}),
        (evenhand.search, {"strategy": "tway"}),
        (evenhand.search, {"strategy": "themis", "budget": 2000}),
    ],
)
def test_no_rare_value_or_extreme_is_written(frame, job, options):
    job(model, frame, protected="sex", out="whole", **options)
    job(model, frame, protected="sex", out="redacted", redact=True, **options)
    for secret in (RARE_JOB, str(LARGEST_SAVINGS)):
        assert secret in written("whole")
        assert secret not in written("redacted")


def test_the_figures_stay(frame):
    options = {"protected": "sex", "favourable": True, "max_rate": 0.01, "samples": 200, "budget": 0}
    whole = evenhand.audit(model, frame, **options).to_dict()
    kept = evenhand.audit(model, frame, redact=True, **options).to_dict()
    for key in ("attributes", "gate", "groups", "proxies", "hot_spots", "decision", "definition"):
        assert kept[key] == whole[key]


def test_a_new_figure_is_private_at_any_depth(frame):
    summary = evenhand.audit(model, frame, protected="sex", **ROWS_ONLY).to_dict()
    summary["richest"] = RARE_JOB
    summary["attributes"][0]["richest"] = RARE_JOB
    summary["attributes"][0]["rows"]["richest"] = RARE_JOB
    summary["warnings"].append({"code": "a-later-code", "message": RARE_JOB})
    assert RARE_JOB not in str(redacted(summary))
