"""Follows the data's columns through a Pipeline, and asks each encoder on the way which values it knows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from evenhand.models.adapters import boosters, other_encoders, pipelines
from evenhand.models.adapters.libraries import Estimator, Table, is_exactly
from evenhand.models.adapters.pipelines import Branch
from evenhand.tables.frames import one_of_each

Origins: TypeAlias = list[Hashable | None]
"""For each column of a table inside the Pipeline, the label of the data's column that it came from, if known."""

_BRANCH_SEPARATOR = "__"  # a ColumnTransformer names its outputs "branch__column"

_COMMITTEES = ("sklearn.ensemble.VotingClassifier", "sklearn.ensemble.StackingClassifier")
_HISTOGRAM_BOOSTERS = (
    "sklearn.ensemble.HistGradientBoostingClassifier",
    "sklearn.ensemble.HistGradientBoostingRegressor",
)


def known_values(steps: list[Estimator], frame: pd.DataFrame) -> dict[str, list[Any]]:
    """For each of the frame's columns that reaches an encoder, the values that the encoder saw in training."""
    few_rows = one_of_each(frame)
    walk = _Walk(few_rows)
    walk.follow(steps, few_rows, list(frame.columns))
    return walk.known


class _Walk:
    """One pass of the data through a Pipeline, which collects the known values by column name in `known`."""

    def __init__(self, data: pd.DataFrame) -> None:
        self._data = data
        self.known: dict[str, list[Any]] = {}

    def follow(self, steps: list[Estimator], table: Table, origins: Origins) -> None:
        """Passes the table through the steps, for as long as its columns can be traced back to the data's."""
        *transformers, last = [inner for step in steps for inner in pipelines.flattened(step)]
        for step in transformers:
            cells = pd.DataFrame(table)
            self._ask(step, cells, origins)
            if hasattr(step, "categories_"):  # an encoder, after which there are only codes
                return
            try:
                table = step.transform(table)
            except (Exception, SystemExit):  # the set-up's first real call reports this, with the model's own message
                return
            traced = self._origins_after(step, cells, origins, table)
            if traced is None:
                return
            # A column with known values has been encoded. A later step can know only about its codes.
            origins = [None if str(origin) in self.known else origin for origin in traced]
        self._ask(last, pd.DataFrame(table), origins)

    def _ask(self, step: Estimator, cells: pd.DataFrame, origins: Origins) -> None:
        """Records what the step knows about the cells that it is given, and what the estimators inside it know."""
        for position, categories in _categories(step, cells).items():
            if position < len(origins) and origins[position] is not None:
                self._record(self._data[origins[position]], cells.iloc[:, position], categories)
        for inner, positions in _inner_estimators(step, cells):
            self.follow([inner], cells.iloc[:, positions], [origins[position] for position in positions])

    def _record(self, original: pd.Series[Any], arriving: pd.Series[Any], categories: list[Any]) -> None:
        """`original` is the data's column, and `arriving` is what has become of it on its way to the encoder."""
        present = original.notna().to_numpy()
        accepted = arriving.isin(categories).to_numpy()
        is_unchanged = original[present].tolist() == arriving[present].tolist()
        if is_unchanged:
            # An imputer may have filled the gaps with a value that the encoder knows.
            accepts_gaps = accepted[~present].any()
            self.known[str(original.name)] = categories + ([np.nan] if accepts_gaps else [])
        elif not pd.api.types.is_numeric_dtype(original):
            # An earlier step rewrote the text, say to lower case, so the encoder's own list would not match the data.
            self.known[str(original.name)] = original[accepted].unique().tolist()

    def _origins_after(self, step: Estimator, cells: pd.DataFrame, origins: Origins, output: Table) -> Origins | None:
        """The origins of the step's output, or None if they cannot be told."""
        if isinstance(output, pd.DataFrame):
            names = [str(name).rpartition(_BRANCH_SEPARATOR)[2] for name in output.columns]
            return [name if name in self._data.columns else None for name in names]
        if not isinstance(output, np.ndarray):
            return None
        if pipelines.is_column_transformer(step):
            return _rearranged(step, cells, origins, output.shape[1])
        keeps_its_columns = output.shape[1:] == (len(origins),) and is_exactly(step, *pipelines.BY_COLUMN)
        return origins if keeps_its_columns else None


def _categories(step: Estimator, cells: pd.DataFrame) -> boosters.Categories:
    if boosters.library_of(step):
        return boosters.categories(step, cells)
    if is_exactly(step, *pipelines.ENCODERS) and hasattr(step, "categories_"):
        return {position: values.tolist() for position, values in enumerate(step.categories_)}
    return other_encoders.categories(step, cells)


def _rearranged(column_transformer: Estimator, cells: pd.DataFrame, origins: Origins, width: int) -> Origins:
    """The origins of a ColumnTransformer's `width` outputs. They are known where a branch maps columns one to one."""
    outputs_of_branch = {
        id(transformer): column_transformer.output_indices_[name]
        for name, transformer, _ in column_transformer.transformers_
    }
    rearranged: Origins = [None] * width
    for transformer, positions in branches_on(column_transformer, cells):
        outputs = outputs_of_branch[id(transformer)]
        if outputs.stop - outputs.start == len(positions) and pipelines.works_by_column(transformer):
            rearranged[outputs] = [origins[position] for position in positions]
    return rearranged


def _inner_estimators(step: Estimator, cells: pd.DataFrame) -> list[Branch]:
    """The estimators inside a step, each with the positions of the cells' columns that it reads."""
    if pipelines.is_column_transformer(step):
        return branches_on(step, cells)
    every_column = list(range(cells.shape[1]))
    return [Branch(member, every_column) for member in _members(step)]


def branches_on(column_transformer: Estimator, cells: pd.DataFrame) -> list[Branch]:
    """The branches, with their columns found by name if possible, since the order may differ from training."""
    trained_on = getattr(column_transformer, "feature_names_in_", None)
    present = list(cells.columns)
    found = []
    for transformer, positions in pipelines.branches(column_transformer):
        names = None if trained_on is None else [trained_on[position] for position in positions]
        if names is not None and all(name in present for name in names):
            found.append(Branch(transformer, [present.index(name) for name in names]))
        elif max(positions) < len(present):
            found.append(Branch(transformer, positions))
    return found


def _members(step: Estimator) -> list[Estimator]:
    """The estimators to which a step hands all of its columns."""
    if is_exactly(step, "sklearn.pipeline.FeatureUnion"):
        return [transformer for _, transformer in step.transformer_list]
    if (inner := pipelines.wrapped_by(step)) is not None:
        return [inner]
    if is_exactly(step, *_COMMITTEES):
        return list(step.estimators_)
    if is_exactly(step, *_HISTOGRAM_BOOSTERS) and step._preprocessor is not None:
        return [step._preprocessor]  # the encoder of its native categories
    return other_encoders.members(step)
