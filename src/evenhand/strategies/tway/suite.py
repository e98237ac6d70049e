"""From a space and its data to concrete t-way tests."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.constraints import Constraints
from evenhand.domain.constraints.diagram import Diagram, Entangled, build_diagram
from evenhand.domain.constraints.formula import Among, And, Bound, Formula, Not, Or, columns_of, implies
from evenhand.domain.constraints.parser import parse
from evenhand.domain.constraints.rules import contradiction
from evenhand.domain.indicators import IndicatorGroup
from evenhand.domain.links import Link, ValueMap
from evenhand.domain.row_links.group import GroupLink
from evenhand.domain.schema import Schema
from evenhand.domain.space import Space
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.tway.coverage import count_feasible_bins
from evenhand.strategies.tway.covering import Layer, check_size, covering_array
from evenhand.strategies.tway.growth import FREE, NO_PARAMETER
from evenhand.strategies.tway.mining import MinedRule, mine_rules
from evenhand.strategies.tway.parameters import MAX_VALUES, Parameter, parameter_model


@dataclass(frozen=True)
class Suite:
    """The tests, and what they were built from."""

    rows: Rows  # in random order, so that the part that a budget pays for is a fair sample
    strength: int
    parameters: list[Parameter]
    mined: list[MinedRule]
    applied: dict[MinedRule, Formula]  # the mined rules that the tests keep to; their twins need not
    diagram: Diagram  # of the valid rows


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
    """`data` lies within the domain, as `Space.admit` leaves it. `pause` is called between the steps."""
    schema = space.schema
    declared = Constraints([], (), schema, None) if space.constraint is None else space.constraint
    implied = list(_twin_constraints(space))
    parameters = parameter_model(space, data, targets, max_values, columns_of(*implied, *declared.formulas))
    sizes = [parameter.size for parameter in parameters]
    strength = min(strength, len(parameters))
    check_size(sizes, strength)

    implied.extend(_point_constraints(parameters))
    required = [*implied, *declared.formulas]
    diagram = _diagram(schema, required, parameters)
    if not diagram.satisfiable:
        raise ConfigError(_why_no_row_is_valid(declared, implied))

    mined = mine_rules(parameters, data) if mine and data is not None else []
    applied: dict[MinedRule, Formula] = {}
    feasible_bins = count_feasible_bins(parameters, diagram)
    windowed = _windowed_columns(space)
    for rule in mined:
        pause()
        formula = parse(rule.text, schema, f"Mined rule {rule.text!r}")
        if not windowed.isdisjoint(columns_of(formula)):
            continue
        stricter = _satisfiable_diagram(schema, [*required, *applied.values(), formula], parameters)
        # Tendencies can add up to a ban on a rare value, and a bias that needs that value would then go unseen.
        if stricter is not None and count_feasible_bins(parameters, stricter) == feasible_bins:
            diagram = stricter
            applied[rule] = formula

    layers = _layers_by_column(diagram, parameters)
    bins = covering_array(sizes, strength, rng, list(layers.values()), pause)
    bins = rng.permutation(bins)
    rows = _draw_from_bins(schema, bins, parameters, rng)
    rows = space.relink(_redraw_constrained(rows, bins, diagram, layers, rng))  # formulas and words are no parameters
    return Suite(rows, strength, parameters, mined, applied, diagram)


def _windowed_columns(space: Space) -> set[int]:
    """The attributes that are compared within a window, and their links.

    Their twins stay near the test's own value, so a rule on them would keep the other values from being tested.
    """
    columns = set()
    for attribute in space.twins.attributes:
        if attribute.window:
            columns.add(attribute.position)
            columns.update(link.column for link in attribute.links)
    return columns


def _twin_constraints(space: Space) -> Iterator[Formula]:
    """What `Twins.conform` demands of a row. Conforming the tests afterwards would lose some of their tuples."""
    for attribute in space.twins.attributes:
        if attribute.column.numeric and attribute.column.missing:
            yield Not(Among(attribute.position, (np.nan,)))
        if not attribute.window and attribute.column.dates is None and not _compares_every_value(attribute):
            yield Among(attribute.position, tuple(attribute.values.tolist()))
        yield from _link_constraints(attribute)
    for group in space.groups:
        yield from _one_level(group)


def _compares_every_value(attribute: Attribute) -> bool:
    column = attribute.column
    if column.kind == "real":
        return False
    inside = (attribute.values >= column.low) & (attribute.values <= column.high)
    return bool(inside.sum() == column.high - column.low + 1)


def _link_constraints(attribute: Attribute) -> Iterator[Formula]:
    """For each protected value or band, the value that a linked column must then hold."""
    for link in attribute.links:
        yield from _map_constraints(link, attribute.position, partial(Among, link.column))
    for row_link in attribute.row_links:
        if isinstance(row_link, GroupLink):
            yield from _map_constraints(row_link.map, attribute.position, partial(_at_level, row_link.group))


def _map_constraints(link: Link, position: int, among: Callable[[tuple[float, ...]], Formula]) -> Iterator[Formula]:
    """`among` says that the linked column holds one of some codes."""
    if isinstance(link, ValueMap):
        is_mapped = among(tuple(link.members.tolist()))
        premises = [And((Among(position, (key,)), is_mapped)) for key in link.keys.tolist()]
    else:
        bands = zip([-np.inf, *link.edges], [*link.edges, np.inf], strict=True)
        premises = [And((Bound(position, ">=", start), Bound(position, "<", end))) for start, end in bands]
    for premise, target in zip(premises, link.targets.tolist(), strict=True):
        yield implies(premise, among((target,)))


def _at_level(group: IndicatorGroup, levels: tuple[float, ...]) -> Formula:
    is_set = [Among(column, (1.0,)) for column in group.columns.tolist()]
    return Or(tuple(is_set[int(level)] if level < group.dropped else Not(Or(tuple(is_set))) for level in levels))


def _one_level(group: IndicatorGroup) -> Iterator[Formula]:
    is_set = [Among(column, (1.0,)) for column in group.columns.tolist()]
    for number, first in enumerate(is_set[:-1]):
        yield implies(first, Not(Or(tuple(is_set[number + 1 :]))))
    if not group.has_dropped:
        yield Or(tuple(is_set))


def _point_constraints(parameters: list[Parameter]) -> Iterator[Formula]:
    """A parameter with points holds one of them, or is missing."""
    for parameter in parameters:
        if parameter.points is not None:
            yield Among(parameter.position, (*parameter.points.tolist(), np.nan))


def _diagram(schema: Schema, formulas: list[Formula], parameters: list[Parameter]) -> Diagram:
    """The diagram of the rows that meet the formulas. It is also cut at the bins' edges, so no piece spans two bins."""
    edges = {parameter.position: parameter.pieces.starts for parameter in parameters}
    return build_diagram(schema, formulas, edges)


def _satisfiable_diagram(schema: Schema, formulas: list[Formula], parameters: list[Parameter]) -> Diagram | None:
    """None if no row meets the formulas, or if their diagram is too large to build."""
    try:
        diagram = _diagram(schema, formulas, parameters)
    except Entangled:
        return None
    return diagram if diagram.satisfiable else None


def _why_no_row_is_valid(declared: Constraints, implied: list[Formula]) -> str:
    if not build_diagram(declared.schema, implied).satisfiable:
        return "No row of the domain holds the values and links under [twins]. Widen [columns] to include them."
    reason = contradiction(declared.schema, declared.texts, declared.formulas, implied)
    return f"A test must also keep to the values and links under [twins]. {reason}"


def _layers_by_column(diagram: Diagram, parameters: list[Parameter]) -> dict[int, Layer]:
    """The diagram's layers in terms of bins, in the diagram's order."""
    numbers = {parameter.position: number for number, parameter in enumerate(parameters)}
    layers = {}
    for (column, pieces), children in zip(diagram.pieces.items(), diagram.layers, strict=True):
        if column in numbers:
            number = numbers[column]
            layers[column] = Layer(number, parameters[number].bins_of(pieces.starts), children)
        else:
            layers[column] = Layer(NO_PARAMETER, np.zeros(len(pieces), dtype=np.int64), children)
    return layers


def _draw_from_bins(schema: Schema, bins: Array, parameters: list[Parameter], rng: np.random.Generator) -> Rows:
    """A random value from each of the `bins` (tests, parameters), and from a random bin where one is FREE."""
    rows = schema.sample(len(bins), rng)
    for parameter, wanted in zip(parameters, bins.T, strict=True):
        random_bins = rng.integers(parameter.size, size=len(wanted))
        chosen_bins = np.where(wanted == FREE, random_bins, wanted)
        pieces_by_bin = np.argsort(parameter.bins, kind="stable")
        piece_counts = np.bincount(parameter.bins)
        first_of_bin = np.cumsum(piece_counts) - piece_counts
        pieces = pieces_by_bin[first_of_bin[chosen_bins] + rng.integers(piece_counts[chosen_bins])]
        rows[:, parameter.position] = parameter.pieces.draw(pieces, rng)
    return rows


def _redraw_constrained(
    rows: Rows, bins: Array, diagram: Diagram, layers: dict[int, Layer], rng: np.random.Generator
) -> Rows:
    """Draws the diagram's columns again, along paths that meet the constraints and keep each test in its bins."""

    def piece_weights(column: int, tests: slice) -> Array:
        """(tests, pieces): 0 outside a test's bin. Each bin weighs 1 in all, so a FREE entry favours none."""
        layer = layers[column]
        shares = diagram.pieces[column].shares
        wanted = bins[tests, layer.parameter, None]
        allowed = (wanted == layer.bins) | (wanted == FREE) | (layer.parameter == NO_PARAMETER)
        bin_shares = np.bincount(layer.bins, shares)
        return np.asarray(allowed * shares / bin_shares[layer.bins])

    pieces = diagram.choose(len(rows), piece_weights, rng)
    return diagram.fill(rows, pieces, np.ones(pieces.shape, dtype=bool), rng)
