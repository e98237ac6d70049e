"""EIDIG against ADF on the paper's ten benchmarks, with its ablations."""

import numpy as np

from benchmarks.common import config, each, search, show

BENCHMARKS = [
    *(("eidig-census", names) for names in ("age", "race", "sex", "age,race", "age,sex", "race,sex")),
    *(("eidig-credit", names) for names in ("age", "sex", "sex,age")),
    ("eidig-bank", "age"),
]
# The paper's ADF is the one in the authors' own code: it resets, and has no random fallback.
ADF = {"guide": "loss", "decay": 0, "update_interval": 1}
VARIANTS = {
    "ADF": (ADF, ""),
    "EIDIG-5": ({}, "+25.8%"),
    "EIDIG-inf": ({"update_interval": "inf"}, "+19.1%"),
    "EIDIG-5 without momentum": ({"decay": 0}, ""),
    "EIDIG, update_interval 1": ({"update_interval": 1}, ""),
    "ADF, global phase": (ADF | {"local_steps": 0}, ""),
    "EIDIG-G (no momentum), global phase": ({"decay": 0, "local_steps": 0}, "+1.4%"),
    "EIDIG, global phase": ({"local_steps": 0}, "+29.2%"),
}


def run(folder, protected, variant):
    found = search(config=config(folder), protected=protected, strategy="eidig", set=VARIANTS[variant][0])
    return found["findings"], found["findings"] / found["seconds"]


def main():
    runs = each(run, [(*benchmark, variant) for benchmark in BENCHMARKS for variant in VARIANTS])
    rows = [
        (f"{folder} {names}", *(runs[folder, names, name][0] for name in list(VARIANTS)[:3]))
        for folder, names in BENCHMARKS
    ]
    show("Findings with 1,000 cluster seeds and 1,000 steps", ["Benchmark", *list(VARIANTS)[:3]], rows)
    rows = []
    for name, (_, published) in VARIANTS.items():
        base = "ADF, global phase" if "global" in name else "ADF"
        gains = np.mean([np.divide(runs[*case, name], runs[*case, base]) for case in BENCHMARKS], axis=0) - 1
        rows += [(name, f"{gains[0]:+.1%}", published, "" if "global" in name else f"{gains[1]:+.0%}")] * (name != base)
    show("Mean gain over ADF", ["Variant", "Findings", "Published", "Findings/s"], rows)
