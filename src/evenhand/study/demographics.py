"""Joins the second table, which holds what is kept from the model, and says how well its ids matched."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import ReadSpec, Setup
from evenhand.doubts import Doubt
from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.notices import Notice
from evenhand.study.names import named_columns
from evenhand.summary.provenance import JoinCounts
from evenhand.tables import ids as id_texts
from evenhand.tables.alignment import loose_form
from evenhand.tables.dataset import Dataset, open_dataset
from evenhand.tables.frames import labels_by_name
from evenhand.tables.ids import Ids
from evenhand.tables.joining import NO_MATCH, Join, build_join

_FEWEST_MATCHES = 0.05  # of the shorter table's rows; with fewer, the ids are taken to be of different kinds
_MOST_UNMATCHED = 0.2  # of the data's rows, for a gate to pass
_SECOND = "the demographics"


@dataclass(frozen=True)
class Demographics:
    """What was joined, and what the user is told about it."""

    path: Path | None
    available: list[str]  # all of the table's columns
    columns: list[str]  # those that were added to the data
    join: Join
    counts: JoinCounts
    notices: list[Notice]
    doubts: list[Doubt]


def with_demographics(
    dataset: Dataset, setup: Setup, model_inputs: Collection[str], called: str = "the data"
) -> tuple[Dataset, Demographics | None]:
    """Adds the columns that the options or the model name. The rest, such as people's names, reach no result."""
    if setup.demographics is None or setup.data is None:
        return dataset, None
    if setup.id is None:
        raise ConfigError("The demographics are joined on an id. Name the column that both tables have with --id.")
    own_labels = labels_by_name(dataset.frame)
    if setup.id not in own_labels:
        raise DataError(f"id: {called} has no column {setup.id!r}. {did_you_mean(setup.id, own_labels)}")
    wanted = _wanted_columns(setup, model_inputs)
    second = read_demographics(setup, wanted)
    table = second.frame[[name for name in second.frame if name in wanted]]
    in_both = [name for name in table if name in own_labels]

    own_cells = dataset.whole_columns([own_labels[name] for name in (setup.id, *in_both)]).rename(columns=str)
    own = _ids_of(own_cells[setup.id], called)
    others = _ids_of(second.frame[setup.id], _SECOND)
    tables = {called: own, _SECOND: others}
    id_texts.refuse_cut_digits(tables)
    names_in_pandas = {} if dataset.choices is None else dataset.choices.names_in_pandas
    id_names = (setup.id, names_in_pandas.get(setup.id, setup.id))
    join, counts = build_join(own, others, table, id_names, keeps_zeros=id_texts.zeros_matter(tables))
    _require_matches(counts, own, others, second.frame.drop(columns=setup.id), called)
    for name in in_both:
        _require_agreement(own_cells[name], join, own, called)

    added = [str(name) for name in table if name not in in_both]
    notices = [*_about_file(second, table), *_about_counts(counts, added, called), *_about_zeros(join, own, others)]
    if not added:
        notices.append(Notice("demographics", f"The demographics add no column that the options name to {called}."))
    doubts = list(_doubts(counts)) if added else []
    joined = Demographics(second.path, list(second.frame.columns), added, join, counts, notices, doubts)
    return dataset.adjusted(join).covering(added), joined


def read_demographics(setup: Setup, wanted: Collection[str] = ()) -> Dataset:
    """The whole table, with texts as its columns' names. `wanted` are the columns that will be used."""
    id_column = setup.id or ""
    table = _open(setup.demographics, ReadSpec(), id_column, wanted)
    if setup.id is None:
        return table
    if id_column not in table.frame:
        hint = did_you_mean(id_column, table.frame)
        raise DataError(f"id: the demographics have no column {id_column!r}, and both tables must call it so. {hint}")
    if table.path is not None and id_texts.is_rounded(table.frame[id_column]):  # one blank id makes all of them floats
        as_text = _open(setup.demographics, ReadSpec(text=(id_column,)), id_column, wanted)
        if id_texts.as_ids(as_text.frame[id_column]).dropna().str.isdigit().all():
            return as_text
    return table


def _open(source: object, read: ReadSpec, id_column: str, wanted: Collection[str]) -> Dataset:
    try:
        table = open_dataset(source, read, [id_column, *wanted], whole=True, strict=wanted)
    except DataError as error:
        has_other_remedy = isinstance(source, str | os.PathLike) and "[read]" in str(error)
        aside = " But [read] describes only the data: correct this file, or pass a DataFrame." * has_other_remedy
        raise DataError(f"demographics: {error}{aside}") from None
    names_in_pandas = {} if table.choices is None else table.choices.names_in_pandas
    as_in_options = {name: other for name, other in names_in_pandas.items() if other in (id_column, *wanted)}
    return replace(table, frame=table.frame.rename(columns=str).rename(columns=as_in_options))


def _wanted_columns(setup: Setup, model_inputs: Collection[str]) -> list[str]:
    named = [name for _, name in named_columns(setup)]
    for spec in setup.twins.values():
        named += [*spec.links, *spec.ignore, *spec.shifts]
        named += spec.one_hot.values() if isinstance(spec.one_hot, dict) else spec.one_hot or []
    return [name for name in dict.fromkeys([*named, *(setup.inputs or model_inputs)]) if name != setup.id]


def _ids_of(cells: pd.Series[Any], called: str) -> Ids:
    if id_texts.is_rounded(cells):
        in_config = "" if called == _SECOND else f' (for a file, text = ["{cells.name}"] under [read])'
        raise DataError(
            f"The ids in {called} are floating-point numbers, too large to keep their last digits, so they no longer "
            f"tell people apart. Export and read them as text{in_config}."
        )
    ids = id_texts.as_ids(cells)
    if ids.isna().all():
        raise DataError(f"id: column {cells.name!r} is empty in {called}. Name a column that both tables fill.")
    return ids


def _require_matches(counts: JoinCounts, own: Ids, others: Ids, other_columns: pd.DataFrame, called: str) -> None:
    enough = _FEWEST_MATCHES * min(len(own), len(others))
    if counts["matched"] >= enough:
        return
    if counts["contradicted"] >= enough:
        raise DataError(
            f"The demographics repeat {counts['contradictory']:,} ids with different values, which leaves "
            f"{counts['matched']:,} of {len(own):,} rows a match. Name an id that stands for one person with --id."
        )
    candidates = (name for name, cells in other_columns.items() if id_texts.mostly_match(own, id_texts.as_ids(cells)))
    cause = id_texts.likely_cause(own, others)
    if cause is None and (candidate := next(candidates, None)) is not None:
        cause = f"The column {candidate!r} of the demographics does match."
    raise DataError(
        f"Only {counts['matched']:,} of the {len(own):,} rows in {called} have their id in the demographics. The first "
        f"ids are {own.dropna().iloc[0]!r} and {others.dropna().iloc[0]!r}. "
        f"{cause or 'They seem to cover other people, or to number them otherwise.'} Give both tables the same ids."
    )


def _require_agreement(cells: pd.Series[Any], join: Join, own: Ids, called: str) -> None:
    """A column that both tables have is taken from the data, so the second table must say nothing else."""
    name = str(cells.name)
    positions = join.positions(own)
    stated = join.people[name].reindex(positions).reset_index(drop=True)
    is_stated = stated.notna().to_numpy() & (positions != NO_MATCH)
    pairs = pd.DataFrame({"own": cells.reset_index(drop=True), "stated": stated})[is_stated].astype(object)
    if differing := np.count_nonzero(pairs["own"].map(loose_form) != pairs["stated"].map(loose_form)):
        raise DataError(
            f"Both {called} and the demographics have a column {name!r}, and they differ in {differing:,} rows. "
            "Drop or rename the one that should not be used."
        )


def _about_file(second: Dataset, used: pd.DataFrame) -> Iterator[Notice]:
    unused = [name for name in second.frame if name not in used]
    about_unused = tuple(f"{start} {name!r}" for name in unused for start in ("In column", "Column"))
    for note in second.notes:
        if not note.startswith(about_unused):
            # What follows the first sentence may be a remedy under [read], which does not apply to this file.
            kept = " ".join(sentence for sentence in note.replace(". ", ".\n").split("\n") if "[read]" not in sentence)
            yield Notice("file", f"Demographics: {kept or note}")


def _about_counts(counts: JoinCounts, added: list[str], called: str) -> Iterator[Notice]:
    rows = counts["matched"] + counts["unmatched"] + counts["contradicted"]
    if counts["unmatched"]:
        lacking = f" They stay in, without {', '.join(map(repr, added))}." if added else ""
        share = f"{counts['unmatched']:,} of the {rows:,} rows in {called}"
        yield Notice("unmatched-ids", f"The demographics have no id to match {share}.{lacking}")
    if counts["unused"]:
        share = f"{counts['unused']:,} of the {counts['rows']:,} rows in the demographics"
        yield Notice("demographics", f"No id in {called} matches {share}.")
    if counts["contradictory"]:
        yield Notice(
            "repeated-ids",
            f"The demographics repeat {_count(counts['contradictory'], 'id')} with different values. No version is "
            f"used, which leaves {_count(counts['contradicted'], 'row')} in {called} without a match.",
        )
    if alike := counts["repeated"] - counts["contradictory"]:
        message = f"The demographics repeat {_count(alike, 'id')} with the same values. Each is used once."
        yield Notice("repeated-ids", message)
    if counts["repeated_in_data"]:
        message = (
            f"Rows in {called} repeat {_count(counts['repeated_in_data'], 'id')}. Each row counts as a person of its "
            "own, with the demographics of that id."
        )
        yield Notice("repeated-ids", message)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _about_zeros(join: Join, own: Ids, others: Ids) -> Iterator[Notice]:
    if join.keeps_zeros:
        return
    is_as_written = pd.Index(others.dropna().unique()).get_indexer(pd.Index(own)) != NO_MATCH
    if count := np.count_nonzero((join.positions(own) != NO_MATCH) & ~is_as_written):
        message = f"Leading zeros were ignored to match {_count(int(count), 'row')} with the demographics."
        yield Notice("demographics", message)


def _doubts(counts: JoinCounts) -> Iterator[Doubt]:
    without = counts["unmatched"] + counts["contradicted"]
    share = without / (without + counts["matched"])
    if share > _MOST_UNMATCHED:
        reason = f"{share:.0%} of the rows have no match in the demographics, and may be treated unlike the rest"
        yield Doubt("unmatched-ids", None, reason)
