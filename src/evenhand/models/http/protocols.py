"""The protocols that carry a plain table under one key, and the choice of protocol for a URL."""

from __future__ import annotations

import re
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import pandas as pd
from pydantic import JsonValue

from evenhand.config.http import HttpSpec
from evenhand.errors import ConfigError
from evenhand.models.http.json_values import value_at, with_value_at
from evenhand.models.http.layouts import is_numeric, lay_out
from evenhand.models.http.open_inference import OpenInference
from evenhand.models.http.wire import WireProtocol
from evenhand.numerics.arrays import Array


class Mlflow(WireProtocol):
    """The scoring server of `mlflow models serve`."""

    name = "MLflow"
    layouts = ("split", "records", "rows", "columns")
    infers_types = True

    def encode(self, frame: pd.DataFrame) -> JsonValue:
        layout = self.spec.layout or "split"
        key = f"dataframe_{layout}" if layout in ("split", "records") else "inputs"
        return {**self.spec.extra, key: lay_out(frame, layout, nan=self.spec.missing == "nan")}

    def answers(self, reply: JsonValue, count: int) -> Array:
        predictions = reply.get("predictions") if isinstance(reply, dict) else reply
        return self._read_predictions(predictions, count)


class KServe(WireProtocol):
    """TF Serving's REST protocol, which KServe took over as its v1, and Vertex AI too."""

    name = "KServe v1 / TF Serving"
    layouts = ("rows", "records", "columns", "frame")
    trial_rows = 2  # a server that took a whole frame for one row would seem to answer a lone row

    def __init__(self, spec: HttpSpec) -> None:
        super().__init__(spec)
        self.infers_types = spec.layout == "frame"

    def dialects(self, metadata: Callable[[], bytes]) -> list[WireProtocol]:
        """KServe's own servers make a DataFrame of each instance. They and Vertex AI refuse NaN, which is not JSON."""
        layouts = [self.spec.layout] if self.spec.layout else [None, "frame"]
        gaps = [self.spec.missing] if self.spec.missing else ["nan", "null"]
        return [KServe(self.spec.changed(layout=layout, missing=missing)) for layout in layouts for missing in gaps]

    def encode(self, frame: pd.DataFrame) -> JsonValue:
        layout = self.spec.layout
        if layout is None:
            # A list of lists becomes one tensor on the server, which cannot hold both numbers and text.
            layout = "rows" if all(is_numeric(column) for _, column in frame.items()) else "records"
        key = "inputs" if layout == "columns" else "instances"
        return {**self.spec.extra, key: lay_out(frame, layout, nan=self.spec.missing != "null")}

    def answers(self, reply: JsonValue, count: int) -> Array:
        predictions = reply.get("predictions", reply.get("outputs")) if isinstance(reply, dict) else None
        return self._read_predictions(predictions, count)


class PlainJson(WireProtocol):
    """Any other server. `request_key` and `reply_key` say where the rows and the answers go."""

    name = "JSON"
    layouts = ("records", "rows", "columns", "split")

    def encode(self, frame: pd.DataFrame) -> JsonValue:
        table = lay_out(frame, self.spec.layout or "records", nan=self.spec.missing == "nan")
        path = (self.spec.request_key or "instances").split(".")
        return with_value_at(self.spec.extra, path, table)

    def answers(self, reply: JsonValue, count: int) -> Array:
        if self.spec.reply_key is not None:
            path = [key for key in self.spec.reply_key.split(".") if key]
        else:
            path = ["predictions"] if isinstance(reply, dict) else []
        return self._read_predictions(value_at(reply, path), count)


_BY_NAME: dict[str, type[WireProtocol]] = {
    "mlflow": Mlflow,
    "v2": OpenInference,
    "kserve": KServe,
    "tf-serving": KServe,
    "json": PlainJson,
}
_USUAL_PATHS = {"mlflow": r"/invocations$", "v2": r"/v2/models/.+/infer$", "kserve": r":predict$"}


def protocol_for(url: str, spec: HttpSpec) -> WireProtocol:
    """The protocol that `spec` names, or else the one that the URL's path shows, or else plain JSON."""
    name = spec.protocol or _name_from_path(url)
    protocol = _BY_NAME[name](spec)
    if spec.reply_key is not None and name != "json":
        raise _meaningless("reply_key", protocol)
    sends_one_matrix = name == "v2" and spec.layout == "rows"  # request_key is then the tensor's name
    if spec.request_key is not None and name != "json" and not sends_one_matrix:
        raise _meaningless("request_key", protocol)
    return protocol


def _name_from_path(url: str) -> str:
    path = unquote(urlsplit(url).path).rstrip("/")
    return next((name for name, pattern in _USUAL_PATHS.items() if re.search(pattern, path)), "json")


def _meaningless(key: str, protocol: WireProtocol) -> ConfigError:
    return ConfigError(f'http.{key} has no meaning for {protocol.name}. Drop it, or set protocol = "json".')
