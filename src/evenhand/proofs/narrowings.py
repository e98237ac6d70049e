"""Where the data has made the domain smaller than the columns' bounds suggest. A proof must say so."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.domain.attribute import HOLES_OF_CODES
from evenhand.errors import listing
from evenhand.notices import Notice
from evenhand.study.plan import Plan


def narrowings(plan: Plan) -> Iterator[Notice]:
    groups = [group for group in plan.groups if plan.schema.is_read[group.columns].sum() > 1]
    if groups:
        yield Notice(
            "narrowed-domain",
            f"Among the 0/1 columns that begin with {listing(group.name for group in groups)}, no real row has two of "
            "one group set, so the proof covers no such row. To cover them, declare those columns under [columns].",
        )
    for attribute in plan.twins.attributes:
        if attribute.definition["compare"] == "every" and attribute.column.holes >= HOLES_OF_CODES:
            yield Notice(
                "narrowed-domain",
                f"The data skips many values of {attribute.name!r}, so the proof covers only those that it holds. To "
                'cover the others, declare the column with type = "integer" under [columns].',
            )
