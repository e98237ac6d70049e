"""Finding one's way in parsed JSON, whose form is not known until it is checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, TypeGuard

from pydantic import JsonValue

JsonObject: TypeAlias = dict[str, JsonValue]

SCALAR_TYPES = {str, int, float, bool, type(None)}


def value_at(value: JsonValue, path: Sequence[str]) -> JsonValue:
    """Follows the keys through nested objects. None if one of them is absent."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_value_at(document: JsonValue, path: Sequence[str], value: JsonValue) -> JsonValue:
    """A copy that has the value at this path of keys. Objects are made along the path where there are none."""
    if not path:
        return value
    key, *rest = path
    members = document if isinstance(document, dict) else {}
    return {**members, key: with_value_at(members.get(key), rest, value)}


def is_list_of_objects(value: object) -> TypeGuard[list[JsonObject]]:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def is_list_of_lists(value: object) -> TypeGuard[list[list[JsonValue]]]:
    return isinstance(value, list) and all(isinstance(item, list) for item in value)


def is_object_of_lists(value: object) -> TypeGuard[dict[str, list[JsonValue]]]:
    return isinstance(value, dict) and all(isinstance(member, list) for member in value.values())
