"""The command line as a whole."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand.cli.options import STRATEGY_NAMES
from evenhand.strategies import STRATEGIES
from tests.support import cli


@pytest.mark.parametrize(
    ("model", "data", "protected", "message"),
    [
        ("absent.joblib", "loans.csv", "sex", "No model at absent.joblib"),
        ("model.joblib", "absent.csv", "sex", "absent.csv"),
        ("model.joblib", "loans.csv", "sxe", "Did you mean 'sex'?"),
        ("broken.joblib", "loans.csv", "sex", "Cannot load broken.joblib"),
        ("broken.onnx", "loans.csv", "sex", "Cannot load the model broken.onnx"),
        ("broken.h5", "loans.csv", "sex", "Cannot load the model broken.h5"),
        ("model.joblib", "empty.csv", "sex", "empty.csv"),
        ("model.joblib", "men.csv", "sex", "only the value 'Male'"),
    ],
)
def test_bad_input_gives_one_message_and_no_result(files, loans, model, data, protected, message):
    for suffix in ("joblib", "onnx", "h5"):
        Path(f"broken.{suffix}").write_bytes(b"not a model")
    loans.head(0).to_csv("empty.csv", index=False)
    loans[loans.sex == "Male"].to_csv("men.csv", index=False)
    before = set(os.listdir())
    done = cli("audit", model, data, "--protected", protected, "--target", "outcome")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert set(os.listdir()) == before


@pytest.mark.full
def test_the_demo_finds_flips():
    done = cli("demo", "--json")
    assert done.status == 0
    assert json.loads(done.out)["attributes"][0]["rows"]["flipped"] > 100


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "evenhand", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "sklearn", "numba"}


def test_the_help_names_every_strategy():
    assert list(STRATEGY_NAMES) == list(STRATEGIES)
