"""The formats that carry a plain table under one key, and the choice of format for a URL."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote, urlsplit

import pandas as pd

from evenhand.config.http import HttpSpec
from evenhand.errors import ConfigError, DataError, listing
from evenhand.models.http.layouts import is_numeric, lay_out, read_table
from evenhand.models.http.open_inference import OpenInference
from evenhand.models.http.wire import Protocol
from evenhand.numerics.arrays import Array


class Mlflow(Protocol):
    name = "MLflow"
    layouts = ("split", "records", "rows", "columns")
    infers_types = True

    def encode(self, frame: pd.DataFrame) -> dict[str, Any]:
        layout = self.spec.layout or "split"
        key = f"dataframe_{layout}" if layout in ("split", "records") else "inputs"
        return {**self.spec.extra, key: lay_out(frame, layout, nan=self.spec.missing == "nan")}

    def decode(self, body: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        return read_table(_one_of(body, "dataframe_split", "dataframe_records", "instances", "inputs"), columns)

    def answers(self, reply: dict[str, Any], count: int) -> Array:
        return self._listed(reply.get("predictions") if isinstance(reply, dict) else reply, count)


class KServe(Protocol):
    name = "KServe v1 / TF Serving"
    layouts = ("rows", "records", "columns")

    def encode(self, frame: pd.DataFrame) -> dict[str, Any]:
        # A list of lists becomes one tensor on the server, which cannot hold both numbers and text.
        layout = self.spec.layout or ("rows" if all(is_numeric(one) for _, one in frame.items()) else "records")
        key = "inputs" if layout == "columns" else "instances"
        return {**self.spec.extra, key: lay_out(frame, layout, nan=self.spec.missing != "null")}

    def decode(self, body: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        return read_table(_one_of(body, "instances", "inputs"), columns)

    def answers(self, reply: dict[str, Any], count: int) -> Array:
        return self._listed(reply.get("predictions", reply.get("outputs")) if isinstance(reply, dict) else None, count)


class Generic(Protocol):
    name = "JSON"
    layouts = ("records", "rows", "columns", "split")

    def encode(self, frame: pd.DataFrame) -> dict[str, Any]:
        table = lay_out(frame, self.spec.layout or "records", nan=self.spec.missing == "nan")
        return _placed(self.spec.extra, (self.spec.request_key or "instances").split("."), table)

    def decode(self, body: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        key = self.spec.request_key or "instances"
        if (table := _at(body, key)) is None:
            raise DataError(f"The request has no {key!r}.")
        return read_table(table, columns)

    def answers(self, reply: dict[str, Any], count: int) -> Array:
        default = "predictions" if isinstance(reply, dict) else ""
        return self._listed(_at(reply, default if self.spec.reply_key is None else self.spec.reply_key), count)


_BY_NAME: dict[str, type[Protocol]] = {
    "mlflow": Mlflow,
    "v2": OpenInference,
    "kserve": KServe,
    "tf-serving": KServe,
    "json": Generic,
}
_BY_PATH = {"mlflow": r"/invocations$", "v2": r"/v2/models/.+/infer$", "kserve": r":predict$"}


def protocol_for(url: str, spec: HttpSpec) -> Protocol:
    """The format that `spec` names, or else the one that the URL's path shows, or else generic JSON."""
    path = unquote(urlsplit(url).path).rstrip("/")
    shown = next((name for name, pattern in _BY_PATH.items() if re.search(pattern, path)), "json")
    name = spec.protocol or shown
    protocol = _BY_NAME[name](spec)
    usable = {"reply_key": name == "json", "request_key": name == "json" or (name == "v2" and spec.layout == "rows")}
    for key in (key for key, used in usable.items() if not used and getattr(spec, key) is not None):
        raise ConfigError(f'http.{key} has no meaning for {protocol.name}. Drop it, or set protocol = "json".')
    return protocol


def _one_of(body: Any, *keys: str) -> Any:
    present = [key for key in keys if isinstance(body, dict) and key in body]
    if len(present) != 1:
        raise DataError(f"The request must be an object with exactly one of {listing(keys)}.")
    return body[present[0]]


def _at(value: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _placed(around: Any, path: list[str], value: Any) -> dict[str, Any]:
    around = around if isinstance(around, dict) else {}
    return {**around, path[0]: _placed(around.get(path[0]), path[1:], value) if path[1:] else value}
