"""Decides rows by a model and the rule that a result has stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import load_config
from evenhand.config.deciding import KINDS
from evenhand.errors import DataError, listing
from evenhand.models.base import Model, Wrapper
from evenhand.models.loading import LoadOptions, adapt
from evenhand.study.asking import Decider
from evenhand.study.stored_rule import rule_of
from evenhand.summary.provenance import Decision
from evenhand.summary.repairs import AppliedRepair
from evenhand.summary.whole import Summary
from evenhand.tables.frames import as_frame


def load_options(summary: Summary, http: Mapping[str, object]) -> LoadOptions:
    """As when the model was tested. The keys of `http` stand in for the recorded ones."""
    settings = summary["settings"]
    recorded = settings.get("http")
    as_tested = load_config(
        data=np.empty((0, 0)) if summary["data"]["array"] else None,
        http={**recorded, **http} if isinstance(recorded, dict) else http,
        output=settings.get("output"),
        **{kind: settings.get(kind) for kind in KINDS},
    )
    return LoadOptions.of(as_tested)


def decider_of(model: Model, decision: Decision) -> Decider:
    return Decider(model, rule_of(decision, logits=model.output == "logits"), wants_scores=False)


def decisions_of(model: Model, decision: Decision, frame: pd.DataFrame) -> pd.Series[Any]:
    """`frame` holds just the model's inputs. The result has its index."""
    decider = decider_of(model, decision)
    answers = decider.ask_frame(frame.reset_index(drop=True))
    return decider.rule.named(answers).set_axis(frame.index).rename("decision")


def repaired_decisions(model: object, repair: AppliedRepair, summary: Summary, rows: Any) -> pd.Series[Any]:
    """`model` is the repair's file, read back. A caller's `rows` may have other columns too."""
    if "decision" not in repair:
        raise DataError("This result is from an earlier evenhand, and holds no decision for its models. Repair again.")
    # A model that works out a formula also takes what that reads.
    inputs = list(model.feature_names_in_) if isinstance(model, Wrapper) else summary["model"]["inputs"]
    frame = as_frame(rows)
    if isinstance(rows, np.ndarray) and frame.shape[1] == len(inputs):
        frame = frame.set_axis(inputs, axis=1)
    absent = [label for label in inputs if label not in frame]
    if absent and not isinstance(model, Wrapper):  # which can do without the columns that it sets
        raise DataError(f"The repaired model wants {listing(absent)}, which the rows lack.")
    options = load_options(summary, {})
    if isinstance(model, bytes) and repair["decision"]["kind"] == "probabilities":
        options = replace(options, output=None)  # a repaired network's file gives probabilities, and says so
    return decisions_of(adapt(model, options), repair["decision"], frame[[each for each in inputs if each in frame]])
