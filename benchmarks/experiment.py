"""An experiment is a list of cases. Each case's figures are saved as soon as they are known, so a run can resume.

A data file holds one JSON object on each line: a case's settings, and its figures.
"""

import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

_SIGNIFICANT_DIGITS = 5


@dataclass(frozen=True)
class Experiment:
    name: str  # of its data file
    measure: Callable[..., dict]  # from a case's settings, as keywords, to its figures
    cases: Callable[[], Iterable[dict]]  # a function, because the cases depend on the size of the run

    def file_in(self, folder):
        return folder / f"{self.name}.jsonl"

    def run(self, folder, jobs=1):
        """Measures the cases that the folder's data file lacks. Afterwards the file holds each case once, in order."""
        file = self.file_in(folder)
        cases = {_key(case): case for case in self.cases()}
        lines = {_key(line["case"]): line for line in _read(file)}
        _write(file, lines.values())  # without any half-written line
        waiting = [case for key, case in cases.items() if key not in lines]
        calls = (joblib.delayed(_measured)(self.measure, case) for case in waiting)
        for line in joblib.Parallel(jobs, batch_size=1, return_as="generator_unordered")(calls):
            lines[_key(line["case"])] = line
            with file.open("a", encoding="utf-8") as stream:
                stream.write(_as_text(line))
        _write(file, [lines[key] for key in cases])

    def results(self, folder):
        """A row for each case, and a column for each setting and each figure."""
        return pd.DataFrame([line["case"] | line["figures"] for line in _read(self.file_in(folder))])


def grid(**choices):
    """Every combination of the choices, as a case. The last choice varies fastest."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _measured(measure, case):
    # With one thread, the process's CPU time is the work done, and no figure depends on the number of cores.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return {"case": case, "figures": _plain(measure(**case))}


def _plain(value):
    """The value in JSON's own types, with real numbers rounded."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.{_SIGNIFICANT_DIGITS}g}") if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _key(case):
    return json.dumps(case, sort_keys=True)


def _as_text(line):
    return json.dumps(line, separators=(",", ":")) + "\n"


def _read(file):
    """A run that was killed may have left its last line unfinished, and that one is passed over."""
    if not file.exists():
        return []
    texts = file.read_text(encoding="utf-8").splitlines(keepends=True)
    return [json.loads(text) for text in texts if text.endswith("\n")]


def _write(file, lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    unfinished.write_text("".join(map(_as_text, lines)), encoding="utf-8")
    unfinished.replace(file)
