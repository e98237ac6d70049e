"""Prints each dependency in pyproject.toml at the lowest version that it allows, as requirements for pip."""

import tomllib
from pathlib import Path

# PyTorch's old builds come only with gigabytes of CUDA.
LEFT_OUT = {"dev", "torch"}

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [line for name, lines in project["optional-dependencies"].items() if name not in LEFT_OUT for line in lines]
for line in project["dependencies"] + extras:
    if ">=" not in line:
        raise SystemExit(f"pyproject.toml gives no lower bound for {line}.")
    print(line.replace(">=", "==", 1))
print("pytest")
