"""The `[monitor]` table."""

from __future__ import annotations

from evenhand.config.fields import Section


class MonitorSpec(Section):
    log: str | None = None
