"""The object that every job returns."""

from __future__ import annotations

import copy
import os
import pickle
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pandas as pd

from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.report import doubting, gating, html, plots
from evenhand.report.terminal import summary_text
from evenhand.results.overwriting import check_export, check_folder, inputs_of
from evenhand.results.redeciding import repaired_decisions
from evenhand.results.storage import Tables, read_folder, write_folder
from evenhand.results.trade_off import trade_off_frame
from evenhand.results.views import FlipRate, groups_frame, rates_frame
from evenhand.summary import FORMAT
from evenhand.summary.audit import DoubtRecord, Gate
from evenhand.summary.figures import HotSpot
from evenhand.summary.proof import Proof
from evenhand.summary.provenance import WarningRecord
from evenhand.summary.whole import Summary
from evenhand.tables.spreadsheet import write_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result:
    """What `audit`, `search`, `repair`, `explain` and `prove` return, and what `load` opens.

    Printing it gives the summary, and a notebook shows the report. A part that the job does not make is empty.

    Example:
        result = evenhand.audit(pipeline, frame, protected=["sex"], target="income", max_rate=0.01)
        result["sex"].rate
        result.rates
        result.passed
    """

    # Without this, Python would try to iterate by asking for result[0], result[1] and so on.
    __iter__: ClassVar[None] = None

    def __init__(self, summary: Summary, tables: Tables | None = None, files: dict[str, bytes] | None = None) -> None:
        self._summary = summary.copy()
        self._summary.setdefault("format", FORMAT)
        self._tables = tables or {}
        self._files = files or {}

    def __getitem__(self, protected: str | Sequence[str]) -> FlipRate:
        """The flip rate on real rows: `result["sex"]`, or `result["sex", "race"]` for all attributes together."""
        names = list(protected) if isinstance(protected, list | tuple) else [protected]
        wanted = {str(name).strip() for name in names}  # a file's padded names may have been kept for the model
        entries = self._summary.get("attributes", [])
        if not entries:
            raise KeyError(f"Only an audit has flip rates, and this is the result of {self._summary['command']}.")
        for entry in entries:
            # `rates` calls the attributes together "sex,race", so that works here too.
            if set(map(str.strip, entry["protected"])) == wanted or ",".join(entry["protected"]) == protected:
                return FlipRate.of(entry)
        known = [",".join(entry["protected"]) for entry in entries]
        raise KeyError(f"This audit has no rate for {protected!r}. {did_you_mean(protected, known)}")

    def __contains__(self, protected: str | Sequence[str]) -> bool:
        try:
            self[protected]
        except KeyError:
            return False
        return True

    @property
    def rates(self) -> pd.DataFrame:
        """Each flip rate, real rows first: `protected`, `population`, `tested`, `flipped`, `rate`, `low`, `high`."""
        return rates_frame(self._summary)

    @property
    def groups(self) -> pd.DataFrame:
        """Each protected group, then each intersection: `attribute`, `group`, `rows`, `approval`, `impact_ratio`, ...

        `impact_ratio` is the group's approval over the `reference` group's, from `impact_low` to `impact_high`.
        """
        return groups_frame(self._summary)

    @property
    def hot_spots(self) -> list[HotSpot]:
        """The regions in which flips concentrate, the weightiest first."""
        return copy.deepcopy(self._summary.get("hot_spots", []))

    @property
    def warnings(self) -> list[WarningRecord]:
        """What the set-up checks noticed, each with a `code` and a `message`."""
        return copy.deepcopy(self._summary["warnings"])

    @property
    def doubts(self) -> list[DoubtRecord]:
        """Why an audit may have missed something: each has a `name`, a `reason`, a `mend` line and `accepted`."""
        return copy.deepcopy(self._summary.get("doubts", []))

    @property
    def proof(self) -> Proof | None:
        """A proof's `verdict`, its `gap` and its bounds on the `rate`. None if the job made no proof."""
        return copy.deepcopy(self._summary.get("proof"))

    @property
    def gate(self) -> Gate | None:
        """The gate's `verdict` and its `checks`, or None if no limit was set."""
        return copy.deepcopy(self._summary.get("gate"))

    @property
    def passed(self) -> bool | None:
        """True only if the gate passed. False if it failed or is undecided, and None if no limit was set."""
        gate = self._summary.get("gate")
        return None if gate is None else gate["verdict"] == "passed"

    def assert_passed(self) -> None:
        """For a test: raises AssertionError, with the reasons, unless the gate passed."""
        __tracebackhide__ = True
        gate = self._summary.get("gate")
        if gate is None:
            raise ConfigError("This result has no gate. Audit with a limit, such as max_rate or min_impact_ratio.")
        if not self.passed:
            reasons = [*map(str, doubting.statements(self._summary)), *gating.sentences(gate)]
            raise AssertionError("\n".join([f"evenhand's gate is {gate['verdict']}.", *reasons]))

    @cached_property
    def flips(self) -> pd.DataFrame:
        """Each real row that flips, beside the twin that shows it most clearly."""
        return self._table("flips")

    @cached_property
    def indirect_flips(self) -> pd.DataFrame:
        """Each real row that flips against an indirect twin, beside that twin. The twins are estimates."""
        return self._table("indirect_flips")

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Each generated row that flips, beside its twin."""
        return self._table("findings")

    @cached_property
    def witnesses(self) -> pd.DataFrame:
        """A proof's row that flips and its row with the largest gap, each beside its twin. `_shows` says which."""
        return self._table("witnesses")

    def _table(self, name: str) -> pd.DataFrame:
        parts = list(self._tables.get(name, []))
        return pd.concat(parts) if parts else pd.DataFrame()

    @property
    def trade_off(self) -> pd.DataFrame:
        """The models that the repair `drop` tried: accuracy against indirect rate and impact ratio."""
        return trade_off_frame(self._summary)

    def model(self, method: str | None = None) -> Any:
        """A repaired model, by default the recommended one: an estimator, or an ONNX file's bytes.

        An estimator is unpickled, so call this only on a result that you trust.
        """
        files = {repair["method"]: repair["model"] for repair in self._summary.get("repairs", []) if repair["applies"]}
        chosen = method or self._summary.get("recommended")
        if chosen is None or chosen not in files:
            available = ", ".join(files) or "none"
            raise DataError(f"This result has no {method or 'recommended'} model. It has: {available}.")
        content = self._files[files[chosen]]
        return content if files[chosen].endswith(".onnx") else pickle.loads(content)

    def decisions(self, rows: Any, method: str | None = None) -> pd.Series[Any]:
        """What a repaired model decides for each row, by the rule that it was judged by: its threshold, bands or top.

        The model's own `predict` knows nothing of that rule. `method` is as in `model`.
        """
        model = self.model(method)
        chosen = method or self._summary["recommended"]
        (repair,) = [each for each in self._summary["repairs"] if each["applies"] and each["method"] == chosen]
        return repaired_decisions(model, repair, self._summary, rows)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws an audit's rates, a search's findings, each repair's flip rate or a proof's bounds, in matplotlib."""
        return plots.plot(self._summary, ax)

    def to_dict(self) -> Summary:
        """A copy of the contents of result.json. Once the result is saved, that includes `files` and `sha256`."""
        return copy.deepcopy(self._summary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result folder, replacing an earlier result there in one step."""
        check_folder(Path(folder), inputs_of(self._summary))
        self._summary = write_folder(Path(folder), self._summary, self._tables, self._files)

    def export(
        self, path: str | os.PathLike[str], table: Literal["flips", "indirect_flips", "findings"] = "flips"
    ) -> None:
        """Write a table as CSV, in which no cell is a live spreadsheet formula."""
        if table not in self._tables or self._summary["redacted"]:
            raise DataError(f"This result has no {table} to export. It is redacted, or from a run that makes none.")
        check_export(Path(path), self._summary)
        write_table(self._tables[table], Path(path), replace=True)

    def _repr_html_(self) -> str:
        return html.render(self._summary, whole_page=False)

    def __str__(self) -> str:
        return summary_text(self._summary)

    __repr__ = __str__


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a result folder that `save`, `out=` or the command line wrote."""
    return Result(*read_folder(Path(folder)))
