"""Fixed settings of the protected and linked columns, and models that answer through them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evenhand.cores.network import Network
from evenhand.cores.onnx_export import Graph, to_onnx
from evenhand.domain.links import ValueMap
from evenhand.domain.row_links.base import RowLink
from evenhand.domain.row_links.formula import FormulaLink
from evenhand.models.base import as_matrix
from evenhand.numerics.arrays import Array, Rows
from evenhand.repairs.followers import Label
from evenhand.repairs.following import follower_of, links_that_matter
from evenhand.repairs.stored import Neutralised, StoredOptions
from evenhand.study.plan import Plan
from evenhand.summary.basics import Value

_MOST_WITH_A_WINDOW = 1000  # a window puts no bound of its own on the number of values
_ONNX_FLOAT = 1
_MIDYEAR = 0.5


@dataclass(frozen=True)
class Variants:
    """Each combination of protected values in the data, commonest first, with what its links then hold."""

    plan: Plan
    table: Rows  # variants by columns, with NaN where a column stays as it is
    weights: Array  # each variant's share of the rows
    members: dict[int, Array]  # such a column changes only where it holds one of these codes
    row_links: list[RowLink]  # these set their columns row by row

    @classmethod
    def of(cls, plan: Plan) -> Variants:
        twins = plan.twins
        rows = twins.conform(plan.schema.clip(plan.rows, np.random.default_rng(0)))
        for attribute in twins.attributes:  # a date counts by its year
            rows[:, attribute.position] = attribute.with_own_day(rows[:, attribute.position], np.array(_MIDYEAR))
        combinations, counts = np.unique(rows[:, twins.protected], axis=0, return_counts=True)
        has_window = any(attribute.window for attribute in twins.attributes)
        kept = np.argsort(-counts, kind="stable")[: _MOST_WITH_A_WINDOW if has_window else twins.size]

        table = np.full((len(kept), len(plan.schema)), np.nan)
        table[:, twins.protected] = combinations[kept]
        members = {}
        for attribute in twins.attributes:
            values = table[:, attribute.position]
            for link in attribute.links:
                if not isinstance(link, ValueMap):
                    table[:, link.column] = link.follow(values, values)
                    continue
                mapped = dict(zip(link.keys.tolist(), link.targets.tolist(), strict=True))
                table[:, link.column] = [mapped.get(value, np.nan) for value in values]
                has_other_values = len(set(link.members)) <= plan.schema.span[link.column]
                if has_other_values or np.isnan(table[:, link.column]).any():
                    members[link.column] = link.members
        return cls(plan, table, counts[kept] / counts[kept].sum(), members, links_that_matter(plan))

    @classmethod
    def none(cls, plan: Plan) -> Variants:
        """One variant that changes nothing."""
        return cls(plan, np.full((1, len(plan.schema)), np.nan), np.ones(1), {}, [])

    @classmethod
    def typical(cls, plan: Plan, positions: list[int]) -> Variants:
        """One variant, which sets these columns for everyone: to the median, or a category to the commonest."""
        variant = cls.none(plan)
        for position in positions:
            column = plan.schema.columns[position]
            codes = plan.rows[:, position]
            filled = codes[column.is_filled(codes)]
            if not len(filled):
                continue
            distinct, counts = np.unique(filled, return_counts=True)
            median = np.quantile(filled, 0.5, method="lower")
            variant.table[0, position] = median if column.numeric else distinct[counts.argmax()]
        return variant

    @property
    def need_protected(self) -> bool:
        """Whether a row's own protected value is needed, to take its part out of a linked column."""
        return any(isinstance(link, FormulaLink) and not link.fixes_its_columns for link in self.row_links)

    def commonest(self) -> Variants:
        """The commonest of the variants for which every link has a value."""
        columns_set = (~np.isnan(self.table)).sum(axis=1)
        return replace(self, table=self.table[[columns_set.argmax()]], weights=np.ones(1))

    def first_of(self, rows: Rows) -> pd.DataFrame:
        """The model's inputs for the rows under the first variant."""
        if self.row_links:
            return self.around(None, {}, None, None).under_first_variant(self.plan.schema.decode(rows))
        changes = np.tile(~np.isnan(self.table[0]), (len(rows), 1))
        for column, codes in self.members.items():
            changes[:, column] &= np.isin(rows[:, column], codes)
        return self.plan.schema.decode(np.where(changes, self.table[0], rows), self.plan.inputs)

    def around(
        self, model: object, options: StoredOptions, classes: list[Value] | None, cut: float | None
    ) -> Neutralised:
        linked = [position for link in self.row_links for position in (*link.columns, *link.sources)]
        columns = {position: self.plan.schema.columns[position] for position in (*self.plan.inputs, *linked)}
        dtypes = {}
        members = {}
        variants: list[dict[Label, Value]] = [{} for _ in self.table]
        for position, column in columns.items():
            dtypes[column.label] = column.decode(self.plan.rows[:1, position]).dtype
            if position in self.members:
                members[column.label] = column.decode(self.members[position]).tolist()
            for variant, code in zip(variants, self.table[:, position], strict=True):
                if not np.isnan(code):
                    (variant[column.label],) = column.decode(np.array([code])).tolist()
        stored = Neutralised(model, options, dtypes, variants, self.weights.tolist(), members, classes, cut)
        followers = [follower_of(self.plan, link, self.table) for link in self.row_links]
        return stored.with_followers(followers, [columns[position].label for position in self.plan.inputs])

    def around_network(self, network: Network) -> bytes:
        """An ONNX file that does to the network's inputs what `Neutralised` does to a frame."""
        plan = self.plan
        is_set = ~np.isnan(self.table[:, plan.inputs])
        # Decoding needs whole rows, so a real row lends its values to the columns that a variant leaves alone.
        whole_rows = np.where(np.isnan(self.table), plan.rows[0], self.table)
        numbers = np.nan_to_num(as_matrix(plan.schema.decode(whole_rows, plan.inputs)) * is_set)
        conditional = [position for position in self.members if position in plan.inputs]
        if len(numbers) == 1 and not conditional:
            return to_onnx(_with_fixed_inputs(network, is_set[0], numbers[0]))

        graph = Graph(network.width)
        rows = graph.node("Unsqueeze", "x", [1])  # rows by variants by inputs
        replaced = graph.node("Identity", is_set & ~np.isin(plan.inputs, conditional))
        for position in conditional:
            in_this_column = is_set & (np.array(plan.inputs) == position)
            replaced_here = graph.node("And", self._is_member(graph, rows, position), in_this_column)
            replaced = graph.node("Or", replaced, replaced_here)
        stacked = graph.node("Reshape", graph.node("Where", replaced, numbers, rows), [-1, network.width])
        chances = graph.node("Reshape", graph.network(network, stacked), [-1, len(numbers), network.outputs])
        weighted = graph.node("Mul", chances, self.weights[:, None])
        graph.node("Clip", graph.node("ReduceSum", weighted, [1], keepdims=0), 0.0, 1.0)
        return graph.finish(network.outputs)

    def _is_member(self, graph: Graph, rows: str, position: int) -> str:
        members = self.plan.schema.columns[position].decode(self.members[position]).to_numpy(dtype=float)
        cells = graph.node("Gather", rows, [self.plan.inputs.index(position)], axis=2)
        # This version of ONNX cannot reduce booleans.
        matches = graph.node("Cast", graph.node("Equal", cells, members), to=_ONNX_FLOAT)
        return graph.node("Greater", graph.node("ReduceMax", matches, axes=[2]), 0.5)


def _with_fixed_inputs(network: Network, is_fixed: Array, numbers: Array) -> Network:
    """Moves the fixed inputs' part into the first layer's bias. `numbers` is 0 for the others."""
    first, *others = network.layers
    first = replace(first, weights=first.weights * ~is_fixed[:, None], bias=first.bias + numbers @ first.weights)
    return Network([first, *others])
