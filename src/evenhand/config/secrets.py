"""Which values under `http.extra` may be secrets. They are sent to the server, and written nowhere."""

from __future__ import annotations

import re
from collections.abc import Mapping

NOT_RECORDED = "(not recorded)"

_CREDENTIAL = re.compile(r"auth|key|token|secret|pass|pwd|cookie|credential|session|licen[cs]e|^(sig|signature|pin)$")
# A key may have any name, so text is kept only if it is too plain for one: serving_default, or v2.
_PLAIN_WORD = re.compile(r"[a-z_]{0,20}|v?[0-9]{1,2}")


def without_secrets(value: object, name: str = "") -> object:
    """A copy, at any depth, in which `NOT_RECORDED` stands for whatever may be a secret."""
    if _CREDENTIAL.search(name.lower()):
        return NOT_RECORDED
    if isinstance(value, Mapping):
        return {key: without_secrets(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    is_plain = _PLAIN_WORD.fullmatch(str(value)) and not _CREDENTIAL.search(str(value))
    return value if is_plain else NOT_RECORDED


def may_hold_secrets(extra: Mapping[str, object]) -> bool:
    return lacks_values(without_secrets(extra))


def lacks_values(value: object) -> bool:
    """Whether it comes from a result that left something out."""
    return NOT_RECORDED in str(value)


def names_a_credential(value: object) -> bool:
    """Whether any key, at any depth, is named like one."""
    if isinstance(value, Mapping):
        return any(_CREDENTIAL.search(str(key).lower()) or names_a_credential(item) for key, item in value.items())
    return isinstance(value, list | tuple) and any(map(names_a_credential, value))
