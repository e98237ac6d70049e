"""Calls a PyTorch module on a matrix of rows, in whatever inputs and batches the module demands."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

from evenhand.errors import ModelError, listing
from evenhand.models.adapters import feeds
from evenhand.models.adapters.feeds import Feed
from evenhand.models.adapters.libraries import Tensor, TorchModule


class Signature(NamedTuple):
    """What an exported program records about its inputs."""

    feeds: list[Feed]
    dtypes: list[Any]
    structure: Any  # arranges the inputs as arguments and keywords
    fewest_rows: int
    most_rows: int | None

    @classmethod
    def of(cls, module: TorchModule) -> Signature | None:
        """None for a module that is not an exported program."""
        from torch.utils import _pytree as pytree

        structure = getattr(module, "_in_spec", None)
        if structure is None:
            return None
        nodes = [node for node in module.graph.nodes if node.op == "placeholder"]
        found = []
        for path, node in pytree.tree_flatten_with_path(pytree.tree_unflatten(nodes, structure))[0]:
            example = node.meta.get("val")
            if not getattr(example, "ndim", 0) or not all(isinstance(size, int) for size in example.shape[1:]):
                raise ModelError(
                    f"The PyTorch program's input {node.name!r} is not a fixed number of columns for each row. "
                    "Wrap the program in a function."
                )
            name = getattr(path[-1], "key", node.name)  # inside a dictionary, an input is known by its key
            found.append(Feed(str(name), tuple(example.shape[1:]), not example.is_floating_point()))
        dtypes = [node.meta["val"].dtype for node in nodes]
        return cls(found, dtypes, structure, *_row_limits(nodes[0].meta["val"].shape[0]))

    def call(self, module: TorchModule, inputs: Tensor) -> list[Any]:
        """What the module returns for each batch. The last may end with extra rows, which are copies of the first."""
        import torch
        from torch.utils import _pytree as pytree

        returned = []
        for batch in inputs.split(self.most_rows or len(inputs)):
            if len(batch) < self.fewest_rows:
                batch = torch.cat([batch, inputs[:1].expand(self.fewest_rows - len(batch), -1)])
            parts = zip(self.feeds, self.dtypes, feeds.column_ranges(self.feeds), strict=True)
            values = [batch[:, columns].reshape(-1, *feed.row_shape).to(dtype) for feed, dtype, columns in parts]
            arguments, keywords = pytree.tree_unflatten(values, self.structure)
            returned.append(module(*arguments, **keywords))
        return returned


def _row_limits(size: Any) -> tuple[int, int | None]:
    """From an input's first dimension, which is a number or a symbol with a range."""
    if isinstance(size, int):
        return size, size
    limits = size.node.shape_env.bound_sympy(size.node.expr)
    return int(limits.lower), int(limits.upper) if limits.upper.is_Integer else None


def require_one_input(module: TorchModule) -> None:
    """Only an exported program says how many columns each of several inputs takes."""
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        needed = [argument.name for argument in schema.arguments[1:] if not argument.has_default_value()]
    else:
        parameters = inspect.signature(module.forward).parameters.values()
        named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
        needed = [one.name for one in named if one.default is one.empty]
    if len(needed) > 1:
        raise ModelError(
            f"The PyTorch module has the inputs {listing(needed)}, and does not say which columns each takes. Save "
            "it with torch.export.save() as .pt2, or wrap it in a function."
        )


def has_embedding(module: TorchModule) -> bool:
    names = (getattr(layer, "original_name", None) or type(layer).__name__ for layer in module.modules())
    return any(name.startswith("Embedding") for name in names)
