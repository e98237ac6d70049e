import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from tests.support import ROWS_ONLY, Counted, assert_real_flips, brute_force, cli, warning_codes


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.full
def test_flips_on_raw_adult_equal_a_pandas_loop(adult, boosted, fast_path):
    rows = adult.drop(columns="income")
    values = {name: rows[name].unique() for name in ("sex", "race")}
    result = evenhand.audit(
        boosted, adult, protected=["sex", "race"], target="income", fast_path=fast_path, **ROWS_ONLY
    )
    jointly = brute_force(boosted.predict, rows, values)
    assert result.flips.index.tolist() == np.flatnonzero(jointly).tolist()
    pd.testing.assert_frame_equal(result.flips[rows.columns], rows[jointly])
    assert_real_flips(boosted.predict, result.flips, rows.columns)
    alone = [brute_force(boosted.predict, rows, {name: values[name]}).sum() for name in values]
    assert [entry["rows"]["flipped"] for entry in result.to_dict()["attributes"]] == [*alone, jointly.sum()]


@pytest.mark.parametrize(("favourable", "threshold"), [("approved", 0.3), ("refused", 0.3), (None, 0.8)])
def test_a_threshold_applies_to_the_favourable_class(loans, lender, favourable, threshold):
    column = list(lender.classes_).index(favourable or "refused")
    options = {"favourable": favourable, "threshold": threshold, **ROWS_ONLY}
    result = evenhand.audit(lender, loans, protected="sex", target="outcome", **options)
    expected = brute_force(
        lambda frame: lender.predict_proba(frame)[:, column] >= threshold,
        loans.drop(columns="outcome"),
        {"sex": ["Female", "Male"]},
    )
    assert result.flips.index.tolist() == np.flatnonzero(expected).tolist()


def test_the_domain_rate_matches_an_exact_count():
    frame = pd.DataFrame({"sex": ["f", "m"] * 5, "age": [20, 29] * 5, "x": [0, 99] * 5})
    columns = {"age": {"type": "integer", "min": 20, "max": 29}}

    def model(rows):
        return (rows.x + 10 * (rows.sex == "m") + (rows.age - 20) > 60).astype(int)

    result = evenhand.audit(model, frame, protected=["sex", "age"], columns=columns, samples=40_000, budget=0)
    for entry, exact in zip(result.to_dict()["attributes"], (0.10, 0.09, 0.19), strict=True):
        assert entry["domain"]["rate"] == pytest.approx(exact, abs=0.007)


def test_an_audit_keeps_to_its_plan(loans, lender):
    model = Counted(lender.predict)
    options = {"protected": ["sex", "race"], "target": "outcome", "samples": 500, "budget": 1000}
    queries = evenhand.audit(model, loans, **options).to_dict()["queries"]
    assert model.rows == queries["spent"] <= queries["planned"]
    model.rows = 0
    needed = queries["spent"] - queries["checks"] - queries["drivers"]
    with pytest.raises(evenhand.ConfigError, match="--max-queries"):
        evenhand.audit(model, loans, max_queries=needed - 1, **options)
    assert model.rows == 0
    evenhand.audit(model, loans, max_queries=queries["spent"] - 1, **options)
    assert model.rows < queries["spent"]


def test_the_folder_holds_what_the_command_printed(files):
    done = cli("audit", *files, "--protected", "sex,race", "--out", "out", "--json")
    assert done.status == 0
    loaded = evenhand.load("out")
    assert json.loads(done.out) == loaded.to_dict() == json.loads(Path("out/result.json").read_text())
    assert len(loaded.flips) == loaded.to_dict()["attributes"][-1]["rows"]["flipped"] > 0
    assert len(loaded.findings) == loaded.to_dict()["search"]["findings"] > 0
    assert "would get another decision with a different sex" in cli("audit", *files, "--protected", "sex").out


def test_a_failed_save_leaves_the_old_result_whole(loans, lender, monkeypatch):
    options = {"target": "outcome", "out": "out", **ROWS_ONLY}
    evenhand.audit(lender, loans, protected="sex", **options)
    Path("out/notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in Path("out").iterdir()}

    def full_disk(summary):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("evenhand.results.storage.as_json", full_disk)
        with pytest.raises(evenhand.ConfigError, match="No space"):
            evenhand.audit(lender, loans, protected="race", **options)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == before
    evenhand.audit(lender, loans, protected="race", **options)
    assert evenhand.load("out").to_dict()["attributes"][0]["protected"] == ["race"]
    assert Path("out/notes.txt").read_text() == "mine"
    assert os.listdir() == ["out"]


def test_a_folder_of_other_files_is_not_replaced(loans, lender):
    Path("mine").mkdir()
    Path("mine/thesis.txt").write_text("years of work")
    with pytest.raises(evenhand.ConfigError, match="holds other files"):
        evenhand.audit(lender, loans, protected="sex", target="outcome", out="mine")


def test_an_interrupted_audit_does_not_replace_a_complete_one(loans, lender):
    options = {"protected": "sex", "target": "outcome", "out": "out", "samples": 30_000, "budget": 0}
    evenhand.audit(lender, loans, **options)

    def predict(frame):
        if model.rows > 30_000:
            raise KeyboardInterrupt
        return lender.predict(frame)

    model = Counted(predict)
    with pytest.warns(UserWarning, match="interrupted"):
        partial = evenhand.audit(model, loans, **options)
    assert "incomplete" in warning_codes(partial)
    assert evenhand.load("out").to_dict()["complete"]
    assert len(evenhand.load("out-partial").flips) == len(evenhand.load("out").flips)


@pytest.mark.full
def test_ctrl_c_keeps_the_findings(loans):
    Path("slow.py").write_text(
        "import pathlib, time\n"
        "seen = 0\n"
        "def decide(rows):\n"
        "    global seen\n"
        "    seen += len(rows)\n"
        "    if seen > 60_000:\n"
        "        pathlib.Path('waiting').touch()\n"
        "        time.sleep(60)\n"
        "    return (rows.income + 9 * (rows.sex == 'Male') > 55).astype(int)\n"
    )
    loans.to_csv("loans.csv", index=False)
    command = "search slow:decide loans.csv --protected sex --target outcome --budget 400000 --out out"
    with subprocess.Popen([sys.executable, "-m", "evenhand", *command.split()], stderr=subprocess.PIPE) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=50)[1]
    assert process.returncode == 130
    assert len(evenhand.load("out").findings) > 100
