"""The review queue's routes on the operators' port."""

from __future__ import annotations

from dataclasses import replace

from evenhand.errors import ConfigError, DataError, EvenhandError
from evenhand.monitor.formats import Hold
from evenhand.monitor.http.access import Access
from evenhand.monitor.http.bodies import parse
from evenhand.monitor.http.pages import link, render
from evenhand.monitor.http.responses import Parameters, Response, as_json, code_of
from evenhand.monitor.review.desk import Desk
from evenhand.monitor.review.queue import Query

_PAGE_ROWS = 20
_MOST_ROWS = 1000
_KEPT_AFTER_DECIDING = ("search", "status", "offset", "by")
_STALE_FORM = "Nothing was recorded, since this form is not from the monitor that is running now. Please decide again."


class Reviewing:
    def __init__(self, desk: Desk, access: Access) -> None:
        self._desk = desk
        self._access = access

    def page(self, given: Parameters, *, complaint: str | None = None, code: int = 200) -> Response:
        """`decided` among the parameters names an event whose review is to be confirmed."""
        query = Query(limit=_PAGE_ROWS)
        listing = None
        confirmed = None
        try:
            query = replace(_query(given), limit=_PAGE_ROWS)
            listing = self._desk.held(query)
            if listing.total and not listing.holds:  # the last of this page has just been decided
                query = replace(query, offset=(listing.total - 1) // _PAGE_ROWS * _PAGE_ROWS)
                listing = self._desk.held(query)
            confirmed = self._decided(given.get("decided"))
        except EvenhandError as error:
            code = code if complaint else code_of(error)
            complaint = complaint or str(error)
        shown = {"query": query, "listing": listing, "confirmed": confirmed, "complaint": complaint, "given": given}
        return Response(code, render("held.html", form_key=self._access.form_key, **shown), "text/html")

    def listing(self, given: Parameters) -> Response:
        try:
            return as_json(self._desk.held(_query(given))._asdict())
        except EvenhandError as error:
            return as_json({"error": str(error)}, code_of(error))

    def decide_by_form(self, form: Parameters) -> Response:
        if not self._access.is_own_form(form.get("key", "")):
            return self.page(form, complaint=_STALE_FORM, code=403)
        note = form.get("note", "").replace("\r\n", "\n")
        try:
            hold = self._desk.decide(form.get("event", ""), form.get("decision"), form.get("by", ""), note)
        except EvenhandError as error:
            return self.page(form, complaint=str(error), code=code_of(error))
        kept = {name: form.get(name) for name in _KEPT_AFTER_DECIDING}
        return Response(303, "", location=link("held", **kept, decided=hold["event"]["id"]))

    def decide_by_json(self, content: bytes) -> Response:
        try:
            given = _decision_in(content)
            return as_json(self._desk.decide(given["event"], given["decision"], given["by"], given.get("note", "")))
        except EvenhandError as error:
            return as_json({"error": str(error)}, code_of(error))

    def _decided(self, event: str | None) -> Hold | None:
        holds = self._desk.held(Query(event, "decided", limit=1)).holds if event else []
        return next((hold for hold in holds if hold["event"]["id"] == event), None)


def _query(given: Parameters) -> Query:
    try:
        limit = int(given.get("limit") or _PAGE_ROWS)
        offset = int(given.get("offset") or 0)
    except ValueError:
        raise ConfigError("The limit and the offset must be whole numbers.") from None
    return Query(given.get("search", ""), given.get("status") or "waiting", min(limit, _MOST_ROWS), offset)


def _decision_in(content: bytes) -> dict[str, str]:
    """The values' types are for `decide` to check."""
    try:
        given = parse(content)
    except DataError:
        given = None
    if not isinstance(given, dict) or not given.keys() >= {"event", "decision", "by"}:
        raise ConfigError('Send a JSON object with "event", "decision", "by" and, if you like, "note".')
    return given  # type: ignore[return-value]
