"""Models behind a URL, and the wire formats that they speak."""

from evenhand.models.http.model import HttpModel
from evenhand.models.http.protocols import protocol_for
from evenhand.models.http.wire import Protocol

__all__ = ["HttpModel", "Protocol", "protocol_for"]
