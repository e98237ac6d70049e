"""Fixed settings of the protected and linked columns, and models that answer through them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.cores.network import Network
from evenhand.cores.onnx_export import Graph, to_onnx
from evenhand.domain.links import ValueMap
from evenhand.models.base import as_matrix
from evenhand.numerics.arrays import Array, Rows
from evenhand.repairs.stored import Neutralised
from evenhand.study.plan import Plan


@dataclass(frozen=True)
class Variants:
    """`table` has a row for each combination of protected values in the data, commonest first, and NaN where a
    column stays as it is. A column in `members` changes only where it holds one of those codes."""

    plan: Plan
    table: Rows
    weights: Array
    members: dict[int, Array]

    @classmethod
    def of(cls, plan: Plan) -> Variants:
        twins = plan.twins
        rng = np.random.default_rng(0)
        own = twins.conform(plan.schema.clip(plan.rows, rng))[:, twins.protected]
        combinations, counts = np.unique(own, axis=0, return_counts=True)
        order = np.argsort(-counts, kind="stable")[
            : twins.size if not any(a.window for a in twins.attributes) else 1000
        ]
        table = np.full((len(order), len(plan.schema)), np.nan)
        members = {}
        table[:, twins.protected] = combinations[order]
        for attribute in twins.attributes:
            values = table[:, attribute.position]
            for link in attribute.links:
                if not isinstance(link, ValueMap):
                    table[:, link.column] = link.follow(values, values)
                    continue
                mapped = dict(zip(link.keys.tolist(), link.targets.tolist(), strict=True))
                table[:, link.column] = [mapped.get(value, np.nan) for value in values]
                if np.isnan(table[:, link.column]).any() or len(set(link.members)) <= plan.schema.span[link.column]:
                    members[link.column] = link.members
        return cls(plan, table, counts[order] / counts[order].sum(), members)

    def commonest(self) -> Variants:
        best = int((~np.isnan(self.table)).sum(axis=1).argmax())  # one that every link has a value for
        return replace(self, table=self.table[[best]], weights=np.ones(1))

    def first_of(self, rows: Rows) -> Rows:
        """The rows under the first variant."""
        changes = np.tile(~np.isnan(self.table[0]), (len(rows), 1))
        for column, codes in self.members.items():
            changes[:, column] &= np.isin(rows[:, column], codes)
        return np.where(changes, self.table[0], rows)

    def around(self, model: Any, options: dict[str, Any], classes: list[Any] | None, cut: float | None) -> Neutralised:
        columns = {at: self.plan.schema.columns[at] for at in self.plan.inputs}

        def values(at: int, codes: Any) -> list[Any]:
            return columns[at].decode(np.ravel(codes)).tolist()

        return Neutralised(
            model,
            options,
            {column.label: column.decode(self.plan.rows[:1, at]).dtype for at, column in columns.items()},
            [
                {columns[at].label: values(at, row[at])[0] for at in columns if not np.isnan(row[at])}
                for row in self.table
            ],
            self.weights.tolist(),
            {columns[at].label: values(at, codes) for at, codes in self.members.items() if at in columns},
            classes,
            cut,
        )

    def around_network(self, network: Network) -> bytes:
        """An ONNX file that does to the network's inputs what `Neutralised` does to a frame."""
        schema = self.plan.schema
        inputs = self.plan.inputs
        fixed = ~np.isnan(self.table[:, inputs])
        numbers = (
            as_matrix(schema.decode(np.where(np.isnan(self.table), self.plan.rows[0], self.table), inputs)) * fixed
        )
        conditional = [at for at in self.members if at in inputs]
        if len(numbers) == 1 and not conditional:
            first = network.layers[0]
            folded = replace(
                first, weights=first.weights * ~fixed.T, bias=first.bias + np.nan_to_num(numbers[0]) @ first.weights
            )
            return to_onnx(Network([folded, *network.layers[1:]]))
        graph = Graph(network.width)
        rows = graph.node("Unsqueeze", "x", [1])
        mask = graph.node("Identity", fixed & ~np.isin(inputs, conditional))
        for at in conditional:
            codes = schema.columns[at].decode(self.members[at]).to_numpy(dtype=float)
            matches = graph.node(
                "Cast", graph.node("Equal", graph.node("Gather", rows, [inputs.index(at)], axis=2), codes), to=1
            )
            member = graph.node("Greater", graph.node("ReduceMax", matches, axes=[2]), 0.5)
            mask = graph.node("Or", mask, graph.node("And", member, fixed & (np.array(inputs) == at)))
        stacked = graph.node("Reshape", graph.node("Where", mask, np.nan_to_num(numbers), rows), [-1, network.width])
        chances = graph.node("Reshape", graph.network(network, stacked), [-1, len(numbers), network.outputs])
        mean = graph.node("ReduceSum", graph.node("Mul", chances, self.weights[:, None]), [1], keepdims=0)
        graph.node("Clip", mean, 0.0, 1.0)
        return graph.finish(network.outputs)
