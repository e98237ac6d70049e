"""Lets a tree model's own splits choose the values across which a protected number is compared.

A grid steps over a narrow band. Trees cannot tell apart two values between the same splits, so one value from each
interval misses nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from evenhand.cores.counted.ensemble import CountedEnsemble
from evenhand.cores.forest import Forest
from evenhand.cores.joined import Joined
from evenhand.domain.attribute import across_stretches
from evenhand.domain.stretches import Stretches
from evenhand.domain.twins import MAX_TWINS
from evenhand.models.base import Shape
from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.study.features import Transformers
from evenhand.study.features.stretches import ends_of, stretches_of
from evenhand.study.plan import Plan


class _Splits(NamedTuple):
    thresholds: dict[int, Array]  # by feature
    as_read: Callable[[Array], Array]


def on_model_splits(plan: Plan) -> Plan:
    """The same plan, unless it compares a number on a grid and its model is made of trees that can be read."""
    on_grids = [each for each in plan.twins.attributes if each.definition["compare"] == "grid" and each.column.read]
    if not on_grids or plan.model.remote:
        return plan
    try:
        with without_repeated_warnings():
            found = _stretches(plan, [attribute.position for attribute in on_grids])
    except Exception:  # a model that cannot be taken apart keeps the grid, and its result says that it is one
        return plan
    sizes = {attribute.name: len(attribute.values) for attribute in plan.twins.attributes}
    kept = {}
    notices = []
    for attribute in (each for each in on_grids if each.position in found):
        stretches = found[attribute.position]
        wider = sizes | {attribute.name: len(across_stretches(attribute, stretches).values)}
        if math.prod(wider.values()) <= MAX_TWINS:
            sizes = wider
            kept[attribute.name] = stretches
            continue
        message = (
            f"The model's splits cut {attribute.name!r} into {len(stretches.first):,} intervals, which would give a "
            f"row more than {MAX_TWINS:,} twins. It is compared on a grid, which can step over a narrow band."
        )
        notices.append(Notice("grid", message))
    return replace(plan.across(kept), warnings=plan.warnings + notices)


def _stretches(plan: Plan, positions: list[int]) -> dict[int, Stretches]:
    parts = plan.model.parts()
    splits = None if parts is None else _splits_of(parts.core)
    if parts is None or splits is None:
        return {}
    transformers = Transformers(plan.schema, plan.inputs, parts.transform)
    template = plan.rows[0]
    ends = ends_of(plan.model, transformers, template, positions)
    in_order = {position: own for position, own in ends.items() if own.bend.shape != Shape.ANY}
    return stretches_of(transformers, template, in_order, *splits)


def _splits_of(core: object) -> _Splits | None:
    """None unless the core has nothing but trees."""
    if isinstance(core, Forest | CountedEnsemble):
        return _Splits(core.thresholds(), core.as_library_reads)
    if not isinstance(core, Joined):
        return None
    thresholds: dict[int, Array] = {}
    first_feature = 0
    for member, width in zip(core.members, core.widths, strict=True):
        own = _splits_of(member)
        if own is None:
            return None
        thresholds |= {first_feature + feature: values for feature, values in own.thresholds.items()}
        first_feature += width
    assert own is not None
    return _Splits(thresholds, own.as_read)  # the members are the folds of one model, so they all read alike
