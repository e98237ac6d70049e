"""A user's type checker understands the API."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """\
import pandas as pd

import evenhand


def check(model: object, frame: pd.DataFrame) -> float:
    result: evenhand.Result = evenhand.audit(model, frame, protected=["sex"], target="income", max_rate=0.01)
    low, high = result["sex"].interval
    print(result.rates.to_string(), result.groups.head(), result.flips.shape, high - low)
    for warning in result.warnings:
        print(warning["code"], warning["message"].upper())
    for spot in result.hot_spots:
        print(spot["share_of_flips"] * 100)
    if result.gate is not None and not result.passed:
        print(result.gate["verdict"])
    print(result.to_dict()["attributes"][0]["rows"]["flipped"] + 1)
    print(evenhand.search(model, frame, protected="sex", budget=5000).findings.shape)
    print(evenhand.explain(model, frame, protected="sex", row=3))
    repaired = evenhand.repair(model, frame, protected="sex", target="income", method=["blind"]).model()
    with evenhand.Monitor(repaired, frame, protected="sex", mode="flag") as monitor:
        print(monitor.status()["flipped"] + 1)
    return result["sex"].rate
"""

MISTAKES = {
    "attribute": ("result.hot_spots", "result.hotspots", "attr-defined"),
    "rate_attribute": ('["sex"].rate', '["sex"].rat', "attr-defined"),
    "key": ('["rows"]["flipped"]', '["rows"]["fliped"]', "typeddict-item"),
    "keyword": ("max_rate=0.01", "maxrate=0.01", "arg-type"),
    "keyword_type": ("budget=5000", 'budget="5000"', "arg-type"),
    "choice": ('mode="flag"', 'mode="flags"', "arg-type"),
}


@pytest.mark.full
def test_a_user_s_script_passes_strict_mypy_and_each_mistake_in_it_fails(tmp_path):
    (tmp_path / "correct.py").write_text(SCRIPT)
    for name, (right, wrong, _) in MISTAKES.items():
        (tmp_path / f"{name}_mistake.py").write_text(SCRIPT.replace(right, wrong))
    flags = ["--strict", "--follow-imports=silent", "--cache-dir", ROOT / ".mypy_cache" / "user"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, *tmp_path.glob("*.py")],
        env={**os.environ, "MYPYPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
        check=False,
    )
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert [line for line in errors if line.startswith("correct.py")] == []
    for name, (_, _, code) in MISTAKES.items():
        assert any(line.startswith(f"{name}_mistake.py") and f"[{code}]" in line for line in errors), done.stdout
