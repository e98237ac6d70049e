"""What the client of a held request may learn: the decisions, and neither who made them nor why."""

from __future__ import annotations

import json
import re

from evenhand.monitor.formats import Outcome
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.store import Store
from evenhand.monitor.log.transaction import Transaction

_TICKET = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PATIENCE_SECONDS = 2


def read_outcome(store: Store, ticket: str) -> Outcome | None:
    """None if no request has this ticket."""
    if not _TICKET.fullmatch(ticket):
        return None
    with store.transaction(patience=_PATIENCE_SECONDS) as log:
        return outcome_in(log, ticket)


def outcome_in(log: Transaction, ticket: str) -> Outcome | None:
    holds = log.run(f"SELECT place, event, review FROM {readable(log, 'holds')} WHERE ticket = ? ORDER BY 1", ticket)
    if not holds:
        return None
    outcome: Outcome = {
        "status": "held for review",
        "rows": [place for place, _, _ in holds],
        "events": [event for _, event, _ in holds],
        "waiting": sum(review is None for _, _, review in holds),
    }
    if outcome["waiting"]:
        return outcome
    stored = log.run("SELECT decisions FROM evenhand_requests WHERE ticket = ?", ticket)
    if not stored:  # it expired this very moment
        return None
    decisions = json.loads(stored[0][0])
    for place, _, review in holds:
        decisions[place] = json.loads(review)["decision"]
    return {**outcome, "status": "decided", "decisions": decisions}
