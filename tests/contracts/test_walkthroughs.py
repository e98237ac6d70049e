"""What a newcomer follows step by step works as typed, in an empty folder."""

import importlib
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import benchmarks
from tests.contracts.test_docs import blocks
from tests.support import ROOT, cli


def typed(line):
    """Runs one line of a manual page as a shell would, and gives what it printed."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "cd":
        os.chdir(*arguments)
        return None
    assert program == "evenhand"
    return cli(*arguments)


@pytest.mark.full
def test_the_readme_s_first_commands_and_script_run():
    install, *lines = blocks(ROOT / "README.md", "sh")[0].splitlines()
    assert install.startswith("pip install .")
    for line in lines:
        done = typed(line)
        assert done is None or done.status == 0, done.err
    script = {}
    exec(blocks(ROOT / "README.md", "python")[0], script)
    assert f"{script['result']['sex'].flipped:,} of 16,281" in done.out
    assert Path("evenhand-audit/report.html").exists()


@pytest.mark.full
def test_the_tutorial_shows_what_its_commands_print():
    follow(ROOT / "docs" / "tutorial.md")


def follow(page):
    """Types a page's commands, and checks the output that it shows."""
    steps = "".join(blocks(page, "console")).split("$ ")[1:]
    assert steps
    status = None
    for step in steps:
        line, _, shown = step.partition("\n")
        if line == "echo $?":
            assert int(shown) == status
        elif done := typed(line):
            status = done.status
            printed = " ".join(done.out.split())
            for passage in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE):  # three dots stand for lines left out
                assert " ".join(passage.split()) in printed


@pytest.mark.full
def test_a_figure_is_added_by_the_three_steps_in_contributing(files, loans, lender):
    guide = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    steps = re.findall(r"^   ```\w+\n(.*?)^   ```", guide, re.DOTALL | re.MULTILINE)
    code, key, template = map(textwrap.dedent, steps)
    shutil.copytree(ROOT / "src", "src")
    for text in (code, template):
        Path(re.search(r"src/\S+", text).group()).write_text(text, encoding="utf-8")
    types = Path("src/evenhand/summary/figures.py")
    last_key = "    proxies: list[Proxy]\n"
    types.write_text(types.read_text(encoding="utf-8").replace(last_key, f"{last_key}    {key}"), encoding="utf-8")

    def audit(*flags):
        command = [sys.executable, "-m", "evenhand", "audit", *files[:4], "--protected", "sex", "--json", *flags]
        command += ["--samples", "0", "--budget", "0"]
        done = subprocess.run(command, env={**os.environ, "PYTHONPATH": "src"}, capture_output=True, check=True)
        return json.loads(done.stdout)

    expected = (abs(lender.predict_proba(loans)[:, 1] - 0.5) < 0.05).sum()
    assert audit()["close_calls"] == expected > 0
    assert f"{expected} rows have a score within" in Path("evenhand-audit/report.html").read_text(encoding="utf-8")
    assert "close_calls" not in audit("--redact")


@pytest.mark.parametrize("name", [found.name for found in pkgutil.iter_modules(benchmarks.__path__)])
def test_each_benchmark_still_imports(name):
    """They use internal modules and do not run in CI, so a move could break them unseen."""
    assert importlib.import_module(f"benchmarks.{name}").__doc__
