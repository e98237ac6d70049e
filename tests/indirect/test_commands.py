"""Indirect twins from the command line: `init`, `audit`, `explain`, `verify` and `export`."""

import tomllib
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from tests.indirect.people import decide, indirect, people
from tests.support import cli, fitted

FRAME = people().assign(hired=decide)
CONFIG = """
model = "model.joblib"
data = "rows.csv"
protected = ["sex"]
target = "hired"
favourable = 1

[twins.sex]
shifts = ["job", "hours", "shoe"]
"""
AUDIT = ["audit", "--samples", 0, "--budget", 0, "--out", "out"]


@pytest.fixture(autouse=True)
def files():
    joblib.dump(fitted(LogisticRegression(), FRAME.drop(columns="sex"), "hired", scale=True), "model.joblib")
    FRAME.to_csv("rows.csv", index=False)
    Path("evenhand.toml").write_text(CONFIG)


def test_init_suggests_shifts_and_decides_nothing():
    assert cli("init", "model.joblib", "rows.csv", "--protected", "sex", "--target", "hired", "--force").status == 0
    written = Path("evenhand.toml").read_text()
    assert '# shifts = ["shoe", "hours", "job"]' in written
    assert tomllib.loads(written)["twins"]["sex"] == {}


def test_init_keeps_the_demographics_and_the_weight():
    FRAME.drop(columns="sex").assign(id=FRAME.index).to_csv("rows.csv", index=False)
    FRAME[["sex"]].assign(id=FRAME.index, w=1 + FRAME.index % 3).to_csv("who.csv", index=False)
    options = ["--protected", "sex", "--id", "id", "--demographics", "who.csv", "--weight", "w", "--force"]
    assert cli("init", "model.joblib", "rows.csv", *options).status == 0
    assert cli(*AUDIT).status == 0
    assert evenhand.load("out").to_dict()["attributes"][0]["impact"]["weighted"]


def test_every_output_has_the_rate_its_floor_and_its_drivers():
    printed = " ".join(cli(*AUDIT).out.split())
    figures = indirect(evenhand.load("out"))
    for output in (printed, Path("out/summary.md").read_text(), Path("out/report.html").read_text()):
        assert f"Indirect: an estimated {figures['rate']:.1%}" in output
        assert "It goes against F" in output
        assert "Shares of these flips: hours" in output
        assert "its floor" in output
        assert "not a causal or legal finding" in output


def test_explain_shows_the_twin_that_the_audit_counted():
    cli(*AUDIT)
    flip = evenhand.load("out").indirect_flips.iloc[0]
    printed = cli("explain", "--row", flip["_row"]).out
    (line,) = [line.split() for line in printed.splitlines() if line.startswith("  Indirect twin")]
    assert line[2:4] == [flip["twin.sex"], flip["twin.job"]]
    assert float(line[4]) == flip["twin.hours"]
    assert f"Its indirect twin gets {flip['_twin_decision']}." in " ".join(printed.split())


def test_verify_rescores_the_indirect_flips_and_export_writes_them():
    cli(*AUDIT)
    count = indirect(evenhand.load("out"))["flipped"]
    assert f"repeats both decisions for all {count:,} indirect flips" in cli("verify", "out").out
    another = fitted(LogisticRegression(), FRAME.drop(columns="sex").assign(hired=1 - FRAME.hired), "hired", scale=True)
    assert "indirect flips" in " ".join(evenhand.verify("out", another))
    assert cli("export", "out", "flips.csv", "--indirect").status == 0
    assert pd.read_csv("flips.csv")["twin.hours"].count() == count


def test_a_redacted_result_keeps_the_rate_and_no_row():
    cli(*AUDIT)
    whole = indirect(evenhand.load("out"))
    cli(*AUDIT, "--redact")
    redacted = indirect(evenhand.load("out"))
    assert (redacted["rate"], redacted["drivers"]) == (whole["rate"], whole["drivers"])
    assert "examples" not in redacted
    assert not list(Path("out").glob("*.parquet"))
