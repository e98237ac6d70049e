"""The `[http]` table: how to speak to a model behind a URL."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from evenhand.config.fields import AboveZero, Count, NotNegative, Positive, Section

Layout = Literal["records", "rows", "columns", "split", "frame"]


class HttpSpec(Section):
    """docs/remote.md describes each key."""

    model_config = ConfigDict(protected_namespaces=())  # pydantic before 2.10 warns about `model_version`

    protocol: Literal["mlflow", "v2", "kserve", "tf-serving", "json"] | None = None
    layout: Layout | None = None
    request_key: str | None = Field(default=None, min_length=1)
    reply_key: str | None = None
    output: str | None = None
    classes: list[Any] | None = Field(default=None, min_length=2)
    missing: Literal["null", "nan"] | None = None
    extra: dict[str, Any] = {}

    batch_size: Positive = 1000
    concurrency: Annotated[Positive, Field(le=256)] = 4
    rate_limit: AboveZero | None = None
    timeout: AboveZero = 60
    connect_timeout: AboveZero = 10
    retries: Count = 5
    backoff: NotNegative = 0.5
    max_wait: NotNegative = 120

    token_env: str | None = None
    token_file: Path | None = None
    auth: Any = None  # an httpx.Auth, which is slow to import
    header_env: dict[str, str] = {}
    headers: dict[str, str] = {}
    proxy_env: str | None = None
    ca_file: Path | None = None

    cache_hours: AboveZero = 24
    model_version: str | None = None

    @field_validator("auth")
    @classmethod
    def _can_authenticate(cls, given: Any) -> Any:
        if given is not None and not hasattr(given, "sync_auth_flow"):
            raise ValueError("give an httpx.Auth in Python, or else use token_env or token_file")
        return given
