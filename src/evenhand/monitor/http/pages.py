"""The operators' pages, from their templates."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from evenhand.monitor import wording
from evenhand.monitor.chart import rate_chart
from evenhand.monitor.formats import Status, clock, nearest_twin
from evenhand.monitor.review import views as review
from evenhand.report.formats import between, count, percent, printable

if TYPE_CHECKING:
    import jinja2

_RANGES = {"15m": "15 minutes", "1h": "Hour", "24h": "24 hours", "7d": "7 days", "": "All"}


def live_page(status: Status, last: str, definition: str | None) -> str:
    chart = rate_chart(status["series"], status["limit"])
    return render("page.html", status=status, chart=chart, ranges=_RANGES, last=last, definition=definition)


def render(name: str, **values: object) -> str:
    return _templates().get_template(name).render(**values)


def link(page: str, **parameters: object) -> str:
    """Relative, so that the pages work under any prefix of a reverse proxy."""
    given = {name: value for name, value in parameters.items() if value}
    return f"{page}?{urlencode(given, errors='backslashreplace')}" if given else page


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    loader = jinja2.PackageLoader("evenhand.monitor")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    helpers = (link, clock, nearest_twin, count, between, percent, printable)
    templates.globals |= {"wording": wording, "review": review, **{helper.__name__: helper for helper in helpers}}
    return templates
