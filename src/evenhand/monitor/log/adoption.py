"""Gives the counts of a format 1 log to the monitor that goes on with it, if they measured the same thing."""

from __future__ import annotations

import json

from evenhand.monitor.definition import chosen_rule
from evenhand.monitor.formats import Description, Replica
from evenhand.monitor.log.schema import UNRECORDED
from evenhand.monitor.log.transaction import Transaction


def adopt(log: Transaction, description: Description) -> Replica | None:
    """Only the first monitor after the migration may. Returns the last of the earlier processes, if it did."""
    if log.run("SELECT 1 FROM evenhand_runs WHERE definition <> ? LIMIT 1", UNRECORDED):
        return None
    earlier: list[Replica] = [json.loads(body) for (body,) in log.run("SELECT body FROM evenhand_runs ORDER BY time")]
    if not earlier or not all(_measured_the_same(replica, description) for replica in earlier):
        return None
    log.lift_time_limit()
    # The runs come first: a replica that starts at the same moment waits for them, and then finds nothing left.
    sql = "UPDATE evenhand_{} SET definition = ? WHERE definition = ?"
    if not log.change(sql.format("runs"), description["definition"], UNRECORDED):
        return None
    for table in ("counts", "events"):
        log.run(sql.format(table), description["definition"], UNRECORDED)
    return earlier[-1]


def _measured_the_same(replica: Replica, description: Description) -> bool:
    """As far as format 1 tells: it names no links, and the first release did not record the decision."""
    if set(replica["protected"]) != set(description["protected"]):
        return False
    return "decision" not in replica or chosen_rule(replica["decision"]) == chosen_rule(description["decision"])
