"""Tries each repair, and judges it on the held-out rows."""

from __future__ import annotations

import io
from typing import Any

import cloudpickle
import joblib

from evenhand.errors import EvenhandError
from evenhand.numerics.arrays import Array
from evenhand.repairs import judging
from evenhand.repairs.methods import REPAIRS, Repaired, TrainingSet, unrepaired
from evenhand.repairs.training import Unsuitable
from evenhand.study.study import Study, with_model


class _Trial:
    def __init__(self, training: TrainingSet, holdout: Study, truth: Array, *, split: bool) -> None:
        self._training = training
        self._holdout = holdout
        self._truth = truth
        self.split = split
        self.original, self._decisions = judging.assess(holdout, truth, None)
        self.refit: tuple[dict[str, Any], Array] | None = None
        self.files: dict[str, bytes] = {}

    def attempt(self, name: str) -> dict[str, Any]:
        try:
            repaired = REPAIRS[name](self._training)
            file, content = _stored(name, repaired)
            # What is judged is the file, read back as a user would.
            figures, decisions = self._assess(content if file.endswith(".onnx") else joblib.load(io.BytesIO(content)))
            # The original may have seen rows that were split off just now, and would flatter itself on them.
            against_refit = self.split and repaired.refitted
            if against_refit and self.refit is None:
                self.refit = self._assess(unrepaired(self._training).model)
        except (Unsuitable, EvenhandError) as why:
            return {"method": name, "model": None, "accepted": False, "applies": False, "reason": str(why)}
        reference, usual = self.refit if against_refit and self.refit else (self.original, self._decisions)
        loss = 100 * (reference["accuracy"] - figures["accuracy"])
        reason = judging.objection(loss, self._holdout.plan.settings.max_accuracy_loss, decisions, usual)
        self.files[file] = content
        return {
            "method": name,
            "model": file,
            "accepted": reason is None,
            "applies": True,
            "reason": reason,
            "note": self._training.notes.get(name),
            "judged_against": "refit" if against_refit else "original",
            "accuracy_loss": loss,
            "needs_protected": repaired.needs_protected,
            **figures,
        }

    def _assess(self, model: Any) -> tuple[dict[str, Any], Array]:
        return judging.assess(with_model(self._holdout, model), self._truth, self._decisions)


def _stored(name: str, repaired: Repaired) -> tuple[str, bytes]:
    if isinstance(repaired.model, bytes):
        return f"{name}.onnx", repaired.model
    try:
        # joblib reads this too, and it carries along functions that exist only in the user's script.
        return f"{name}.joblib", cloudpickle.dumps(repaired.model)
    except Exception as error:
        raise Unsuitable(f"The repaired model cannot be saved ({error}).") from error
