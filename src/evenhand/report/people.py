"""The report's table of the people who flip, each beside their twin."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup, escape

from evenhand.report import deciding
from evenhand.report.formats import printable
from evenhand.summary.provenance import Decision
from evenhand.summary.whole import Summary
from evenhand.values import plain, spelling

_MOST_PEOPLE = 15_000  # about as many short rows as fit into a page
_LONGEST_VALUE = 60
_MOST_OTHER_COLUMNS = 40
_MOST_CHOICES = 60  # in one filter


class Filter(NamedTuple):
    title: str
    choices: list[str]
    of_person: list[int]  # a position in `choices`


class People(NamedTuple):
    total: int
    listed: int
    id_title: str
    filters: list[Filter]
    other_columns: list[str]  # those whose values each row carries for the script to show
    hidden_columns: int
    rows: Markup


def people(summary: Summary, flips: Iterable[pd.DataFrame], room: int) -> People | None:
    """As many as fit into `room` bytes. Their other columns go first, since finding a person matters more.

    None for a redacted result, and if nobody flips.
    """
    total = summary["attributes"][-1]["rows"]["flipped"]
    if summary["redacted"] or not total or (table := _first_rows(flips)) is None:
        return None
    id_column = summary["settings"].get("id")
    has_ids = isinstance(id_column, str) and id_column in table
    id_title = str(id_column) if has_ids else "Row"
    filters = _filters(table, summary)
    ids = _texts(table[id_title if has_ids else "_row"], _id)
    cells = _cells(table, ids, summary)
    choices = [" ".join(str(each.of_person[at]) for each in filters) for at in range(len(table))]
    rows = [f'<tr data-choices="{chosen}">{pair}' for chosen, pair in zip(choices, cells, strict=True)]

    others = [name for name in summary["columns"] if name in table and name != id_column]
    shown = others[:_MOST_OTHER_COLUMNS] if sum(map(_size, rows)) < room else []
    # `printable` spells out a tab, so no value holds one.
    values = map("\t".join, zip(*(_texts(table[name], _short) for name in shown), strict=True))
    detailed = [f'<tr data-values="{own}"{row.removeprefix("<tr")}' for own, row in zip(values, rows, strict=False)]
    if shown and sum(map(_size, detailed)) <= room:
        rows = detailed
    else:
        shown = []
    listed = sum(size <= room for size in accumulate(map(_size, rows)))
    return People(total, listed, id_title, filters, shown, len(others) - len(shown), Markup("".join(rows[:listed])))


def _first_rows(flips: Iterable[pd.DataFrame]) -> pd.DataFrame | None:
    parts: list[pd.DataFrame] = []
    for part in flips:
        parts.append(part.iloc[: _MOST_PEOPLE - sum(map(len, parts))])
        if sum(map(len, parts)) == _MOST_PEOPLE:
            break
    return pd.concat(parts, ignore_index=True).rename(columns=str) if parts else None


def _size(text: str) -> int:
    return len(text.encode())


def _id(value: object) -> str:
    return printable(None if value is None else spelling(value))


def _short(value: object) -> str:
    text = printable(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _distinct(cells: pd.Series[Any]) -> tuple[list[int], list[Any]]:
    """Each cell's position among the values that occur, and those. Most columns have few, which saves much time."""
    if pd.api.types.is_object_dtype(cells):  # its cells may be lists, which pandas cannot compare
        cells = pd.Series([plain(cell) for cell in cells], dtype=object)
    positions, values = pd.factorize(cells, use_na_sentinel=False)
    return positions.tolist(), [plain(value) for value in values.tolist()]


def _values(cells: pd.Series[Any]) -> list[Any]:
    positions, values = _distinct(cells)
    return [values[position] for position in positions]


def _texts(cells: pd.Series[Any], shown: Callable[[Any], str]) -> list[str]:
    """Escaped."""
    positions, values = _distinct(cells)
    texts = [str(escape(shown(value))) for value in values]
    return [texts[position] for position in positions]


def _cells(table: pd.DataFrame, ids: list[str], summary: Summary) -> list[str]:
    """Each row's cells, whose end tags HTML lets go: the id, the person, and the twin."""
    own: list[list[str]] = [[] for _ in ids]
    twins: list[list[str]] = [[] for _ in ids]
    for name in (name for name in summary["columns"] if f"twin.{name}" in table):
        title = escape(_short(name))
        sides = (table[name], table[f"twin.{name}"])
        pairs = zip(*map(_values, sides), *(_texts(side, _short) for side in sides), strict=True)
        for at, (value, twin_value, text, twin_text) in enumerate(pairs):
            if value != twin_value:
                own[at].append(f"{title} {text}")
                twins[at].append(f"{title} {twin_text}")
    outcomes = (_outcomes(table, prefix, summary["decision"]) for prefix in ("", "_twin"))
    return [
        f"<th>{person}<td>{', '.join(values)}<br>{outcome}<td>{', '.join(twin_values)}<br>{twin_outcome}</tr>\n"
        for person, values, twin_values, outcome, twin_outcome in zip(ids, own, twins, *outcomes, strict=True)
    ]


def _outcomes(table: pd.DataFrame, prefix: str, decision: Decision) -> list[str]:
    names = [f"<b>{name}</b>" for name in _texts(table[f"{prefix}_decision"], partial(deciding.name, decision))]
    if f"{prefix}_score" not in table or "tolerance" in decision:
        return names
    scores = table[f"{prefix}_score"].tolist()
    return [
        f"{name} ({deciding.score(decision, score, decimals=3)})" for name, score in zip(names, scores, strict=True)
    ]


def _filters(table: pd.DataFrame, summary: Summary) -> list[Filter]:
    """Those that have something to choose from."""
    decision = summary["decision"]
    by_title = [(name, _values(table[name])) for name in summary["definition"] if name in table]
    by_title.append(("Twin changes", [changed.replace(",", " and ") for changed in table["_changed"].tolist()]))
    if "tolerance" in decision:
        is_higher = (table["_twin_decision"] > table["_decision"]).tolist()
        by_title.append(("Twin's output", ["higher" if higher else "lower" for higher in is_higher]))
    else:
        labels = _values(table["_decision"])
        names = {label: deciding.name(decision, label) for label in set(labels)}
        by_title.append(("Own decision", [names[label] for label in labels]))
    return [_filter(title, values) for title, values in by_title if 1 < len(set(values)) <= _MOST_CHOICES]


def _filter(title: str, values: list[Any]) -> Filter:
    # Numbers and texts cannot be compared with each other, or with a missing value.
    distinct = sorted(set(values), key=lambda value: (value is None, isinstance(value, str), value))
    positions = {value: at for at, value in enumerate(distinct)}
    return Filter(_short(title), list(map(_short, distinct)), [positions[value] for value in values])
