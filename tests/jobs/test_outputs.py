"""No run destroys what it reads, what another run wrote, or what is not evenhand's."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evenhand
from evenhand.errors import ConfigError, ModelError
from tests.support import ROWS_ONLY, applicants, cli

MODELS = """
import pathlib, time
def fair(rows): return rows.hours > 40
def unfair(rows): return rows.hours + 15 * (rows.sex == "m") > 40
def broken(rows): raise RuntimeError("out of order")
def stalled(rows):
    pathlib.Path("started").touch()
    time.sleep(60)
"""
QUICK = ("--protected", "sex", "--samples", 0, "--budget", 0)


@pytest.fixture
def module(tmp_path):
    name = f"rules_{abs(hash(tmp_path))}"
    Path(f"{name}.py").write_text(MODELS)
    applicants(1500, 0).to_csv("people.csv", index=False)
    return name


@pytest.fixture
def audit(module):
    return lambda function, *flags: cli("audit", f"{module}:{function}", "people.csv", *QUICK, *flags)


def unfair(rows):
    return rows.hours + 15 * (rows.sex == "m") > 40


def contents(folder="."):
    files = [file for file in Path(folder).rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("flag", ["--junit", "--markdown"])
@pytest.mark.parametrize(
    "file",
    ["people.csv", "link.csv", "hard.csv", "{module}.py", "evenhand.toml", "main/result.json", "main/summary.md"],
)
def test_a_file_for_ci_never_takes_the_place_of_an_input(audit, module, flag, file):
    audit("fair", "--out", "main")
    Path("evenhand.toml").write_text('baseline = "main"')
    Path("link.csv").symlink_to("people.csv")
    os.link("people.csv", "hard.csv")
    before = contents()
    done = audit("unfair", flag, file.format(module=module))
    assert (done.status, "would overwrite" in done.err) == (2, True)
    assert contents() == before


def test_junit_and_markdown_need_a_file_each(audit):
    assert "its own file" in audit("fair", "--junit", "ci.txt", "--markdown", "./ci.txt").err


@pytest.mark.parametrize("baseline", ["evenhand-audit", "evenhand-audit/result.json", "link"])
def test_a_baseline_outlasts_the_runs_that_are_compared_with_it(audit, baseline):
    audit("fair")
    Path("link").symlink_to("evenhand-audit")
    before = contents("evenhand-audit")
    for function, status in (("unfair", 1), ("unfair", 1), ("fair", 0)):
        done = audit(function, "--baseline", baseline)
        assert done.status == status
        assert "evenhand-audit-new" in done.out
        assert evenhand.load("evenhand-audit-new").passed is (status == 0)
    assert contents("evenhand-audit") == before


@pytest.mark.parametrize(
    "text", ['{"loss": 1}', '{"format": 1, "files": {"notes.txt": ""}}', "[]", "", '{"format": 9}']
)
def test_another_tool_s_folder_is_refused(audit, text):
    Path("theirs").mkdir()
    Path("theirs/result.json").write_text(text)
    Path("theirs/notes.txt").write_text("mine")
    before = contents()
    assert audit("fair", "--out", "theirs").status == 2
    with pytest.raises(ConfigError, match="holds other files"):
        evenhand.audit(unfair, "people.csv", protected="sex", **ROWS_ONLY).save("theirs")
    assert contents() == before


def test_a_result_does_not_replace_the_data_that_it_came_from(module):
    evenhand.search(unfair, "people.csv", protected="sex", strategy="tway", out="first")
    before = contents()
    options = {"protected": "sex", **ROWS_ONLY}
    with pytest.raises(ConfigError, match="would replace the data"):
        evenhand.audit(unfair, "first/tests.csv", out="first", **options)
    with pytest.raises(ConfigError, match="would replace the data"):
        evenhand.audit(unfair, "first/tests.csv", **options).save("first")
    assert contents() == before


def test_the_users_files_in_a_result_folder_stay(audit, module):
    audit("unfair", "--out", "first")
    shutil.copy("people.csv", "first/tests.csv")
    arguments = (f"{module}:unfair", "first/tests.csv", "--protected", "sex", "--budget", 500, "--out", "first")
    assert cli("search", *arguments).status == 0
    assert "would replace your file" in cli("search", *arguments, "--strategy", "tway").err
    assert Path("first/tests.csv").read_bytes() == Path("people.csv").read_bytes()


def test_a_result_s_config_repeats_it_in_place_until_it_is_edited(audit):
    audit("unfair")
    config = Path("evenhand-audit/evenhand.toml")
    assert cli("audit", "--config", config).status == 0
    config.write_text("# my note\n" + config.read_text())
    assert "would replace the config" in cli("audit", "--config", config).err
    assert config.read_text().startswith("# my note")


@pytest.mark.parametrize(("job", "options"), [("explain", {"row": 3}), ("search", {"budget": 300})])
def test_a_job_does_not_replace_another_s_result_through_their_shared_config(module, job, options):
    Path("shared.toml").write_text('data = "people.csv"\nprotected = "sex"\nout = "result"')
    evenhand.audit(unfair, config="shared.toml", **ROWS_ONLY)
    before = contents("result")
    with pytest.warns(UserWarning, match="holds the result of audit") as caught:
        getattr(evenhand, job)(unfair, config="shared.toml", **options)
    assert caught[0].filename == __file__
    assert contents("result") == before
    assert evenhand.load(f"result-{job}").to_dict()["command"] == job
    getattr(evenhand, job)(unfair, config="shared.toml", out="result", **options)
    assert evenhand.load("result").to_dict()["command"] == job


@pytest.mark.parametrize("file", ["people.csv", "moved.csv", "{module}.py", "evenhand-audit/flips.parquet"])
def test_an_export_overwrites_no_input(audit, module, file):
    audit("unfair")
    shutil.copy("people.csv", "moved.csv")
    before = contents()
    assert "would overwrite" in cli("export", "evenhand-audit", file.format(module=module)).err
    assert contents() == before
    assert [cli("export", "evenhand-audit", "flips.csv").status for _ in range(2)] == [0, 0]


def test_init_and_replay_overwrite_no_input(module):
    shutil.copy("people.csv", "verdicts.csv")
    before = contents()
    model = f"{module}:unfair"
    assert "overwrite the data" in cli("init", model, "people.csv", "--config", "people.csv", "--force").err
    replay = cli("monitor", "replay", "verdicts.csv", model, "--protected", "sex", "--out", ".")
    assert "overwrite the traffic" in replay.err
    assert contents() == before


def assert_no_verdict():
    report = ElementTree.parse("junit.xml")
    assert len(report.findall(".//testcase")) == len(report.findall(".//testcase/error")) == 1
    assert "passed" not in Path("summary.md").read_text().lower()


@pytest.mark.parametrize("in_config", [False, True])
@pytest.mark.parametrize(
    "failure",
    [("broken",), ("absent",), ("fair", "--max-rate", 7), ("fair", "--set", "steps"), ("fair", "--out", "people.csv")],
)
def test_a_failed_run_withdraws_the_earlier_verdict(audit, in_config, failure):
    flags = ("--junit", "junit.xml", "--markdown", "summary.md")
    assert audit("fair", "--max-flips", 0, *flags).status == 0
    assert "passed" in Path("summary.md").read_text().lower()
    if in_config:
        Path("evenhand.toml").write_text('junit = "junit.xml"\nmarkdown = "summary.md"')
    assert audit(*failure, *(() if in_config else flags)).status == 2
    assert_no_verdict()


def test_a_failed_call_withdraws_it_too(module):
    options = {"protected": "sex", "max_flips": 0, "junit": "junit.xml", "markdown": "summary.md", **ROWS_ONLY}
    for failure, error in (({"model": f"{module}:broken"}, ModelError), ({"seed": -1}, ConfigError)):
        evenhand.audit(f"{module}:fair", "people.csv", **options).assert_passed()
        with pytest.raises(error):
            evenhand.audit(data="people.csv", **failure, **options)
        assert_no_verdict()


def test_a_running_job_has_its_folder_to_itself_until_it_is_killed(audit, module):
    flags = ("--max-flips", 0, "--junit", "junit.xml", "--markdown", "summary.md")
    audit("fair", *flags)
    line = [sys.executable, "-m", "evenhand", "audit", f"{module}:stalled", "people.csv", *map(str, QUICK + flags)]
    with subprocess.Popen(line) as first:
        while not Path("started").exists() and first.poll() is None:
            time.sleep(0.05)
        second = audit("unfair", "--out", "./evenhand-audit")
        elsewhere = audit("unfair", "--out", "other")
        first.kill()
    assert (second.status, "Another run" in second.err, elsewhere.status) == (2, True, 0)
    assert_no_verdict()
    assert json.loads(audit("unfair", "--json").out)["complete"]
    assert not list(Path().glob(".evenhand-audit*"))
