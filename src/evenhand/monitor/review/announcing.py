"""Reviews wait in the log until some monitor has announced them, since the reviewer may be in another process."""

from __future__ import annotations

import time
from collections.abc import Callable

from evenhand.monitor.formats import Hold, ReviewAlert
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.store import Store
from evenhand.monitor.review.queue import find_hold

_CLAIM_SECONDS = 60  # after which a review that was claimed and not delivered is due again
_GIVE_UP_SECONDS = 86_400
_PATIENCE_SECONDS = 1


def announce_reviews(store: Store, deliver: Callable[[ReviewAlert], bool]) -> None:
    """Each review is claimed by one replica. It is announced again only if `deliver` fails, or the replica dies."""
    while (event := next_due(store)) is not None:
        with store.transaction(writing=True) as log:
            sql = "UPDATE evenhand_holds SET announce = ? WHERE event = ? AND announce <= ?"
            is_ours = log.change(sql, time.time() + _CLAIM_SECONDS, event, time.time())
            hold = find_hold(log, event) if is_ours else None
        if hold is None:
            continue
        if not deliver(_alert_for(hold)):
            return
        with store.transaction(writing=True) as log:
            log.run("UPDATE evenhand_holds SET announce = NULL WHERE event = ?", event)


def next_due(store: Store) -> str | None:
    now = time.time()
    with store.transaction(patience=_PATIENCE_SECONDS) as log:
        sql = (
            f"SELECT event FROM {readable(log, 'holds')} WHERE announce <= ? AND reviewed > ? ORDER BY announce LIMIT 1"
        )
        due = log.run(sql, now, now - _GIVE_UP_SECONDS)
    return due[0][0] if due else None


def _alert_for(hold: Hold) -> ReviewAlert:
    event = hold["event"]
    review = hold["review"]
    assert review is not None
    return {
        "kind": "decided",
        "id": event["id"],
        "text": f"A held decision has been reviewed (event {event['id']}).",
        "person": hold["person"],
        "model_decision": event["decision"],
        **review,
    }
