"""Everything about a test that can be settled without asking the model: data, columns and twins."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import Settings, TwinSpec
from evenhand.domain.attribute import build_attribute
from evenhand.domain.constraints import Constraints, parse_constraints, twin_warning
from evenhand.domain.discovery import discover_links
from evenhand.domain.inference import declared_frame
from evenhand.domain.links import OneHot, indicators_of
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.models.base import Model
from evenhand.models.loading import Loaded, load_model
from evenhand.notices import Notice
from evenhand.numerics.arrays import Rows
from evenhand.numerics.randomness import stream
from evenhand.study import checks
from evenhand.study.columns import _column
from evenhand.study.inputs import model_inputs
from evenhand.tables import alignment
from evenhand.tables.dataset import Dataset, open_dataset
from evenhand.tables.frames import labels_by_name
from evenhand.values import plain

_MAX_CLASSES = 1000
_RESULT_COLUMNS = {"_decision", "_twin_decision", "_score", "_twin_score", "_changed", "_row"}


@dataclass(frozen=True)
class Plan:
    """Without data, `dataset` holds a few rows made from `[columns]`, and `has_data` is false."""

    settings: Settings
    loaded: Loaded
    dataset: Dataset
    has_data: bool
    schema: Schema
    inputs: list[int]
    rows: Rows  # the dataset's frame, encoded
    twins: Twins
    specs: dict[str, TwinSpec]
    target: Any  # its label in the frame, or None
    target_values: list[Any]
    suggested: dict[str, dict[str, dict[Any, Any]]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    constraints: Constraints | None = None

    @property
    def model(self) -> Model:
        return self.loaded.model

    def alone(self, name: str, links: dict[str, dict[Any, Any]]) -> Twins:
        """Twins for one attribute, with the given links in place of the declared ones."""
        return Twins([build_attribute(self.schema, name, self.specs[name].model_copy(update={"links": links}))])


def make_plan(settings: Settings, *, needs_data: bool = True, whole: bool = False) -> Plan:
    if not settings.protected:
        raise ConfigError("No protected column given. Name one with --protected, or set protected in the config.")
    if settings.data is None and (needs_data or not settings.columns):
        remedy = "" if needs_data else ", or describe every input under [columns]"
        raise ConfigError(f"No data given. Name a file as the second argument, or set data in the config{remedy}.")
    loaded = load_model(settings)
    model = loaded.model
    has_data = settings.data is not None
    expected = [*settings.protected, *settings.columns, *(model.inputs or []), *filter(None, [settings.target])]
    data = settings.data if has_data else declared_frame(settings.columns)
    dataset = open_dataset(data, settings.read, expected, whole=whole)
    if isinstance(data, np.ndarray) and data.ndim == 2 and model.inputs and len(model.inputs) == data.shape[1]:
        dataset = dataset.adjusted(partial(pd.DataFrame.set_axis, labels=model.inputs, axis=1))
        settings = _by_name(settings, model.inputs)
    warnings = [Notice("version", note) for note in loaded.notes] + [Notice("file", note) for note in dataset.notes]

    specs = {name: settings.twins.get(name, TwinSpec()) for name in dict.fromkeys(settings.protected)}
    groups = [OneHot.of(name, spec, dataset.frame) for name, spec in specs.items() if spec.one_hot is not None]
    _check_names(settings, dataset.frame, [group.name for group in groups], has_data=has_data)
    inputs = model_inputs(model, settings, dataset.frame)
    if dataset.path is not None or not has_data:
        dataset = _as_trained(dataset, model, inputs, warnings)
    known = model.known_values(dataset.frame[inputs])
    for group in groups:
        dataset = dataset.adjusted(partial(_with_group, group))
        specs[group.name] = specs[group.name].model_copy(update={"links": group.links() | specs[group.name].links})

    frame = dataset.frame
    target = None if settings.target is None else labels_by_name(frame).get(settings.target)
    read = {str(label) for label in inputs} - model.ignored
    columns = (
        _column(frame[label], settings, specs, read, known) for label in frame if label != target or label in inputs
    )
    schema = Schema(columns)
    plan = Plan(
        settings=settings,
        loaded=loaded,
        dataset=dataset,
        has_data=has_data,
        schema=schema,
        inputs=[schema.names.index(str(label)) for label in inputs],
        rows=schema.encode(frame),
        twins=Twins([build_attribute(schema, name, spec) for name, spec in specs.items()]),
        specs=specs,
        target=target,
        target_values=[] if target is None else _outcomes(frame[target]),
        warnings=warnings,
    )
    warnings += checks.known_values(schema, plan.twins, plan.rows if has_data else None, known)
    warnings += checks.unread_columns(schema, plan.twins, {settings.id, settings.target})
    if settings.constraints:
        constraints = parse_constraints(settings.constraints, schema)
        plan, starved = (
            replace(plan, constraints=constraints),
            twin_warning(constraints, plan.twins, stream(0, "rules")),
        )
        warnings += [Notice("constraints", starved)] if starved else []
    if not has_data:
        return plan
    warnings += checks.real_rows(schema, plan.twins, plan.rows, specs)
    suggested = _suggest(plan)
    return replace(plan, suggested=suggested, warnings=checks.open_links(suggested) + warnings)


def _by_name(settings: Settings, names: list[str]) -> Settings:
    """An array's columns take the model's names, and the options may still give them by position."""
    named = {str(at): name for at, name in enumerate(names) if str(at) not in names}
    update = {
        "protected": [named.get(name, name) for name in settings.protected],
        "twins": {named.get(name, name): spec for name, spec in settings.twins.items()},
        "columns": {named.get(name, name): spec for name, spec in settings.columns.items()},
    }
    return settings.model_copy(update=update)


def _check_names(settings: Settings, frame: pd.DataFrame, derived: list[str], *, has_data: bool) -> None:
    names = [*labels_by_name(frame), *derived]
    places = {"protected": settings.protected, "columns": list(settings.columns)}
    places["twins"] = [name for name, spec in settings.twins.items() if spec.one_hot is None]
    places |= {f"twins.{name}.ignore": spec.ignore for name, spec in settings.twins.items()}
    if has_data:
        places |= {key: [name] for key, name in (("target", settings.target), ("id", settings.id)) if name is not None}
    for place, wanted in places.items():
        for name in (name for name in wanted if name not in names):
            hint = did_you_mean(name, names)
            if place == "protected" and (indicators := indicators_of(name, frame)):
                hint = f"For a one-hot group, put one_hot = {indicators} under [twins.{name}] in the config."
            raise DataError(f"{place}: {'the data' if has_data else '[columns]'} has no column {name!r}. {hint}")
    reserved = _RESULT_COLUMNS | {f"twin.{name}" for name in names}
    if taken := [name for name in names if name in reserved]:
        raise DataError(f"The data has columns {listing(taken)}, names that the result needs. Drop or rename them.")
    for name, spec in settings.twins.items():
        if settings.target in spec.links:
            raise ConfigError(f"twins.{name}.links: {settings.target!r} is the target, which no twin changes. Drop it.")
    if settings.target in settings.protected:
        raise ConfigError(f"Column {settings.target!r} cannot be both the target and protected. Drop one of the two.")


def _as_trained(dataset: Dataset, model: Model, inputs: list[Any], warnings: list[Notice]) -> Dataset:
    """Settles what a file leaves open by what the model saw in training."""
    known = model.known_values(dataset.frame[inputs])
    changes = alignment.respellings(dataset.frame, known)
    if gaps := alignment.missing_tokens(dataset.frame, known):
        accepted = model.known_values(alignment.respell(gaps, dataset.frame[inputs]))
        for name in (name for name in gaps if pd.isna(accepted.get(name, [])).any()):
            changes[name] = gaps[name] | changes.get(name, {})
            warnings.append(
                Notice("file", f"In {name!r}, {list(gaps[name])} was read as missing, as the model knows it.")
            )
    return dataset.adjusted(partial(alignment.respell, changes)).adjusted(partial(_prepared, model, inputs))


def _prepared(model: Model, inputs: list[Any], frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[inputs] = model.prepare(frame[inputs])
    return frame


def _with_group(group: OneHot, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{group.name: group.levels(frame)})


def _outcomes(cells: pd.Series[Any]) -> list[Any]:
    values = [plain(value) for value in cells.dropna().unique()[: _MAX_CLASSES + 1]]
    return [] if len(values) > _MAX_CLASSES else sorted(values, key=lambda value: (isinstance(value, str), value))


def _suggest(plan: Plan) -> dict[str, dict[str, dict[Any, Any]]]:
    taken = set(plan.twins.columns.tolist())
    suggested = {}
    for attribute in plan.twins.attributes:
        dismissed = {at for at, name in enumerate(plan.schema.names) if name in plan.specs[attribute.name].ignore}
        if links := discover_links(plan.schema, plan.rows, attribute.position, taken | dismissed):
            suggested[attribute.name] = links
            taken |= {plan.schema.names.index(name) for name in links}  # a column can follow only one attribute
    return suggested
