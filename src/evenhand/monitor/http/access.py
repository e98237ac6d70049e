"""Who may read the operators' pages, and who may decide."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import secrets
from contextlib import suppress
from email.message import Message
from urllib.parse import urlsplit

from evenhand.errors import ConfigError
from evenhand.monitor.log.alerts import secret


def page_token(host: str, token_env: str | None) -> str | None:
    """The token that the page asks for. Only on loopback may there be none."""
    if token_env is None and not _is_loopback(host):
        raise ConfigError(
            f"The page shows people's rows, so on {host} it needs a token. Put one in an environment variable, and "
            "name that with token_env under [monitor]."
        )
    return None if token_env is None else secret(token_env, "token_env")


class Access:
    """`form_key` goes into each form. Another site can make a browser send a form, but cannot read the key."""

    def __init__(self, token: str | None) -> None:
        self.token = token
        # From the token where there is one, so that any replica takes a form that another one served.
        seed = secrets.token_bytes() if self.token is None else self.token.encode()
        self.form_key = hmac.new(seed, b"evenhand review form", "sha256").hexdigest()

    def admits(self, headers: Message) -> bool:
        with suppress(ValueError):
            if self.token is None:
                # Any web site can point its own name at loopback, and have the operator's browser read this page.
                return _is_loopback(urlsplit(f"//{headers.get('Host', '')}").hostname or "")
            scheme, _, given = headers.get("Authorization", "").partition(" ")
            offered = base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else given.encode()
            return hmac.compare_digest(offered, self.token.encode())
        return False

    def is_own_form(self, key: str) -> bool:
        return hmac.compare_digest(key.encode(errors="replace"), self.form_key.encode())


def is_from_another_site(headers: Message) -> bool:
    """By what browsers say of each request. They add the password themselves, so that proves nothing."""
    if site := headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
