"""Labels only, no data, 50,000 queries: frontier against FairSIFT, and BREAM against its Table 5."""

import tomllib

import numpy as np

from benchmarks.common import config, each, search, show

# BREAM's Table 5, and FairSIFT's findings and cells from one run on the same networks.
CASES = {
    ("bank", "age"): (8022, 3754, 3069),
    ("census", "age"): (9589, 3871, 2431),
    ("census", "sex"): (17357, 16765, 5653),
    ("census", "race"): (11981, 6975, 3203),
    ("credit", "age"): (8024, 4076, 3864),
    ("credit", "sex"): (15531, 14614, 13433),
}
VARIANTS = {
    "frontier": ("frontier", {}),
    "BREAM (64, 16)": ("bream", {}),
    "Single shadow": ("bream", {"subspaces": False}),
    "(64, 32, 8)": ("bream", {"hidden": (64, 32, 8)}),
    "(64, 16, 4)": ("bream", {"hidden": (64, 16, 4)}),
}


def without_data(folder, protected, **options):
    file = config(folder)
    columns = tomllib.loads(file.read_text())["columns"]
    return search(file.with_name("model.h5"), columns=columns, protected=protected, labels_only=True, **options)


def run(data, protected, variant, seed):
    strategy, parameters = VARIANTS[variant]
    found = without_data(f"bream-{data}", protected, strategy=strategy, set=parameters, budget=50_000, seed=seed)
    return found["findings"], found["cells"]


def main(variants=tuple(VARIANTS)):
    runs = each(run, [(*case, variant, seed) for case in CASES for variant in variants for seed in range(5)])

    def mean(case, variant):
        return np.mean([runs[*case, variant, seed] for seed in range(5)], axis=0)

    rows = [(" ".join(case), *mean(case, "frontier"), *known[1:]) for case, known in CASES.items()]
    show("frontier", ["Case", "Findings", "Cells", "FairSIFT's findings", "FairSIFT's cells"], rows)
    rows = [
        (" ".join(case), known[0], *(mean(case, name)[0] for name in variants[1:])) for case, known in CASES.items()
    ]
    show("BREAM's findings", ["Case", "Table 5", *variants[1:]], rows)
