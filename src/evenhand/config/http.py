"""The `[http]` table: how to speak to a model behind a URL."""

from __future__ import annotations

from evenhand.config.fields import Positive, Section


class HttpSpec(Section):
    batch_size: Positive = 1000
