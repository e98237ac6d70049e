"""Everything about a test that is known before the model is asked: the data, its columns and the twins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from evenhand.config import ColumnSpec, Setup, TwinSpec
from evenhand.domain.attribute import across_stretches, build_attribute
from evenhand.domain.constraints import Constraints, parse_constraints, twin_warning
from evenhand.domain.indicators import IndicatorGroup, find_groups
from evenhand.domain.inference import declared_frame
from evenhand.domain.one_hot import OneHot
from evenhand.domain.schema import Schema
from evenhand.domain.stretches import Stretches
from evenhand.domain.twins import Twins
from evenhand.doubts import Doubt
from evenhand.errors import ConfigError
from evenhand.models.base import Model
from evenhand.models.loading import Loaded, LoadOptions, load_model
from evenhand.models.prepared import PreparedModel
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.study import checks
from evenhand.study.columns import build_column, column_and_codes, formula_sources
from evenhand.study.demographics import Demographics, with_demographics
from evenhand.study.formula_checks import require_defined
from evenhand.study.inputs import Reading, as_in_training, explaining_withheld, model_inputs
from evenhand.study.names import check_names, measuring_columns, names_by_position, renamed
from evenhand.study.probabilities import Probabilities, about_probabilities, with_probabilities
from evenhand.study.suggestions import Links, Suggester, Suggestions
from evenhand.study.weights import check_weights, require_numbers, with_numbers
from evenhand.summary.basics import Value
from evenhand.tables.dataset import Dataset, open_dataset
from evenhand.tables.frames import Distinct, distinct_texts, labels_by_name, one_of_each
from evenhand.values import plain

OtherDefinition = Literal["direct", "linked"]
Comparison = tuple[str, OtherDefinition]
"""An attribute, and another definition of its twins whose rate stands beside its own."""

_MAX_CLASSES = 1000


@dataclass(frozen=True)
class Plan:
    """What `make_plan` worked out. Without data, `dataset` holds a few rows made from `[columns]`."""

    setup: Setup
    loaded: Loaded
    dataset: Dataset
    schema: Schema
    inputs: list[int]  # the schema's columns that the model takes, in its order
    rows: Rows  # the dataset's frame, encoded. It lies in memory column by column, which is how the checks read it.
    twins: Twins
    groups: tuple[IndicatorGroup, ...]  # the dummy columns that are neither protected nor declared
    specs: dict[str, TwinSpec]  # one for each protected attribute
    target: Any  # its label in the frame, or None
    target_values: list[Value]  # sorted; empty if there are too many to be classes
    constraints: Constraints | None
    known: dict[str, list[Value]]  # by column, the values that the model's encoders saw in training
    suggested: dict[str, Links]  # the links that the data shows and the options lack, by attribute
    retyping: dict[str, Links]  # more of those, which need another schema: see `Suggestions`
    unexplained: dict[str, dict[str, str]]  # likewise
    aliases: dict[str, str]  # the name of each column that the options may give by position, or with other padding
    warnings: list[Notice]
    doubts: list[Doubt]
    queries: int  # spent on settling how to read a file
    demographics: Demographics | None
    withheld: list[str]  # the joined columns, the weight and the probabilities, as far as the model does not get them
    probabilities: dict[str, Probabilities]  # for the attributes that have them
    stretches: dict[str, Stretches]  # between the model's splits, for the attributes that are compared on each

    @property
    def model(self) -> Model:
        return self.loaded.model

    @property
    def has_data(self) -> bool:
        return self.setup.data is not None

    def redefined(self, specs: dict[str, TwinSpec], columns: dict[str, ColumnSpec]) -> Plan:
        """The same model and rows, with other twins and another `[columns]`."""
        frame = self.dataset.frame
        setup = self.setup.changed(columns=columns)
        labels = [column.label for column in self.schema.columns]
        read = {column.name for column in self.schema.columns if column.read}
        schema, rows = _schema_and_rows(frame[labels], distinct_texts(frame[labels]), setup, specs, read, self.known)
        twins = _build_twins(schema, specs, rows if self.has_data else None, self.stretches)
        return replace(self, setup=setup, schema=schema, rows=rows, twins=twins, specs=specs)

    def across(self, stretches: dict[str, Stretches]) -> Plan:
        """The same test, with these attributes compared on each of their stretches."""
        twins = _build_twins(self.schema, self.specs, self.rows if self.has_data else None, stretches)
        return replace(self, twins=twins, stretches=stretches)

    def linked_names(self, name: str) -> list[str]:
        """The columns that an attribute's linked twins change and its direct ones do not."""
        spec = self.specs[name]
        declared = [linked for linked in spec.links if linked not in _own_indicators(spec)]
        return [*declared, *self.suggested.get(name, {})]

    def weights_of(self, rows: Rows) -> Array | None:
        """Some real rows' sample weights, shape (rows,). None if the user gave none."""
        if self.setup.weight is None or not self.has_data:
            return None
        return rows[:, self.schema.positions[self.setup.weight]]

    def memberships_of(self, attribute: str, rows: Rows) -> dict[str, Array] | None:
        """For each group, some real rows' chances of belonging to it, shape (rows,). None if the groups are known.

        A row's chances add up to 1, but for rounding. All are NaN for a row without a group.
        """
        probabilities = self.probabilities.get(attribute)
        if probabilities is None:
            return None
        cells = rows[:, [self.schema.positions[name] for name in probabilities.columns.values()]]
        return dict(zip(probabilities.groups, probabilities.chances(cells).T, strict=True))

    @cached_property
    def comparisons(self) -> dict[Comparison, Twins]:
        return {(name, kind): twins for name in self.specs for kind, twins in self.other_twins([name]).items()}

    def other_twins(self, names: list[str]) -> dict[OtherDefinition, Twins]:
        """Twins for these attributes with no links, and with the suggested links too, where that is a difference."""
        specs = {name: self.specs[name] for name in names}
        own_links = {name: _own_indicators(spec) for name, spec in specs.items()}
        unlinked = {
            name: spec.changed(links=own_links[name]) for name, spec in specs.items() if spec.links != own_links[name]
        }
        fully_linked = {
            name: spec.changed(links=spec.links | self.suggested[name])
            for name, spec in specs.items()
            if name in self.suggested
        }
        others: dict[OtherDefinition, Twins] = {}
        if unlinked:
            others["direct"] = _build_twins(self.schema, specs | unlinked, self.rows, self.stretches)
        if fully_linked:
            others["linked"] = _build_twins(self.schema, specs | fully_linked, self.rows, self.stretches)
        return others


def make_plan(setup: Setup, *, needs_data: bool = True, whole: bool = False, budget: int | None = None) -> Plan:
    """With `whole`, even a large file is read into memory at once. `budget` is the job's limit on queries."""
    _require_essentials(setup, needs_data=needs_data)
    loaded = load_model(setup.model, LoadOptions.of(setup))
    model = loaded.model
    has_data = setup.data is not None

    # The table, with the columns named and spelt as the model knows them.
    dataset = _open_data(setup, model, whole=whole)
    aliases = {}
    if model.inputs and _is_array_of_inputs(setup.data, model.inputs):
        dataset = dataset.adjusted(partial(pd.DataFrame.set_axis, labels=model.inputs, axis=1))
        aliases = names_by_position(model.inputs)
        setup = renamed(setup, aliases)
    elif dataset.choices is not None and dataset.choices.names_in_pandas:
        aliases = {other: name for name, other in dataset.choices.names_in_pandas.items() if other not in dataset.frame}
        setup = renamed(setup, aliases)
    warnings = [Notice("version", note) for note in loaded.notes]
    dataset, demographics = with_demographics(dataset, setup, model.inputs or [])
    joined = [] if demographics is None else demographics.columns
    one_hot_names = [group.name for group in _one_hot_groups(setup, dataset.frame)]
    check_names(setup, dataset.frame, one_hot_names, [] if demographics is None else demographics.available)
    for_the_test = _for_the_test(setup, joined)
    inputs = model_inputs(model, setup, dataset, for_the_test)
    withheld = [name for name in for_the_test if name not in map(str, inputs)]
    reading = Reading(dataset, [], [], 0)
    if dataset.path is not None or not has_data:
        reading = as_in_training(dataset, model, inputs, setup, budget)
    dataset = reading.dataset
    if dataset.renamed:
        aliases = {other: name for other, name in aliases.items() if name not in dataset.renamed} | dataset.renamed
        setup = renamed(setup, dataset.renamed)
        inputs = [dataset.renamed.get(label, label) for label in inputs]
    warnings += [Notice("file", note) for note in dataset.notes] + reading.notices
    texts = distinct_texts(dataset.frame[inputs])
    with explaining_withheld(withheld):
        known = _known_values(model, dataset.frame[inputs], texts)

    # The columns that describe a row to the test.
    doubts = reading.doubts
    if demographics is not None:
        warnings += demographics.notices
        doubts = doubts + demographics.doubts
    dataset = with_numbers(dataset, setup, inputs)
    if has_data and setup.weight is not None:
        check_weights(dataset, setup.weight, is_joined=setup.weight in joined)
    dataset, probabilities = with_probabilities(dataset, setup)
    warnings += [notice for each in probabilities.values() for notice in about_probabilities(each)]

    # A one-hot group becomes one more column, to which its indicators are linked.
    specs = {name: setup.twins.get(name, TwinSpec()) for name in setup.protected}
    for group in _one_hot_groups(setup, dataset.frame):
        dataset = dataset.adjusted(partial(_with_group_column, group))
        specs[group.name] = specs[group.name].changed(links=group.links() | specs[group.name].links)

    # The domain and the twins.
    frame = dataset.frame
    target = None if setup.target is None else labels_by_name(frame).get(setup.target)
    read = {str(label) for label in inputs} - model.ignored
    labels = [label for label in frame if label != target or label in inputs]
    texts |= distinct_texts(frame[[label for label in labels if label not in texts]])
    schema, rows = _schema_and_rows(frame[labels], texts, setup, specs, read, known)
    twins = _build_twins(schema, specs, rows if has_data else None, stretches={})
    groups = _unprotected_groups(schema, twins, rows) if has_data else ()

    # The checks that need no query.
    require_numbers(schema, setup)
    require_defined(schema, twins, rows, are_real=has_data)
    warnings += checks.known_values(schema, twins, rows if has_data else None, known)
    warnings += checks.unread_columns(schema, twins, {setup.id, setup.target, *withheld})
    constraints = parse_constraints(setup.constraints, schema) if setup.constraints else None
    if constraints is not None and (too_tight := twin_warning(constraints, twins, stream(0, "rules"))):
        warnings.append(Notice("constraints", too_tight))
    suggested = Suggestions({}, {}, {})
    if has_data:
        warnings += checks.real_rows(schema, twins, rows, specs)
        is_recomputed = partial(model.recomputes, frame[inputs])
        left_out = [schema.positions[name] for _, name in measuring_columns(setup) if name not in read]
        suggested = Suggester(schema, rows, groups, set(known), is_recomputed, left_out).suggest(twins, specs)
    held_fixed = checks.undeclared_links(suggested.links) + checks.undeclared_links(suggested.retyping)
    held_fixed += checks.unknown_formulas(suggested.unexplained)

    return Plan(
        setup=setup,
        loaded=loaded,
        dataset=dataset,
        schema=schema,
        inputs=[schema.positions[str(label)] for label in inputs],
        rows=rows,
        twins=twins,
        groups=tuple(group for group in groups if not _is_declared(group, schema, setup)),
        specs=specs,
        target=target,
        target_values=[] if target is None else _distinct_classes(frame[target]),
        constraints=constraints,
        known=known,
        suggested=suggested.links,
        retyping=suggested.retyping,
        unexplained=suggested.unexplained,
        aliases=aliases,
        warnings=held_fixed + warnings,
        doubts=doubts,
        queries=reading.queries,
        demographics=demographics,
        withheld=withheld,
        probabilities=probabilities,
        stretches={},
    )


def _for_the_test(setup: Setup, joined: list[str]) -> list[str]:
    """The columns that are there for the test's sake. Only a model that names them gets them."""
    return list(dict.fromkeys([*joined, *(name for _, name in measuring_columns(setup))]))


def _own_indicators(spec: TwinSpec) -> Links:
    """The indicators of a one-hot group are the attribute itself, so they are never held fixed."""
    indicators = spec.one_hot.values() if isinstance(spec.one_hot, dict) else spec.one_hot or []
    return {name: link for name, link in spec.links.items() if name in indicators}


def _require_essentials(setup: Setup, *, needs_data: bool) -> None:
    if not setup.protected:
        raise ConfigError("No protected column given. Name one with --protected, or set protected in the config.")
    if setup.data is None and (needs_data or not setup.columns):
        remedy = "" if needs_data else ", or describe every input under [columns]"
        raise ConfigError(f"No data given. Name a file as the second argument, or set data in the config{remedy}.")


def _open_data(setup: Setup, model: Model, *, whole: bool) -> Dataset:
    expected_in_header = [*setup.protected, *setup.columns, *(setup.inputs or []), *(model.inputs or [])]
    expected_in_header += [name for name in (setup.target, setup.id) if name]
    expected_in_header += [name for _, name in measuring_columns(setup)]
    data = declared_frame(setup.columns) if setup.data is None else setup.data
    return open_dataset(data, setup.read, expected_in_header, whole=whole, strict=())


def _known_values(model: Model, frame: pd.DataFrame, texts: dict[Any, Distinct]) -> dict[str, list[Value]]:
    if isinstance(model, PreparedModel):
        model.settle_batches(frame)
        return model.known_values(frame)  # the user's code may combine columns, so any row may bring a new value
    return model.known_values(one_of_each(frame, texts))


def _one_hot_groups(setup: Setup, frame: pd.DataFrame) -> list[OneHot]:
    specs = {name: setup.twins[name] for name in setup.protected if name in setup.twins}
    return [OneHot.of(name, spec, frame) for name, spec in specs.items() if spec.one_hot is not None]


def _is_array_of_inputs(data: object, inputs: list[str]) -> bool:
    return isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] == len(inputs)


def _with_group_column(group: OneHot, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{group.name: group.levels(frame)})


def _schema_and_rows(
    frame: pd.DataFrame,
    texts: dict[Any, Distinct],
    setup: Setup,
    specs: dict[str, TwinSpec],
    read: set[str],
    known: dict[str, list[Value]],
) -> tuple[Schema, Rows]:
    sources = formula_sources(specs)
    in_formulas = {source for names in sources.values() for source in names}
    # What a formula reads reaches the model through it. A twin's own columns are no such inputs: links set those.
    varied = {*specs, *(name for spec in specs.values() for name in spec.links)}
    read = read | {source for name, names in sources.items() if name in read for source in names} - varied
    columns = []
    by_column = np.empty(frame.shape[::-1])
    for position, label in enumerate(frame):
        name = str(label)
        build = partial(
            build_column,
            declared=setup.columns.get(name),
            specs=specs,
            read=name in read,
            known=known.get(name),
            in_formula=name in in_formulas,
            is_estimated=name in setup.groups and bool(setup.groups[name].probabilities),
        )
        column, by_column[position] = column_and_codes(frame[label], texts.get(label), build)
        columns.append(column)
    return Schema(columns), by_column.T


def _build_twins(
    schema: Schema, specs: dict[str, TwinSpec], rows: Rows | None, stretches: dict[str, Stretches]
) -> Twins:
    attributes = [build_attribute(schema, name, spec, rows) for name, spec in specs.items()]
    return Twins([across_stretches(each, stretches.get(each.name)) for each in attributes])


def _unprotected_groups(schema: Schema, twins: Twins, rows: Rows) -> tuple[IndicatorGroup, ...]:
    """An attribute sets its own indicators, and the protected value must not be disturbed."""
    set_by_attributes = {position for attribute in twins.attributes for position in attribute.positions}
    return tuple(group for group in find_groups(schema, rows) if set_by_attributes.isdisjoint(group.columns.tolist()))


def _is_declared(group: IndicatorGroup, schema: Schema, setup: Setup) -> bool:
    """A declared domain stays as it is, with every combination of its columns' values."""
    return all(schema.names[position] in setup.columns for position in group.columns)


def _distinct_classes(cells: pd.Series[Any]) -> list[Value]:
    distinct = cells.dropna().unique()
    if len(distinct) > _MAX_CLASSES:
        return []
    # Numbers come before texts, since the two cannot be compared with each other.
    return sorted(map(plain, distinct), key=lambda value: (isinstance(value, str), value))
