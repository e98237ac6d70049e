"""The inputs that an Open Inference server declares for its model. Triton takes nothing but exactly these."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from evenhand.models.http.json_values import is_list_of_objects, value_at


class DeclaredInput(NamedTuple):
    name: str
    datatype: str
    shape: list[int]  # the rows first; -1 stands for any size

    def is_for(self, column: str) -> bool:
        """The ONNX exporters write an underscore for each space or punctuation mark in a name."""
        return self.name in (column, re.sub(r"\W", "_", column))


def declared_inputs(content: bytes) -> list[DeclaredInput]:
    """From the reply to a request for the model's metadata. Empty if it lists none, or is not such a reply."""
    try:
        tensors = value_at(json.loads(content), ["inputs"])
    except (ValueError, RecursionError):
        return []
    if not is_list_of_objects(tensors):
        return []
    inputs = []
    for tensor in tensors:
        match tensor:
            case {"name": str(name), "datatype": str(datatype), "shape": list(shape)}:
                inputs.append(DeclaredInput(name, datatype, [size if type(size) is int else -1 for size in shape]))
            case _:
                return []
    return inputs
