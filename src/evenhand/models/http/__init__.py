"""Models behind a URL, and the protocols that they speak."""

from evenhand.models.http.model import HttpModel
from evenhand.models.http.protocols import protocol_for
from evenhand.models.http.wire import WireProtocol

__all__ = ["HttpModel", "WireProtocol", "protocol_for"]
