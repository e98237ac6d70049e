"""The `[monitor]` table."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from evenhand.config.fields import AboveZero, Count, Names, Number, Positive, Section, Share

_Port = Annotated[Count, Field(le=65535)]
_Place = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, Path) else given)]


class MonitorSpec(Section):
    """docs/monitor.md describes each key."""

    mode: Literal["observe", "flag", "hold"] = "observe"
    sample: Share = 1.0
    queue: Positive = 10_000
    twins_per_second: AboveZero | None = None

    log: _Place | None = None
    retention_days: AboveZero = 30
    store_values: bool = True

    max_rate: Annotated[Share, Field(lt=1)] | None = None
    baseline: Path | None = None
    max_increase: Share = 0.0
    min_impact_ratio: Share | None = None
    false_alarm: Annotated[Number, Field(gt=0, lt=1)] = 0.05
    alerts_per_minute: Count = 6
    on_alert: Callable[[Any], object] | None = None
    webhook: str | None = None
    webhook_env: str | None = None

    routes: Names = []
    max_body: Positive = 10 << 20
    host: str = "127.0.0.1"
    port: _Port = 8080
    page_host: str = "127.0.0.1"
    page_port: _Port = 8081
    token_env: str | None = None

    @field_validator("sample")
    @classmethod
    def _holds_all(cls, share: float, info: ValidationInfo) -> float:
        if share < 1 and info.data.get("mode") == "hold":
            raise ValueError("hold mode checks every decision, so drop sample or choose another mode")
        return share
