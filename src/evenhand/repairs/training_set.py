"""What every repair is given, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import RepairSpec, SearchSpec
from evenhand.cores.network import Network
from evenhand.cores.onnx_export import to_onnx
from evenhand.models.prepared import PreparedModel
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.repairs.training import Fit, Unsuitable, trainer_of
from evenhand.repairs.variants import Variants
from evenhand.study.study import Study

_LONGEST_REASON = 300


@dataclass(frozen=True, kw_only=True)
class Repaired:
    model: object  # the bytes of an ONNX file, or a model object
    refitted: bool
    needs_protected: bool
    note: str | None = None


@dataclass(frozen=True)
class TrainingSet:
    study: Study  # of the training rows alone
    truth: Array  # the right decision for each row
    outcomes: pd.Series[Any]  # the same, as the model's own labels or values
    spec: RepairSpec
    search: SearchSpec  # for `retrain`; the search of `neurons` takes only its limits
    split: bool  # evenhand split the held-out rows off the data, so the original's weights may have learnt them

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.study.plan.setup.seed, purpose)

    def trainer(self) -> Fit:
        """Raises Unsuitable for a model that cannot be trained."""
        return trainer_of(self.study, self.spec.train, self.rng("training"), afresh=self.split)

    def fit(self, rows: Rows, outcomes: pd.Series[Any]) -> object:
        plan = self.study.plan
        return self.fit_frame(plan.schema.decode(rows, plan.inputs), outcomes)

    def fit_frame(self, inputs: pd.DataFrame, outcomes: pd.Series[Any]) -> object:
        """With `prepare`, the rows go through it, and the new model takes what it returns."""
        model = self.study.plan.model
        train = self.trainer()
        try:
            return train(
                model.features(inputs) if isinstance(model, PreparedModel) else inputs, outcomes.reset_index(drop=True)
            )
        except Exception as error:
            reason = " ".join(str(error).split())[:_LONGEST_REASON]
            raise Unsuitable(
                f"Training failed ({type(error).__name__}: {reason}). Pass your own with --train."
            ) from error

    @cached_property
    def variants(self) -> Variants:
        return Variants.of(self.study.plan)


def portable(model: object) -> object:
    """evenhand's own networks leave as ONNX, so that users can run them without it."""
    return to_onnx(model) if isinstance(model, Network) else model
