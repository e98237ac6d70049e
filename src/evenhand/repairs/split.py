"""Training rows and held-out rows under one schema."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from evenhand.config import Settings
from evenhand.errors import ConfigError, DataError, listing
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.study.plan import Plan, make_plan
from evenhand.study.study import Study, open_study
from evenhand.study.targets import target_positions
from evenhand.tables.dataset import open_dataset

HELD_OUT_SHARE = 0.3
_MIN_ROWS = 10


def plan_with_holdout(settings: Settings) -> tuple[Plan, Array]:
    """A plan over all rows, and which of them are held out."""
    if settings.target is None:
        raise ConfigError("A repair is trained and judged on true outcomes. Name their column with --target.")
    plan = make_plan(settings, whole=True)
    if settings.holdout is None:
        # Every outcome is split in the same proportion.
        order = np.lexsort(
            (stream(settings.seed, "split").random(len(plan.rows)), target_positions(plan, plan.dataset.frame))
        )
        held = np.zeros(len(order), dtype=bool)
        held[order] = np.diff(np.floor(np.arange(len(order) + 1) * HELD_OUT_SHARE)) > 0
        return plan, held
    derived = [name for name, spec in plan.specs.items() if spec.one_hot is not None]
    train = plan.dataset.frame.drop(columns=derived)
    other = open_dataset(settings.holdout, settings.read, [str(label) for label in train], whole=True).frame
    if absent := [label for label in train if label not in other]:
        raise DataError(f"The held-out rows lack {listing(absent)}. Give them the same columns as the data.")
    for adjust in plan.dataset.adjustments:
        other = adjust(other)
    other = other[list(train)]
    if train.reset_index(drop=True).equals(other.reset_index(drop=True)):
        raise DataError(
            "The held-out rows are the training rows. Give other rows, or drop --holdout to split the data."
        )
    both = pd.concat([train, other], ignore_index=True)
    for label in (label for label in train if isinstance(train[label].dtype, pd.CategoricalDtype)):
        known = train[label].cat.categories
        both[label] = pd.Categorical(
            both[label],
            known.append(pd.Index(both[label].dropna().unique().tolist()).difference(known)),
            train[label].cat.ordered,
        )
    joint = _replanned(plan, both)
    notes = [notice for notice in plan.warnings if notice.code == "file"]
    joint = replace(joint, dataset=replace(joint.dataset, path=plan.dataset.path), warnings=joint.warnings + notes)
    return joint, np.arange(len(both)) >= len(train)


def _replanned(plan: Plan, frame: pd.DataFrame) -> Plan:
    settings = plan.settings.model_copy(update={"model": plan.model, "data": frame, "cache": None})
    return replace(make_plan(settings), settings=plan.settings, loaded=plan.loaded)


def training_study(study: Study, rows: Array) -> Study:
    """A study that knows the marked rows alone, so that no held-out value, bound or text can reach a repair."""
    plan = part(study, rows, "training").plan
    derived = [name for name, spec in plan.specs.items() if spec.one_hot is not None]
    training = open_study(_replanned(plan, plan.dataset.frame.drop(columns=derived)))
    training.subject.rule.labels.update(study.subject.rule.labels)
    return training


def part(study: Study, rows: Array, name: str) -> Study:
    """The study of the marked rows alone."""
    plan = study.plan
    at = np.flatnonzero(rows)
    if len(at) < _MIN_ROWS:
        raise DataError(f"There are only {len(at)} {name} rows with an outcome. A repair needs at least {_MIN_ROWS}.")
    dataset = replace(plan.dataset, frame=plan.dataset.frame.iloc[at], count=len(at), positions=np.arange(len(at)))
    return replace(study, plan=replace(plan, dataset=dataset, rows=plan.rows[at]))
