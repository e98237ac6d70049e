"""Runs the benchmarks. docs/benchmarks.md says how."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.size import REPEATS_VARIABLE, SIZE_VARIABLE, SIZES


def main():
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("suite", choices=["speed", "papers", "pages"], help="`pages` only redraws the docs.")
    parser.add_argument("only", nargs="*", metavar="NAME", help="The parts to run. Default: all of the suite's.")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--repeats", type=int, help="Runs of each experiment that has a random seed.")
    parser.add_argument("--build", type=Path, help="The folder for unfinished and small runs. Default: build/bench.")
    given = parser.parse_args()
    os.environ[SIZE_VARIABLE] = given.size
    if given.repeats:
        os.environ[REPEATS_VARIABLE] = str(given.repeats)

    # Only now, since some modules read the size as they load.
    from benchmarks import suites
    from benchmarks.common import DATA

    if given.suite == "pages":
        suites.redraw_docs()
        return
    known = [name for names in suites.SUITES.values() for name in names]
    if unknown := [name for name in given.only if name not in known]:
        parser.error(f"There is no benchmark {unknown[0]!r}. Choose from {', '.join(known)}.")
    names = given.only or suites.SUITES[given.suite]
    if not suites.WITHOUT_DATA.issuperset(names) and not (DATA / "published").is_dir():
        sys.exit(f"The benchmarks need the reference data, which is not in {DATA}. Set EVENHAND_DATA.")
    suites.run(names, given.build or suites.BUILD)


if __name__ == "__main__":
    main()
