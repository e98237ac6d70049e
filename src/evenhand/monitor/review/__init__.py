"""Held decisions: their way into the log, their review, and what the client is told."""
