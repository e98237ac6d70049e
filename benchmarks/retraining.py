"""The repair `retrain` on one of the papers' networks, as EIDIG's and FIPSER's last experiments need it."""

import evenhand
from benchmarks.common import config
from benchmarks.size import sized

DEFAULT = "frontier"  # the repair as a user gets it, which stands beside the papers' methods


def retrained(folder, seed, **search):
    """The retrained network as the bytes of an ONNX file, and its figures on the 30% of rows that were split off."""
    # The papers' methods need more than the default budget to get through their seeds.
    budget = sized(2_000_000 if search else None, quick=200_000, tiny=20_000)
    result = evenhand.repair(
        config=config(folder), method="retrain", budget=budget, samples=0, seed=seed, jobs=1, **search
    )
    summary = result.to_dict()
    repair = summary["repairs"][0]
    if not repair["applies"]:
        raise RuntimeError(f"{folder} was not retrained: {repair['reason']}")
    figures = {"accepted": repair["accepted"], "reason": repair["reason"], "note": repair["note"]}
    for name, model in (("original", summary["original"]), ("refit", summary["refit"]), ("retrained", repair)):
        figures[f"{name}_accuracy"] = model["accuracy"]
        figures[f"{name}_f1"] = model["f1"]
        figures[f"{name}_flip_rate"] = model["flips"]["rate"]
    return result.model("retrain"), figures
