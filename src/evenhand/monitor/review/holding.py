"""Stores held requests. A client hears that its request is held only after that."""

from __future__ import annotations

import json
import logging
import secrets
import threading
from concurrent.futures import Future
from typing import NamedTuple

from evenhand.errors import EvenhandError
from evenhand.monitor.background import BackgroundTask
from evenhand.monitor.formats import FlipEvent, Outcome, Terms, searchable
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.log.transaction import Transaction
from evenhand.monitor.log.writing import add_events
from evenhand.monitor.review.outcomes import outcome_in
from evenhand.report.formats import printable
from evenhand.summary.basics import Value
from evenhand.values import spelling

_TICKET_BYTES = 24
_PATIENCE_SECONDS = 3
# A server's worker that waits for a locked log serves nobody else, so once that has failed the waits are short.
_PATIENCE_AFTER_FAILURE = 0.25

logger = logging.getLogger("evenhand.monitor")


class HeldRequest(NamedTuple):
    fingerprint: str  # the same for a retry
    terms: Terms
    decisions: list[Value]  # the model's, for every row; None for one that may not be released
    events: list[FlipEvent]
    places: list[int]  # each event's row
    people: list[Value]  # each event's id, or None


class Receipt(NamedTuple):
    ticket: str  # the secret by which the client asks for the outcome
    outcome: Outcome
    is_new: bool


class Holder:
    """Requests that arrive together share one transaction, on a thread of its own, so that no other waits with them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()
        self._waiting: list[tuple[HeldRequest, Future[Receipt | None]]] = []
        self._has_failed = False
        self._writer = BackgroundTask(self._store_waiting, delay=0)

    def hold(self, request: HeldRequest) -> Future[Receipt | None]:
        """The result is None if the request could not be stored."""
        receipt: Future[Receipt | None] = Future()
        receipt.set_running_or_notify_cancel()  # a client that leaves must not cancel it
        with self._lock:
            self._waiting.append((request, receipt))
        self._writer.schedule()
        return receipt

    def close(self) -> None:
        self._writer.close()

    def _store_waiting(self) -> bool:
        with self._lock:
            # Sorted, so that two replicas lock the same rows in the same order.
            waiting = sorted(self._waiting, key=lambda pair: pair[0].fingerprint)
            self._waiting = []
        receipts = self._store([request for request, _ in waiting]) if waiting else []
        for (request, future), receipt in zip(waiting, receipts, strict=True):
            try:
                self._account_for(request, receipt)
            finally:
                future.set_result(receipt)
        return True

    def _store(self, requests: list[HeldRequest]) -> list[Receipt] | list[None]:
        ledger = self._ledger
        patience = _PATIENCE_AFTER_FAILURE if self._has_failed else _PATIENCE_SECONDS
        self._has_failed = True
        try:
            with ledger.store.transaction(writing=True, patience=patience) as log:
                receipts = [_store_once(log, request, ledger.definition) for request in requests]
        except EvenhandError as error:
            ledger.note_failure(error)
        except Exception:
            logger.exception("A held request could not be stored.")
        else:
            self._has_failed = False
            return receipts
        return [None] * len(requests)

    def _account_for(self, request: HeldRequest, receipt: Receipt | None) -> None:
        if receipt is None:  # the flips are still worth a record, though nobody is to review them
            self._ledger.count("holds_refused", len(request.events))
            self._ledger.log([{**event, "kind": "flip"} for event in request.events])
        elif receipt.is_new:
            self._ledger.count("held", len(request.events))
            for event in request.events:
                self._ledger.alerts.send(event)


def _store_once(log: Transaction, request: HeldRequest, definition: str) -> Receipt:
    ticket = secrets.token_urlsafe(_TICKET_BYTES)
    sql = "INSERT INTO evenhand_requests VALUES (?, ?, ?, ?) ON CONFLICT (fingerprint) DO NOTHING"
    if not log.change(sql, ticket, request.fingerprint, json.dumps(request.terms), json.dumps(request.decisions)):
        [(ticket,)] = log.run("SELECT ticket FROM evenhand_requests WHERE fingerprint = ?", request.fingerprint)
        earlier = outcome_in(log, ticket)
        assert earlier is not None
        return Receipt(ticket, earlier, is_new=False)
    add_events(log, request.events, definition)
    held_at = request.events[0]["time"]  # one for all, so that the queue keeps the rows in order
    log.run_for_each(
        "INSERT INTO evenhand_holds (event, time, ticket, place, person, words) VALUES (?, ?, ?, ?, ?, ?)",
        [
            (event["id"], held_at, ticket, place, json.dumps(person), _words(event, person, request.terms))
            for event, place, person in zip(request.events, request.places, request.people, strict=True)
        ],
    )
    events = [event["id"] for event in request.events]
    outcome: Outcome = {"status": "held for review", "rows": request.places, "events": events, "waiting": len(events)}
    return Receipt(ticket, outcome, is_new=True)


def _words(event: FlipEvent, person: Value, terms: Terms) -> str:
    named = {} if person is None else {str(terms["id_column"]): printable(spelling(person))}
    return searchable(named | event.get("row", {}))
