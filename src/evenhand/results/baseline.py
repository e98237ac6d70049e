"""Compares an audit with an earlier one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, DataError
from evenhand.hashes import file_hash
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import difference, paired_difference
from evenhand.results.result import read_summary
from evenhand.study.plan import Plan
from evenhand.values import spelling


def flag_column(protected: list[str]) -> str:
    return "flipped." + ",".join(sorted(protected))


def row_table(hashes: Array, flipped: Array, entries: list[list[str]]) -> pd.DataFrame:
    """What a later run needs to pair its rows with these."""
    return pd.DataFrame({"hash": hashes, **{flag_column(names): flipped[:, at] for at, names in enumerate(entries)}})


class Baseline:
    """Read and checked before the first query, since the new result may take its place."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self._summary = summary = read_summary(path)
        if not summary.get("attributes") or not summary.get("complete"):
            raise ConfigError(f"The baseline {path} is not a complete audit. Name the folder of one.")
        self.warnings: list[Notice] = []
        if differences := list(self._differences(plan)):
            raise ConfigError(
                f"The baseline {path} has another definition, so its rates cannot be compared: "
                f"{'; '.join(differences)}. Audit the earlier model again with today's options."
            )
        self._rows: pd.DataFrame | None = None
        file = (path if path.is_dir() else path.parent) / "rows.parquet"
        if file.name in summary.get("files", {}) and file.exists():
            if file_hash(file) != summary["files"][file.name]:
                raise DataError(
                    f"{file} has changed since it was written. Restore it, or audit the earlier model again."
                )
            self._rows = pd.read_parquet(file).sort_values("hash")

    def _differences(self, plan: Plan) -> Any:
        then = self._summary["definition"]
        now = plan.twins.definition()
        decision = self._summary["decision"]
        if then.keys() != now.keys():
            yield f"it protects {', '.join(then)}"
        if decision["threshold"] != plan.settings.threshold:
            yield f"its threshold is {decision['threshold'] or 'the model default'}"
        elif decision["threshold"] is not None and spelling(plan.settings.favourable) not in map(
            spelling, (decision["favourable"], decision["positive"])
        ):
            yield f"its threshold applies to {decision['positive']!r}"
        for name in (name for name in now if name in then):
            # Other rows may show other values of the same domain, which is no other definition.
            loose = ("values", "offsets") if now[name]["compare"] != "listed" else ()
            for key in sorted((now[name].keys() | then[name].keys()) - set(loose)):
                if now[name].get(key) != then[name].get(key):
                    yield f"for {name}, {key} is {then[name].get(key, 'not set')!r}"
            if loose and now[name].get("values") != then[name].get("values"):
                message = f"The baseline's data held other values of {name!r}, which can move the rate by itself."
                self.warnings.append(Notice("baseline", f"{message} Fix them with values under [twins.{name}]."))

    def compare(self, entries: list[dict[str, Any]], rows: pd.DataFrame) -> dict[str, Any]:
        """Adds each entry's `change`, and returns what the result records of the baseline."""
        earlier = {flag_column(entry["protected"]): entry["rows"] for entry in self._summary["attributes"]}
        then = self._rows
        now = rows.sort_values("hash")
        paired = then is not None and np.array_equal(then["hash"], now["hash"])
        for entry in entries:
            column = flag_column(entry["protected"])
            new = entry["rows"]
            old = earlier[column]
            change = {"baseline": old, "difference": (new["rate"] or 0) - (old["rate"] or 0)}
            interval = difference((new["flipped"], new["tested"]), (old["flipped"], old["tested"]))
            if paired and then is not None:
                before = then[column].to_numpy()
                after = now[column].to_numpy()
                change |= {"began": int((after & ~before).sum()), "ceased": int((before & ~after).sum())}
                interval = paired_difference(change["began"], change["ceased"], new["tested"])
            entry["change"] = change | {"interval": list(interval)}
        return {"paired": paired, "model": self._summary["model"], "sha256": self._summary.get("sha256")}
