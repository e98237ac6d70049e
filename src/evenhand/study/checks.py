"""Set-up checks. A broken test looks like a pass, so what would break it is an error, and what weakens it a warning."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import TwinSpec
from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.domain.discovery import STRAYS, indicator_siblings
from evenhand.domain.links import ValueMap
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError, DataError, ModelError, listing
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.values import locate

_SCORE_NOISE = 1e-5
_MOSTLY = 0.5


def known_values(schema: Schema, twins: Twins, rows: Rows | None, known: dict[str, list[Any]]) -> list[Notice]:
    """Compares the data and the twins with what the model's encoders saw in training."""
    compared = {attribute.position: attribute.values for attribute in twins.attributes if not attribute.window}
    compared |= {link.column: link.targets for attribute in twins.attributes for link in attribute.links}
    notices = []
    for at, column in enumerate(schema.columns):
        if column.name not in known or column.kind == "carried":
            continue
        trained = f"It knows {listing(known[column.name])}. " if known[column.name] else ""
        if unseen := _unseen(column, compared.get(at, np.empty(0)), known[column.name])[0]:
            raise DataError(
                f"The model never saw {listing(unseen)} in column {column.name!r}, so changing it would test nothing. "
                f"{trained}Spell the data as in training, or list the values to compare under [twins.NAME]."
            )
        unseen, share = _unseen(column, np.empty(0) if rows is None else rows[:, at], known[column.name])
        if share > _MOSTLY:
            raise DataError(
                f"In {share:.0%} of the rows, column {column.name!r} holds values that the model never saw, such as "
                f"{listing(unseen, 3)}. {trained}Spell the data as in training."
            )
        if unseen:
            message = f"The model never saw {listing(unseen)} in {column.name!r} ({share:.2%} of the rows)."
            notices.append(Notice("unseen-values", message))
    return notices


def _unseen(column: Column, codes: Array, known: list[Any]) -> tuple[list[Any], float]:
    distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    values = column.decode(distinct)
    seen = {value for value in known if not pd.isna(value)}
    unseen = np.array([not pd.isna(value) and value not in seen for value in values.tolist()], dtype=bool)
    return values[unseen].tolist(), counts[unseen].sum() / max(len(codes), 1)


def unread_columns(schema: Schema, twins: Twins, expected: set[str | None]) -> list[Notice]:
    unread = [
        column.name for column in schema.columns if not column.read and column.name not in {*expected, *twins.names}
    ]
    return [Notice("extra-columns", f"The model does not use {listing(unread)}; left as they are.")] if unread else []


def real_rows(schema: Schema, twins: Twins, rows: Rows, specs: dict[str, TwinSpec]) -> list[Notice]:
    notices = []
    for attribute in twins.attributes:
        notices += _mismatched_links(schema, attribute, rows)
        group = indicator_siblings(schema, rows, attribute.position)
        if set(group) - {attribute.name, *specs[attribute.name].links, *specs[attribute.name].ignore}:
            notices.append(
                Notice(
                    "one-hot",
                    f"{attribute.name!r} is one of the indicators {listing(group)}. Changed alone, it makes people "
                    f"who are in no group or two. Protect a group name, with one_hot = {group} under [twins.NAME].",
                )
            )
    return notices


def _mismatched_links(schema: Schema, attribute: Attribute, rows: Rows) -> list[Notice]:
    """A map that is the wrong way round changes nothing, and a wrong edge changes the wrong people."""
    notices = []
    for link in attribute.links:
        column = schema.columns[link.column]
        held = rows[:, link.column]
        governed = np.isin(held, link.members if isinstance(link, ValueMap) else link.targets)
        expected = link.follow(rows[:, attribute.position], held)
        wrong = governed & (expected != held)
        if isinstance(link, ValueMap):
            wrong &= ~link.allows(rows[:, attribute.position], held)
        place = f"twins.{attribute.name}.links.{column.name}"
        if not governed.any():
            message = f"No real row holds a value that {place} names. Check the link against the data."
            notices.append(Notice("link-mismatch", message))
        elif wrong.sum() > STRAYS * governed.sum():
            row = rows[wrong.argmax()]
            notices.append(
                Notice(
                    "link-mismatch",
                    f"{wrong.sum():,} real rows contradict {place}, such as "
                    f"{attribute.column.value_of(row[attribute.position])!r} with "
                    f"{column.value_of(row[link.column])!r}. Check the link against the data.",
                )
            )
    return notices


def open_links(suggested: dict[str, dict[str, dict[Any, Any]]]) -> list[Notice]:
    return [
        Notice(
            "undeclared-link",
            f"Column {linked!r} restates {name!r}, but stays the same in each twin, so the rate for {name!r} may "
            "be too low. Declare the link (`evenhand init` writes it), "
            f'or put ignore = ["{linked}"] under [twins.{name}].',
        )
        for name, links in suggested.items()
        for linked in links
    ]


def same_answers(first: Answers, second: Answers) -> None:
    changed = first.decisions != second.decisions
    if first.scores is not None and second.scores is not None:
        changed = (changed & (first.scores == second.scores)) | ~np.isclose(
            first.scores, second.scores, 1e-4, _SCORE_NOISE
        )
    if changed.any():
        raise ModelError(
            f"The model answered differently on {changed.sum()} of {len(changed)} identical rows, so a flip would mean "
            "nothing. Switch off its randomness (dropout, sampling), and let no answer depend on the batch."
        )


def favourable_occurs(rule: DecisionRule, outcomes: list[Any]) -> None:
    """For a model that does not list its classes: the label must be one that it gave, or could give."""
    if rule.favourable is None or rule.favoured in rule.labels:
        return
    given = list(rule.labels.values())
    like_target = all(locate(label, outcomes) is not None for label in [*given, rule.favourable])
    if not like_target and (len(given) > 1 or outcomes):
        raise ConfigError(
            f"The favourable label {rule.favourable!r} is not one that the model gives: {listing(given)}."
        )


def class_order(rule: DecisionRule, scores: Array, targets: Array) -> None:
    """Unnamed outputs were given the target's values in sorted order. The real outcomes can refute that.

    `targets` holds each row's position among those values, or -1.
    """
    if not rule.assumed or rule.favoured is None:
        return
    if rule.kind == "values" and rule.favoured == 0:
        scores = -scores
    ranks = pd.Series(scores[targets >= 0]).rank(pct=True).to_numpy()
    has_it = targets[targets >= 0] == rule.favoured
    if has_it.any() and not has_it.all() and ranks[has_it].mean() < ranks[~has_it].mean():
        raise ConfigError(
            f"The model does not name its classes, and its scores run against {rule.favourable!r} when they are read "
            f"in the order {listing(rule.classes or [])}. Give the favourable class by its number, such as "
            f"--favourable {0 if rule.favoured else 1}."
        )
