"""Shows that a repaired model cannot tell a row from its twins, whatever the model inside it does."""

from __future__ import annotations

from evenhand.domain.links import ValueMap
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.repairs.stored import Neutralised
from evenhand.study.plan import Plan


def overwrites_twins(plan: Plan) -> bool:
    """Whether the model is a repair that sets, in every variant, every cell that a twin can change.

    What a follower sets is worked out from the row, and may keep a trace of rounding. So that does not count.
    """
    repaired = plan.model.estimator if isinstance(plan.model, EstimatorModel) else None
    if not isinstance(repaired, Neutralised) or repaired.followers:
        return False
    maps = {link.column: link for each in plan.twins.attributes for link in each.links if isinstance(link, ValueMap)}
    for position in plan.twins.columns.tolist():
        column = plan.schema.columns[position]
        if not column.read:
            continue
        if not all(column.label in variant for variant in repaired.variants):
            return False
        if column.label in repaired.members:  # only these values are overwritten
            changing = [column.cell_of(code) for code in maps[position].members] if position in maps else None
            if changing is None or not set(changing) <= set(repaired.members[column.label]):
                return False
    return True
