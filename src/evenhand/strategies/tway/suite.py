"""From a space and its data to concrete t-way tests."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.domain.constraints import Constraints
from evenhand.domain.constraints.diagram import Diagram, Entangled, build_diagram
from evenhand.domain.constraints.formula import Among, And, Bound, Formula, Not, columns_of, holds, implies
from evenhand.domain.constraints.parser import parse
from evenhand.domain.constraints.rules import contradiction
from evenhand.domain.links import ValueMap
from evenhand.domain.space import Space
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.covering import Layer, check_size, covering_array
from evenhand.strategies.tway.growth import FREE
from evenhand.strategies.tway.mining import Mined, mine_rules
from evenhand.strategies.tway.parameters import MAX_VALUES, Parameter, parameter_model


@dataclass(frozen=True)
class Suite:
    rows: Rows  # in random order, so that a budget's share of them is a fair one
    strength: int
    parameters: list[Parameter]
    mined: list[Mined]
    applied: dict[Mined, Formula]  # the mined rules that can hold together with the declared ones
    diagram: Diagram

    def keeps_mined(self, rows: Rows) -> Array:
        return holds(And(tuple(self.applied.values())), rows)


def tway_rows(
    space: Space,
    data: Rows | None,
    targets: Array | None,
    rng: np.random.Generator,
    strength: int = 2,
    *,
    mine: bool = True,
    max_values: int = MAX_VALUES,
) -> Rows:
    """The encoded tests, in random order. `data` lies within the domain, as `Space.admit` leaves it."""
    return build_suite(space, data, targets, rng, strength, mine=mine, max_values=max_values).rows


def build_suite(
    space: Space,
    data: Rows | None,
    targets: Array | None,
    rng: np.random.Generator,
    strength: int = 2,
    *,
    mine: bool = True,
    max_values: int = MAX_VALUES,
    pause: Callable[[], None] = lambda: None,
) -> Suite:
    schema = space.schema
    declared = space.constraint if isinstance(space.constraint, Constraints) else Constraints([], (), schema, None)
    fixed = list(_twin_rules(space.twins))
    parameters = parameter_model(space, data, targets, max_values, columns_of(*fixed, *declared.formulas))
    sizes = [each.size for each in parameters]
    strength = min(strength, len(parameters))
    check_size(sizes, strength)
    for each in parameters:
        if each.points is not None:
            fixed.append(Among(each.position, (*each.points.tolist(), np.nan)))
    edges = {each.position: each.pieces.starts for each in parameters}

    def solved(*more: Formula) -> Diagram:
        return build_diagram(schema, [*fixed, *declared.formulas, *more], edges)

    diagram = solved()
    if not diagram.satisfiable:
        raise ConfigError(_no_rows(declared, fixed))
    mined = mine_rules(parameters, data) if mine and data is not None else []
    applied: dict[Mined, Formula] = {}
    for rule in mined:
        pause()
        formula = parse(rule.text, schema, f"Mined rule {rule.text!r}")
        try:
            stricter = solved(*applied.values(), formula)
        except Entangled:
            continue
        if stricter.satisfiable:
            diagram = stricter
            applied[rule] = formula
    layers = _layers(diagram, parameters)
    abstract = rng.permutation(covering_array(sizes, strength, rng, layers, pause))
    rows = _concrete(space, abstract, parameters, diagram, dict(zip(diagram.pieces, layers, strict=True)), rng)
    return Suite(rows, strength, parameters, mined, applied, diagram)


def _twin_rules(twins: Twins) -> Iterator[Formula]:
    """What `Twins.conform` would enforce afterwards, at the cost of coverage."""
    for attribute in twins.attributes:
        own = attribute.position
        column = attribute.column
        inside = (attribute.values >= column.low) & (attribute.values <= column.high)
        every = column.kind != "real" and inside.sum() == column.high - column.low + 1
        if column.numeric and column.missing:
            yield Not(Among(own, (np.nan,)))
        if not attribute.window and not every:
            yield Among(own, tuple(attribute.values.tolist()))
        for link in attribute.links:
            if isinstance(link, ValueMap):
                mapped = Among(link.column, tuple(link.members.tolist()))
                premises = [And((Among(own, (key,)), mapped)) for key in link.keys.tolist()]
            else:
                bands = zip([-np.inf, *link.edges], [*link.edges, np.inf], strict=True)
                premises = [And((Bound(own, ">=", start), Bound(own, "<", end))) for start, end in bands]
            for premise, target in zip(premises, link.targets.tolist(), strict=True):
                yield implies(premise, Among(link.column, (target,)))


def _no_rows(declared: Constraints, fixed: list[Formula]) -> str:
    if not build_diagram(declared.schema, fixed).satisfiable:
        return "No row of the domain holds the values and links under [twins]. Widen [columns] to include them."
    reason = contradiction(declared.schema, declared.texts, declared.formulas, fixed)
    return f"A test must also keep to the values and links under [twins]. {reason}"


def _layers(diagram: Diagram, parameters: list[Parameter]) -> list[Layer]:
    numbers = {each.position: at for at, each in enumerate(parameters)}
    return [
        Layer(numbers[column], parameters[numbers[column]].of(pieces.starts), children)
        if column in numbers
        else Layer(-1, np.zeros(len(pieces), dtype=np.int64), children)
        for (column, pieces), children in zip(diagram.pieces.items(), diagram.layers, strict=True)
    ]


def _concrete(
    space: Space,
    abstract: Array,
    parameters: list[Parameter],
    diagram: Diagram,
    layers: dict[int, Layer],
    rng: np.random.Generator,
) -> Rows:
    """A random value from each bin, and a random bin where any will do, such that the rules hold."""
    rows = space.schema.sample(len(abstract), rng)
    for each, bins in zip(parameters, abstract.T, strict=True):
        bins = np.where(bins == FREE, rng.integers(each.size, size=len(bins)), bins)
        counts = np.bincount(each.bins)
        places = (np.cumsum(counts) - counts)[bins] + rng.integers(counts[bins])
        rows[:, each.position] = each.pieces.draw(np.argsort(each.bins, kind="stable")[places], rng)

    def weigh(column: int, part: slice) -> Array:
        layer = layers[column]
        shares = diagram.pieces[column].shares
        wanted = abstract[part, layer.parameter, None]
        allowed = (wanted == layer.bins) | (wanted == FREE) | (layer.parameter < 0)
        return np.asarray(allowed * shares / np.bincount(layer.bins, shares)[layer.bins])

    chosen = diagram.choose(len(rows), weigh, rng)
    return diagram.fill(rows, chosen, np.ones(chosen.shape, dtype=bool), rng)
