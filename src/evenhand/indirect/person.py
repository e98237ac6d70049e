"""One person's indirect twins. They are the same that an audit with the same seed gives that person."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evenhand.indirect.choice import Choice
from evenhand.indirect.judging import Judge
from evenhand.indirect.twins import make_twins, rows_to_use
from evenhand.measure.person import Found, answer_of, changed_cells
from evenhand.study.study import Study
from evenhand.summary.explanations import PersonsIndirectTwins, PersonsTwin


def persons_indirect_twins(study: Study, choice: Choice, person: Found) -> PersonsIndirectTwins:
    plan = study.plan
    subject, own_row = study.for_frame(person.frame)
    used = rows_to_use(plan)
    rows = plan.rows[used]
    at = np.flatnonzero(plan.dataset.positions[used] == person.position)
    if not len(at):  # the data is large, and its sample lacks this person
        at = np.array([len(rows)])
        rows = np.vstack([rows, own_row])
    made = make_twins(plan, choice, rows, only=int(at[0]))

    # Carried cells are coded by their row's number, so the model must get the row as `for_frame` has encoded it.
    moves = made.moves._replace(owners=np.zeros_like(made.moves.owners))
    alone = replace(made, rows=own_row, moves=moves)
    outcomes = Judge(subject, alone).outcomes(moves)
    attribute_first = np.argsort(np.arange(len(plan.schema)) != choice.attribute.position, kind="stable")
    twins: list[PersonsTwin] = [
        {
            "changed": changed_cells(subject.schema, own_row[0], twin, attribute_first),
            **answer_of(study.rule, outcomes.twin, number),
            "differs": bool(outcomes.flips[number]),
        }
        for number, twin in enumerate(alone.rows_of(moves))
    ]
    shifts = [variable.name for variable in choice.shifted]
    explained: PersonsIndirectTwins = {"protected": choice.attribute.name, "shifts": shifts, "twins": twins}
    if not twins:
        is_compared = made.groups.of_row[at[0]] >= 0 and len(made.groups.names) > 1
        has_value = made.groups.has_value[at[0]]
        explained["left_out"] = "no_counterpart" if is_compared else "small_group" if has_value else "no_group"
    return explained
