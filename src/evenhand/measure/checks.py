"""What the answers on the real rows say about the test itself."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.domain.twins import Twins
from evenhand.measure.flips import RowResults
from evenhand.notices import Notice
from evenhand.study.decisions import DecisionRule


def measured(twins: Twins, outcomes: RowResults, rule: DecisionRule, outside: int) -> list[Notice]:
    """What the answers on the real rows say about the test itself."""
    notices = []
    if len(outcomes.decisions) and (outcomes.decisions == outcomes.decisions[0]).all():
        label = rule.labels[int(outcomes.decisions[0])]
        message = (
            f"The model decides {label!r} for every real row, so few flips prove nothing. Check the data and the "
            "threshold."
        )
        notices.append(Notice("constant-decision", message))
    for at, attribute in enumerate(twins.attributes):
        spread = outcomes.highest[:, at] - outcomes.lowest[:, at]
        if not outcomes.flipped[:, at].any() and not (spread > 1e-7).any():
            notices.append(no_effect(attribute.name, scores=not np.isnan(spread).all()))
        column = attribute.column
        own = outcomes.protected[:, at]
        absent = np.isnan(own) | np.isin(own, np.flatnonzero(pd.isna(column.values)))
        if absent.any():
            policy = (
                "They have no window and are not tested." if attribute.window else "Each is compared with every value."
            )
            notices.append(Notice("missing-protected", f"{absent.sum():,} rows have no {attribute.name!r}. {policy}"))
    if outside:
        message = f"{outside:,} real rows lie outside the declared domain. They are tested as they are."
        notices.append(Notice("outside-domain", message))
    return notices


def no_effect(name: str, *, scores: bool) -> Notice:
    return Notice(
        "no-effect",
        f"Changing {name!r} has no effect on any {'score' if scores else 'decision'}. Either the model ignores "
        "it, or it does not recognise these values. That is not fairness: links and proxies can carry the same "
        "information.",
    )
