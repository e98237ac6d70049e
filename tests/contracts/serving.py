"""An audit of a URL whose address is always the same, as a stored query cache requires."""

import os
from unittest import mock

import evenhand
from tests.contracts import scenarios
from tests.http_server import Server

A_CENTURY = 24 * 365 * 100


def audit_behind_a_url(cache):
    """Returns the result, and how many rows reached the model. A server on loopback acts as the proxy to it."""
    server = Server(scenarios.decide)
    try:
        with mock.patch.dict(os.environ, LOANS_PROXY=f"http://127.0.0.1:{server.port}"):
            result = evenhand.audit(
                "http://loans.invalid/invocations",
                scenarios.loans(200),
                **scenarios.LOANS,
                twins=scenarios.LINKS,
                samples=0,
                budget=0,
                cache=cache,
                http={"proxy_env": "LOANS_PROXY", "cache_hours": A_CENTURY},
            )
    finally:
        server.stop()
    return result, server.rows
