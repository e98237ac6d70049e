"""Settles the reading of each of the model's inputs: by the values that it knows, and else by probes."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from evenhand.config import Setup
from evenhand.errors import DataError
from evenhand.models.base import Model
from evenhand.numerics.randomness import stream
from evenhand.study.names import measuring_columns
from evenhand.study.reading.asking import Asker, Batch
from evenhand.study.reading.differences import Difference, Finding, difference_in_names, differences_in, known_side
from evenhand.study.reading.probe import Findings, Probe
from evenhand.summary.basics import Value
from evenhand.tables import alignment
from evenhand.tables.dataset import Choices

# Those that make a model fail come first, since they hide the rest. Padding is last, since it is often everywhere.
_ORDER = ("names", "stray", "numbers", "codes", "gaps", "padding")


class Settled(NamedTuple):
    differences: list[Difference]
    findings: Findings  # one for each difference
    names: dict[str, str]  # the model's name for each column that it knows by another than the tidied one
    queries: int


def settle(frame: pd.DataFrame, choices: Choices, model: Model, setup: Setup, most_queries: int) -> Settled:
    """`frame` holds the model's inputs, tidied."""
    other_names = {name: other for name, other in choices.names_in_pandas.items() if name in frame}
    declared = model.inputs or setup.inputs or []
    names = {name: other for name, other in other_names.items() if other in declared}
    read = [name for name in frame.columns if names.get(name, name) not in model.ignored]
    differences = differences_in(frame, choices, read)
    if other_names and not names and model.inputs is None and model.width is None:
        differences.append(difference_in_names(other_names))
    _refuse_needed_strays(choices, setup, read)
    if not differences:
        return Settled([], {}, names, 0)
    differences.sort(key=lambda one: (_ORDER.index(one.kind), one.name not in setup.protected))

    columns = {one.name: one for one in differences if one.name is not None}
    tidied = frame.assign(**{name: one.tidied for name, one in columns.items()})
    untidied = pd.DataFrame({name: one.untidied for name, one in columns.items()}, index=frame.index)
    findings = _known_readings(model, columns, tidied, untidied, names)
    tidied = tidied.assign(**{name: untidied[name] for name in as_pandas(findings)})
    changes = respellings(model, tidied, names, setup.read.cells)
    # Where the model knows neither reading but a third, the respelling says so.
    differences = [one for one in differences if one.name in findings or one.name not in changes or one.kind == "stray"]

    asker = Asker(model, names, other_names, most_queries)
    if len(findings) < len(differences):
        probe = Probe(asker, differences, findings)
        probe.run(Batch(alignment.respell(changes, tidied), untidied), stream(0, "reading"))
        findings = probe.findings
    for difference in differences:
        if difference.name is not None and difference.kind == "stray":
            findings[difference.name] = _as_text(difference.name, findings[difference.name], choices, setup)
    if None in findings and findings[None].side == "pandas":
        names = other_names
    return Settled(differences, findings, names, asker.queries)


def as_pandas(findings: Findings) -> list[str]:
    return [name for name, finding in findings.items() if name is not None and finding.side == "pandas"]


def respellings(
    model: Model, frame: pd.DataFrame, names: dict[str, str], fixed: Collection[str]
) -> alignment.Respellings:
    """The single values that the model knows in another form, except in the columns that the user has `fixed`."""
    known = {name: values for name, values in _known_values(model, frame, names).items() if name not in fixed}
    changes = alignment.respellings(frame, known)
    if tokens := alignment.missing_tokens(frame, known):
        known_with_gaps = _known_values(model, alignment.respell(tokens, frame), names)
        for name, to_missing in tokens.items():
            if pd.isna(known_with_gaps.get(name, [])).any():
                changes[name] = to_missing | changes.get(name, {})
    return changes


def _known_readings(
    model: Model, columns: dict[str, Difference], tidied: pd.DataFrame, untidied: pd.DataFrame, names: dict[str, str]
) -> Findings:
    if_tidied = _known_values(model, tidied, names)
    if_untidied = _known_values(model, tidied.assign(**{name: untidied[name] for name in columns}), names)
    findings: Findings = {}
    for name, difference in columns.items():
        is_encoded = name in if_tidied or name in if_untidied
        if is_encoded and (side := known_side(difference, if_tidied.get(name), if_untidied.get(name))):
            findings[name] = Finding(side, "knows")
    return findings


def _known_values(model: Model, frame: pd.DataFrame, names: dict[str, str]) -> dict[str, list[Value]]:
    """By the frame's own names."""
    known = model.known_values(frame.rename(columns=names))
    return {name: known[names.get(name, name)] for name in frame.columns if names.get(name, name) in known}


def _refuse_needed_strays(choices: Choices, setup: Setup, read: list[str]) -> None:
    """The test itself needs some columns as numbers, whatever the model would take."""
    declared = [name for name, spec in setup.columns.items() if spec.type != "category"]
    declared += [name for _, name in measuring_columns(setup)]
    for name, error in choices.strays.items():
        is_needed = name in (setup.target, *declared) or (name in _varied(setup) and name not in read)
        has_unclear_mark = name in read and choices.tidied.get(name) == "codes"  # pandas would guess what 1.234 is
        if is_needed or has_unclear_mark:
            raise DataError(error)


def _as_text(name: str, finding: Finding, choices: Choices, setup: Setup) -> Finding:
    """A column with stray words is text, unless the model wants its numbers. No number is made up for a word."""
    if finding.side == "pandas" or (finding.ground == "alike" and name not in _varied(setup)):
        return finding._replace(side="pandas")
    raise DataError(f"{choices.strays[name]} {finding.error or ''}".strip())


def _varied(setup: Setup) -> set[str]:
    return {*setup.protected, *(linked for spec in setup.twins.values() for linked in spec.links)}
