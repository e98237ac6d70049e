"""The same result however the work is spread, cut or interrupted."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from tests.support import ROOT, cli

# Counts its rows in a file. Past a set count it dies once, or waits to be killed.
MODEL = """
import os, pathlib, time
HOME = pathlib.Path({home!r})

def decide(rows):
    with open(HOME / "asked", "a") as log:
        log.write(f"{{os.getpid()}} {{len(rows)}}\\n")
    asked = sum(int(line.split()[1]) for line in open(HOME / "asked"))
    if asked > 12_000 and (HOME / "die").exists():
        (HOME / "die").unlink()
        os.kill(os.getpid(), 9)
    if (HOME / "wait").exists() and asked > int((HOME / "wait").read_text()):
        (HOME / "waiting").touch()
        time.sleep(60)
    return (rows.income + {bias} * (rows.sex == "Male") - rows.debts > 50).map({{True: "yes", False: "no"}})
"""
AUDIT = "loans.csv --protected sex --target outcome --samples 30000 --budget 6000 --strategy aequitas"


@pytest.fixture
def model(loans, tmp_path):
    name = f"model_{tmp_path.name}"
    Path(f"{name}.py").write_text(MODEL.format(home=str(tmp_path), bias=9))
    loans.to_csv("loans.csv", index=False)
    return f"{name}:decide"


def asked():
    lines = [line.split() for line in Path("asked").read_text().splitlines()]
    Path("asked").unlink()
    return {int(pid) for pid, _ in lines}, sum(int(rows) for _, rows in lines)


def assert_same(first, second):
    one = evenhand.load(first)
    other = evenhand.load(second)
    assert one.to_dict()["sha256"] == other.to_dict()["sha256"]
    pd.testing.assert_frame_equal(one.findings, other.findings)
    assert len(one.findings) > 100


@contextmanager
def cluster():
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, worker_dashboard_address="127.0.0.1:0", **loopback
    ) as started:
        yield started.scheduler_address


@pytest.mark.full
def test_processes_give_the_same_result_also_when_one_is_killed(model):
    assert cli("audit", model, *AUDIT.split(), "--jobs", 1, "--out", "one").status == 0
    assert asked()[0] == {os.getpid()}
    Path("die").touch()
    assert cli("audit", model, *AUDIT.split(), "--jobs", 2, "--out", "two").status == 0
    assert not Path("die").exists()
    assert len(asked()[0]) > 2
    assert_same("one", "two")


@pytest.mark.full
def test_a_cluster_gives_the_same_result_also_when_a_worker_is_killed(model, loans, lender):
    search = {"protected": "sex", "target": "outcome", "strategy": "eidig", "set": {"local_steps": 5}}
    assert cli("audit", model, *AUDIT.split(), "--out", "one").status == 0
    evenhand.search(lender, loans, out="here", jobs=1, **search)
    asked()
    Path("die").touch()
    with cluster() as address:
        assert cli("audit", model, *AUDIT.split(), "--cluster", address, "--out", "many").status == 0
        evenhand.search(lender, loans, out="there", cluster=address, **search)
    assert not Path("die").exists()
    assert_same("one", "many")
    assert_same("here", "there")


@pytest.mark.full
def test_shards_of_a_long_search_do_not_depend_on_the_workers(loans, lender, monkeypatch):
    monkeypatch.setattr("evenhand.strategies.Frontier.queries_per_shard", 3000)
    for jobs in (1, 2, None):
        evenhand.search(lender, loans, protected="sex", target="outcome", budget=10_000, jobs=jobs, out=f"out{jobs}")
    assert_same("out1", "out2")
    assert_same("out1", "outNone")


@pytest.mark.parametrize(
    ("command", "arguments", "after"),
    [("audit", AUDIT, 45_000), ("search", "loans.csv --protected sex --target outcome --budget 9000", 6000)],
)
@pytest.mark.full
def test_a_killed_run_resumes_without_paying_twice(model, command, arguments, after, loans):
    line = [command, model, *arguments.split()]
    assert cli(*line, "--out", "whole").status == 0
    total = asked()[1]
    Path("wait").write_text(str(after))
    with subprocess.Popen([sys.executable, "-m", "evenhand", *line, "--out", "cut"]) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    Path("wait").unlink()
    assert not Path("cut").exists()

    assert "another config" in cli(*line, "--out", "cut", "--resume", "--seed", 1).err
    Path("other.py").write_text(MODEL.format(home=os.getcwd(), bias=3))
    assert "another model" in cli(command, "other:decide", *line[2:], "--out", "cut", "--resume").err
    sys.modules.pop("other")
    asked()
    assert cli(*line, "--out", "cut", "--resume").status == 0
    assert asked()[1] < 0.7 * total
    assert_same("whole", "cut")
    assert not list(Path().glob(".cut*"))


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.full
def test_a_streamed_file_gives_what_a_loaded_one_does(loans, lender, monkeypatch, fast):
    rows = loans.assign(note=[f"text {at}" for at in range(len(loans))])
    rows.loc[1400, "job"] = "astronaut"
    rows.loc[1450, "age"] = 70
    rows.to_csv("rows.csv", index=False)
    options = {"protected": ["sex", "age"], "target": "outcome", "samples": 300, "budget": 0, "fast_path": fast}
    loaded = evenhand.audit(lender, "rows.csv", **options)
    monkeypatch.setattr("evenhand.tables.files.limits.PARTITION_BYTES", 8000)
    monkeypatch.setattr("evenhand.tables.dataset.SAMPLE_ROWS", 200)
    monkeypatch.setattr("evenhand.workers.spool._CELLS_IN_MEMORY", 2000)
    from evenhand.tables.files.table import TableFile

    assert TableFile(Path("rows.csv")).partitions > 5
    streamed = evenhand.audit(lender, "rows.csv", out="out", **options)
    for key in ("columns", "definition", "groups"):
        assert streamed.to_dict()[key] == loaded.to_dict()[key]
    assert [entry["rows"] for entry in streamed.to_dict()["attributes"]] == [
        entry["rows"] for entry in loaded.to_dict()["attributes"]
    ]
    pd.testing.assert_frame_equal(streamed.flips, loaded.flips, atol=1e-5, check_index_type=False)
    assert len(evenhand.load("out").flips) == len(loaded.flips)


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_runs_the_demo(source, tmp_path):
    def run(*command):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "clean")
    package = next(Path("dist").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run("clean/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
    assert "would get another decision" in run("clean/bin/evenhand", "demo")
    assert Path("evenhand-demo/report.html").exists()
