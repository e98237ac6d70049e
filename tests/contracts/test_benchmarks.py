"""Every benchmark still runs, a run resumes, and the docs show what the data files hold."""

import pkgutil
import re
import subprocess
import sys

import pytest

import benchmarks
from benchmarks import suites
from benchmarks.experiment import Experiment, grid
from tests.support import ROOT, reference

NAMES = [name for names in suites.SUITES.values() for name in names]
PAPERS = ROOT / "docs" / "papers"
# How many tables and figures each paper has.
CONTENTS = {"EIDIG": (2, 10), "FIPSER": (4, 8), "BREAM": (7, 3), "t-way": (1, 1), "BiasTrap": (1, 4)}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.full
def test_a_benchmark_runs_at_the_tiny_size(name, tmp_path):
    if name not in suites.WITHOUT_DATA:
        reference("published")
    command = [sys.executable, "-m", "benchmarks", "papers", name, "--size", "tiny", "--build", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if name in suites.RECORDED:
        assert all(file.stat().st_size for file in (tmp_path / "tiny" / "results").iterdir())
        assert list((tmp_path / "tiny" / "docs").rglob("*.md"))
        assert not list((tmp_path / "tiny" / "unfinished").iterdir())
    else:
        assert "|---|" in done.stdout
        assert "| NO |" not in done.stdout  # where a benchmark compares its answer with another


def test_every_benchmark_is_in_a_suite():
    folder = ROOT / "benchmarks"
    modules = [found.name for found in pkgutil.iter_modules(benchmarks.__path__) if not found.ispkg]
    runnable = re.compile(r"^(def main\(|EXPERIMENTS = )", re.MULTILINE)
    found = {name for name in modules if runnable.search((folder / f"{name}.py").read_text(encoding="utf-8"))}
    assert found - {"__main__"} == set(NAMES)


def test_a_run_that_was_killed_measures_only_what_it_lacks(tmp_path):
    measured = []

    def square(number):
        measured.append(number)
        if measured == [1, 2, 3]:
            raise KeyboardInterrupt
        return {"square": number**2}

    experiment = Experiment("squares", square, lambda: grid(number=[1, 2, 3, 4]))
    with pytest.raises(KeyboardInterrupt):
        experiment.run(tmp_path)
    with experiment.file_in(tmp_path).open("a") as file:
        file.write('{"case":{"number":3},"fig')
    experiment.run(tmp_path)
    assert measured == [1, 2, 3, 3, 4]
    assert experiment.results(tmp_path).to_dict("list") == {"number": [1, 2, 3, 4], "square": [1, 4, 9, 16]}


@pytest.mark.parametrize("name", suites.RECORDED)
@pytest.mark.full
def test_a_page_shows_what_its_data_files_hold(name, tmp_path):
    drawn = suites.draw(name, suites.RESULTS, tmp_path)
    versioned = suites.DOCS / drawn.relative_to(tmp_path)
    assert drawn.read_text(encoding="utf-8") == versioned.read_text(encoding="utf-8"), "Run: python -m benchmarks pages"


def test_the_index_has_a_row_for_every_table_and_figure():
    index = (PAPERS / "README.md").read_text(encoding="utf-8")
    rows = re.findall(
        r"^\| ([\w-]+) \| (Table|Figure) (\d+) \|[^|]+\| (?:Rebuilt|Differs|Not possible) \|", index, re.M
    )
    expected = [
        (paper, kind, str(number + 1))
        for paper, counts in CONTENTS.items()
        for kind, count in zip(("Table", "Figure"), counts, strict=True)
        for number in range(count)
    ]
    assert sorted(rows) == sorted(expected)
