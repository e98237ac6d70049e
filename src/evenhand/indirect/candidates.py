"""The columns that `init` suggests for `shifts`."""

from __future__ import annotations

from evenhand.domain.indicators import find_groups
from evenhand.indirect.choice import roles_of
from evenhand.measure.figures.proxies import proxies
from evenhand.study.plan import Plan


def candidates(plan: Plan) -> dict[str, dict[str, float]]:
    """For each attribute, the model's columns that predict it, each with its AUC. The strongest comes first.

    A group of indicators goes by its name, and by its strongest member.
    """
    if not plan.has_data:
        return {}
    schema = plan.schema
    group_of = {
        schema.names[member]: group.name for group in find_groups(schema, plan.rows) for member in group.columns
    }
    links = [*plan.suggested.values(), *plan.retyping.values()]
    ruled_out = {*roles_of(plan), *(linked for of_attribute in links for linked in of_attribute)}
    found: dict[str, dict[str, float]] = {}
    for proxy in proxies(schema, plan.twins, plan.rows):
        columns = found.setdefault(proxy["protected"], {})
        for column in proxy["columns"]:
            name = group_of.get(column["column"], column["column"])
            if ruled_out.isdisjoint({name, column["column"]}):
                columns.setdefault(name, column["auc"])
    return found
