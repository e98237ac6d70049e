"""The columns on which an attribute's effect depends.

The *effect* is a twin's score less its row's. Both are given another person's value in one column, and asked again. A
column's share is the mean square of what that does to the effect, as in Jansen's estimate of a total Sobol index.
"""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.drivers.pairs import CountedSubject, FlippingPairs
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.verdicts import differs
from evenhand.summary.drivers import EffectScale, Interactions
from evenhand.summary.rates import Driver

_MOST_ROWS = 8000
_ROWS_ALWAYS_ALLOWED = 1000
_MOST_TRIALS = 300  # of each column
_FEWEST_TRIALS = 20  # a table that is too wide for so many gets no figure
_SURE = 1e-4  # a probability this close to 0 or 1 has too few digits for its log-odds
_LEAST_MEASURED = 0.8  # the share of trials in which a scale must give an effect
_NEGLIGIBLE = 1e-3  # all columns' mean squares together, against the effect's own


def planned_rows(plan: Plan, twins: Twins) -> int:
    column_count = len(_other_columns(plan, twins))
    return 2 * (1 + column_count) * _trial_count(plan, column_count)


def interactions(plan: Plan, subject: CountedSubject, twins: Twins, flips: FlippingPairs) -> Interactions | None:
    """None without enough flips. A model that only adds up its columns has none on the scale on which it adds."""
    columns = _other_columns(plan, twins)
    trial_count = _trial_count(plan, len(columns))
    if not len(flips.rows) or not trial_count:
        return None
    rng = stream(plan.setup.seed, "interactions")
    tried = np.resize(rng.permutation(len(flips.rows)), trial_count)
    weights = flips.weights[tried]
    if not weights.any():
        return None
    lenders = plan.rows[rng.integers(len(plan.rows), size=trial_count)]
    rows = _with_lent_values(flips.rows[tried], lenders, columns)
    twin_rows = _with_lent_values(flips.twins[tried], lenders, columns)
    _undo_what_breaks_a_rule(plan, rows, twin_rows)
    answers = [subject.ask(each.reshape(-1, len(plan.schema))) for each in (rows, twin_rows)]

    squares_by_scale = {}
    for scale, effects in _effects(subject.subject.rule, *answers).items():
        if np.isfinite(effects).mean() >= _LEAST_MEASURED:
            squares_by_scale[scale] = _relative_squares(effects.reshape(-1, trial_count), weights)
    scale = min(squares_by_scale, key=lambda scale: squares_by_scale[scale].sum())
    return {"scale": scale, "drivers": _as_drivers(list(columns), squares_by_scale[scale])}


def _other_columns(plan: Plan, twins: Twins) -> dict[str, Array]:
    """The positions of what can be lent, by name. A group of indicators is lent whole."""
    schema = plan.schema
    is_open = schema.is_usable & (schema.span > 0)
    is_open[twins.columns] = False
    groups = {group.name: group.columns for group in plan.groups if is_open[group.columns].all()}
    for attribute in plan.twins.attributes:
        if plan.specs[attribute.name].one_hot is not None and attribute.name not in twins.names:
            groups[attribute.name] = np.array(attribute.positions)
    for positions in groups.values():
        is_open[positions] = False
    return {schema.names[position]: np.array([position]) for position in np.flatnonzero(is_open)} | groups


def _trial_count(plan: Plan, column_count: int) -> int:
    # A small audit of a model that is paid by the query should not spend far more on this than on its real rows.
    most_rows = min(_MOST_ROWS, max(_ROWS_ALWAYS_ALLOWED, len(plan.rows) * plan.twins.size))
    affordable = most_rows // (2 * (1 + column_count))
    if not column_count or affordable < _FEWEST_TRIALS:
        return 0
    return min(affordable, _MOST_TRIALS, max(_FEWEST_TRIALS, len(plan.rows)))


def _with_lent_values(rows: Rows, lenders: Rows, columns: dict[str, Array]) -> Array:
    """Shape (1 + columns, trials, the schema's columns): the rows as they are, and then with each column lent."""
    versions = np.tile(rows, (1 + len(columns), 1, 1))
    for version, positions in zip(versions[1:], columns.values(), strict=True):
        version[:, positions] = lenders[:, positions]
    return versions


def _undo_what_breaks_a_rule(plan: Plan, rows: Array, twin_rows: Array) -> None:
    """In place, so that no row is made that the user's constraints forbid."""
    if plan.constraints is None:
        return
    for row_version, twin_version in zip(rows[1:], twin_rows[1:], strict=True):
        breaks = ~(plan.constraints(row_version) & plan.constraints(twin_version))
        row_version[breaks] = rows[0, breaks]
        twin_version[breaks] = twin_rows[0, breaks]


def _effects(rule: DecisionRule, own: Answers, of_twins: Answers) -> dict[EffectScale, Array]:
    """On each scale that suits the answers, with NaN where it gives no effect."""
    # With several classes and no favourable one, a row's score and its twin's may belong to different classes.
    if own.scores is None or of_twins.scores is None or not rule.scored or np.isnan(own.scores - of_twins.scores).any():
        return {"decision": differs(rule, own, of_twins).astype(float)}
    before = own.scores.astype(float)
    after = of_twins.scores.astype(float)
    if rule.kind == "values":
        return {"output": after - before, "log of the output": _log(after) - _log(before)}
    return {"probability": after - before, "log-odds": _log_odds(after) - _log_odds(before)}


def _log(values: Array) -> Array:
    return np.asarray(np.log(np.where(values > 0, values, np.nan)))


def _log_odds(chances: Array) -> Array:
    chances = np.where((chances > _SURE) & (chances < 1 - _SURE), chances, np.nan)
    return np.asarray(np.log(chances / (1 - chances)))


def _relative_squares(effects: Array, weights: Array) -> Array:
    """From effects of shape (1 + columns, trials) to each column's mean square, as a share of the effect's own."""
    own, *_ = effects
    changes = np.nansum(weights * np.square(effects[1:] - own), axis=1)
    size = np.nansum(weights * np.square(own))
    return np.asarray(changes / size) if size else np.full(len(changes), np.inf)


def _as_drivers(names: list[str], squares: Array) -> list[Driver]:
    total = squares.sum()
    if not _NEGLIGIBLE < total < np.inf:
        return []
    largest_first = np.argsort(-squares, kind="stable")
    return [{"column": names[at], "share": float(squares[at] / total)} for at in largest_first if squares[at] > 0]
