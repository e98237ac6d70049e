"""Training rows and held-out rows under one schema."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from evenhand.config import Setup
from evenhand.errors import ConfigError, DataError, listing
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.study.demographics import with_demographics
from evenhand.study.plan import Plan, make_plan
from evenhand.study.study import Study, open_study
from evenhand.study.targets import target_positions
from evenhand.tables import alignment
from evenhand.tables.dataset import open_dataset

HELD_OUT_SHARE = 0.3
_MIN_ROWS = 10


def plan_with_holdout(setup: Setup, holdout: object | None) -> tuple[Plan, Array]:
    """A plan over all rows, and which of them are held out."""
    if setup.target is None:
        raise ConfigError("A repair is trained and judged on true outcomes. Name their column with --target.")
    plan = make_plan(setup, whole=True)
    if holdout is None:
        return plan, _split_off(plan)
    training_rows = _as_given(plan)
    held_out_rows, join_notices = _read_holdout(plan, holdout, training_rows)
    both = _stacked(training_rows, held_out_rows)
    joint = _replanned(plan, both)
    of_training = [] if plan.demographics is None else plan.demographics.notices
    on_reading = [notice for notice in plan.warnings if notice.code == "file"] + of_training + join_notices
    dataset = replace(joint.dataset, path=plan.dataset.path)
    joint = replace(joint, dataset=dataset, warnings=joint.warnings + list(dict.fromkeys(on_reading)))
    return joint, np.arange(len(both)) >= len(training_rows)


def _split_off(plan: Plan) -> Array:
    """Takes evenly spaced rows from a list that is sorted by outcome, so that each outcome is split alike."""
    shuffle = stream(plan.setup.seed, "split").random(len(plan.rows))
    by_outcome = np.lexsort((shuffle, target_positions(plan, plan.dataset.frame)))
    taken_so_far = np.floor(np.arange(len(by_outcome) + 1) * HELD_OUT_SHARE)
    held_out = np.zeros(len(by_outcome), dtype=bool)
    held_out[by_outcome] = np.diff(taken_so_far) > 0
    return held_out


def _read_holdout(plan: Plan, holdout: object, training_rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Notice]]:
    labels = list(training_rows)
    training = plan.dataset
    names = training.tidied_names(map(str, labels))
    numbers = training.tidied_names(map(str, training_rows.select_dtypes("number")))
    dataset = open_dataset(holdout, training.read, names, whole=True, strict=numbers).with_names(training.renamed)
    notices = []
    if plan.demographics is not None and not set(plan.demographics.columns) <= set(dataset.frame):
        dataset, joined = with_demographics(dataset, plan.setup, plan.demographics.columns, "the holdout")
        notices = [] if joined is None else joined.notices
    frame = dataset.frame
    if absent := [label for label in labels if label not in frame]:
        raise DataError(f"The held-out rows lack {listing(absent)}. Give them the same columns as the data.")
    # The training rows may have kept a padding that these lack.
    untidied = [training.renamed.get(name, name) for name in training.read.cells]
    spellings = {name: training_rows[name].unique().tolist() for name in untidied if name in training_rows}
    frame = alignment.respell(alignment.respellings(frame, spellings), frame)
    for adjust in training.adjustments:
        frame = adjust(frame)
    frame = frame[labels]
    if training_rows.reset_index(drop=True).equals(frame.reset_index(drop=True)):
        raise DataError(
            "The held-out rows are the training rows. Give other rows, or drop --holdout to split the data."
        )
    return frame, notices


def _stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """A categorical column keeps the first frame's codes, which the model may rely on. New values follow them."""
    both = pd.concat([first, second], ignore_index=True)
    for label, dtype in first.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            occurring = pd.Index(both[label].dropna().unique().tolist())
            categories = dtype.categories.append(occurring.difference(dtype.categories))
            both[label] = pd.Categorical(both[label], categories, bool(dtype.ordered))
    return both


def _as_given(plan: Plan) -> pd.DataFrame:
    """The plan's table without the columns that planning added for one-hot groups and for probabilities."""
    added = [name for name, spec in plan.specs.items() if spec.one_hot is not None]
    added += [name for name, probabilities in plan.probabilities.items() if probabilities.stands_in]
    return plan.dataset.frame.drop(columns=added)


def _replanned(plan: Plan, frame: pd.DataFrame) -> Plan:
    setup = plan.setup.changed(model=plan.model, data=frame, cache=None)
    if plan.demographics is not None:  # the frame has their columns now, and the model must still not get them
        setup = setup.changed(demographics=None, inputs=[plan.schema.names[position] for position in plan.inputs])
    fresh = make_plan(setup)
    return replace(fresh, setup=plan.setup, loaded=plan.loaded, aliases=plan.aliases, demographics=plan.demographics)


def training_study(study: Study, marked: Array) -> Study:
    """A study that knows the marked rows alone, so that no held-out value, bound or text can reach a repair."""
    plan = part(study, marked, "training").plan
    training = open_study(_replanned(plan, _as_given(plan)))
    training.rule.by_class.learn(study.rule.by_class.labels)
    return training


def judging_study(study: Study, marked: Array) -> Study:
    """Under `top`, each model is cut where it selects that share of the held-out rows, the original too."""
    held_out = part(study, marked, "held-out")
    return held_out if study.rule.top is None else open_study(held_out.plan)


def part(study: Study, marked: Array, name: str) -> Study:
    """The study of the marked rows, in the domain of all rows."""
    plan = study.plan
    positions = np.flatnonzero(marked)
    count = len(positions)
    if count < _MIN_ROWS:
        raise DataError(f"There are only {count} {name} rows with an outcome. A repair needs at least {_MIN_ROWS}.")
    dataset = replace(plan.dataset, frame=plan.dataset.frame.iloc[positions], count=count, positions=np.arange(count))
    return replace(study, plan=replace(plan, dataset=dataset, rows=plan.rows[positions]))
