"""Which benchmarks there are, and where their results go.

A benchmark is a module of one of two kinds. One with a `main()` prints its tables. One with `EXPERIMENTS` writes data
files, from which the module of the same name in `pages` fills the marked places in the docs.
"""

import importlib
import shutil
import time

from benchmarks.common import ROOT, hardware, jobs
from benchmarks.pages.filling import fill
from benchmarks.size import size

RECORDED = ["eidig", "fipser", "bream", "tway", "biastrap", "rivals", "planted", "realism", "repairs"]
SUITES = {
    "speed": ["everyday", "wide", "dense", "scale", "ranking", "covering", "monitor", "indirect", "proofs"],
    "papers": [*RECORDED, "impact", "alternatives"],
}
WITHOUT_DATA = {"wide", "covering", "planted"}  # these need no reference data
RESULTS = ROOT / "benchmarks" / "results"
DOCS = ROOT / "docs"
BUILD = ROOT / "build" / "bench"


def run(names, build):
    """A full run replaces the versioned results and redraws the docs. A smaller one leaves both under `build`."""
    progress = build / size() / "unfinished"
    results = RESULTS if size() == "full" else build / size() / "results"
    docs = DOCS if size() == "full" else build / size() / "docs"
    print(hardware())
    for name in names:
        began = time.time()
        module = importlib.import_module(f"benchmarks.{name}")
        if name in RECORDED:
            _record(module.EXPERIMENTS, progress, results)
            print(f"\nWrote {draw(name, results, docs)}")
        else:
            module.main()
        print(f"\n({name}: {time.time() - began:.0f} s)", flush=True)
    # Only a run that was cut short may be resumed. The next one has to measure the code as it is by then.
    for name in set(names).intersection(RECORDED):
        for experiment in importlib.import_module(f"benchmarks.{name}").EXPERIMENTS:
            experiment.file_in(progress).unlink()


def _record(experiments, progress, results):
    results.mkdir(parents=True, exist_ok=True)
    for experiment in experiments:
        experiment.run(progress, jobs())
        shutil.copyfile(experiment.file_in(progress), experiment.file_in(results))


def draw(name, results, docs):
    """Fills the benchmark's tables and charts into its page under `docs`, which starts as a copy of the real one."""
    module = importlib.import_module(f"benchmarks.pages.{name}")
    page = docs / module.PAGE
    if not page.exists():
        page.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(DOCS / module.PAGE, page)
    fill(page, module.blocks(results))
    return page


def redraw_docs():
    for name in RECORDED:
        draw(name, RESULTS, DOCS)
