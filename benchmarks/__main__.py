"""python -m benchmarks speed|papers [NAME ...]"""

import importlib
import sys
import time

from benchmarks.common import DATA, hardware

SUITES = {
    "speed": ["everyday", "wide", "dense", "scale", "ranking", "covering", "monitor", "indirect"],
    "papers": [
        *("eidig", "fipser", "blackbox", "rivals", "planted", "tway", "realism", "repairs", "biastrap"),
        *("impact", "alternatives"),
    ],
}


def main(suite, *only):
    if not (DATA / "published").is_dir():
        sys.exit(f"The benchmarks need the reference data, which is not in {DATA}. Set EVENHAND_DATA.")
    print(hardware())
    for name in only or SUITES[suite]:
        began = time.time()
        importlib.import_module(f"benchmarks.{name}").main()
        print(f"\n({name}: {time.time() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
