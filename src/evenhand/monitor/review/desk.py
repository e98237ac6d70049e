"""The review queue as one running monitor sees it."""

from __future__ import annotations

from concurrent.futures import Future

from evenhand.monitor.formats import Hold, Terms
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.review.deciding import decide, with_known_terms
from evenhand.monitor.review.holding import HeldRequest, Holder, Receipt
from evenhand.monitor.review.origin import Origin, digest_of
from evenhand.monitor.review.queue import Listing, Query, list_holds
from evenhand.monitor.verdict import RequestResult, Verdict
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.stored_rule import record_of
from evenhand.study.study import Study
from evenhand.summary.basics import Value
from evenhand.values import plain, spelling


class Desk:
    def __init__(self, study: Study, ledger: Ledger, *, store_values: bool) -> None:
        self._rule = study.rule
        self._target_values = study.plan.target_values
        self._ledger = ledger
        self._store_values = store_values
        self._holder = Holder(ledger)
        self.id_column = study.plan.setup.id

    @property
    def terms(self) -> Terms:
        """Made anew each time, since a model that does not list its classes may give a new label at any time."""
        choices = None if isinstance(self._rule, ToleranceRule) else self._labels()
        return {"decision": record_of(self._rule), "choices": choices, "id_column": self.id_column}

    def hold(self, result: RequestResult, origin: Origin) -> Future[Receipt | None]:
        """Puts a request's flips in the queue, unless they are there already. None if the log did not take them."""
        places = result.flipped_rows
        terms = self.terms
        decisions = [label for verdict in result.verdicts for label in self._releasable(verdict)]
        # If a new model decides otherwise, the same request needs a new review. An amount may differ in its last bit.
        judged = [label is None for label in decisions] if terms["choices"] is None else decisions
        people = origin.people if self._store_values else None
        request = HeldRequest(
            fingerprint=digest_of(origin.digest, places, judged),
            terms=terms,
            decisions=decisions,
            events=result.flips,
            places=places,
            people=[None if people is None else people[place] for place in places],
        )
        return self._holder.hold(request)

    def held(self, query: Query) -> Listing:
        holds, total = list_holds(self._ledger.store, query)
        terms = self.terms
        return Listing([with_known_terms(hold, terms) for hold in holds], total)

    def decide(self, event: str, decision: object, by: str, note: str) -> Hold:
        hold = decide(self._ledger.store, event, decision, by, note, self.terms)
        self._ledger.alerts.announce_reviews()
        return hold

    def close(self) -> None:
        self._holder.close()

    def _labels(self) -> list[Value]:
        """A model that lists no classes may not have given each yet. The target's values then show the rest."""
        rule = self._rule
        given = [plain(label) for label in list(rule.labels.values())]
        spellings = {spelling(label) for label in given}
        if rule.kind != "labels" or rule.classes or not spellings <= set(map(spelling, self._target_values)):
            return given
        return given + [value for value in self._target_values if spelling(value) not in spellings]

    def _releasable(self, verdict: Verdict) -> list[Value]:
        """Hold mode never gives out a decision that was not checked, and an amount is a personal value."""
        if verdict.labels is None or (verdict.labels_are_outputs and not self._store_values):
            return [None] * verdict.count
        own = zip(verdict.labels[: verdict.count], verdict.checked, strict=True)
        return [plain(label) if is_checked else None for label, is_checked in own]
