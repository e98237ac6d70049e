"""`evenhand verify`."""

import json
from pathlib import Path

import joblib
import pytest

import evenhand
from tests.gates import audit, biased
from tests.support import cli


@pytest.fixture
def saved(loans, lender):
    joblib.dump(lender, "model.joblib")
    loans.to_csv("loans.csv", index=False)
    flags = (
        "--protected sex --target outcome --favourable approved --threshold 0.4 --samples 100 --budget 500 --out out"
    )
    assert cli("audit", "model.joblib", "loans.csv", *flags.split()).status == 0


def test_verify_passes_a_true_result_and_the_config_repeats_it(saved):
    done = cli("verify", "out")
    assert done.status == 0
    assert "repeats both decisions" in done.out
    assert cli("audit", "--config", "out/evenhand.toml", "--out", "again").status == 0
    assert evenhand.load("again").to_dict()["sha256"] == evenhand.load("out").to_dict()["sha256"]


@pytest.mark.parametrize(
    "file", ["out/flips.parquet", "out/report.html", "model.joblib", "loans.csv", "out/result.json"]
)
def test_verify_notices_a_changed_file(saved, file):
    if file.endswith("json"):
        summary = json.loads(Path(file).read_text())
        summary["attributes"][0]["rows"]["flipped"] = 0
        Path(file).write_text(json.dumps(summary))
    else:
        Path(file).write_bytes(Path(file).read_bytes() + b"\n")
    done = cli("verify", "out")
    assert done.status == 1
    assert Path(file).name in done.out.partition("Not so:")[2]


def test_verify_rescores_with_the_model_that_it_is_given():
    audit(5, out="out")
    assert evenhand.verify("out", biased(5)) == []
    assert "other decisions for 40 of the 100 flips" in evenhand.verify("out", biased(3))[0]
    assert "--model" in cli("verify", "out").err
