"""Tries each repair, and judges it on the held-out rows."""

from __future__ import annotations

import io
from functools import cached_property

import cloudpickle
import joblib

from evenhand.errors import EvenhandError
from evenhand.notices import Notice
from evenhand.repairs.disparities import is_less_discriminatory, unevenness
from evenhand.repairs.dropping import Dropper, Refit
from evenhand.repairs.judging import Assessed, Cost, Judge, objection
from evenhand.repairs.methods import DROP, REPAIRS, unrepaired
from evenhand.repairs.stored import Neutralised
from evenhand.repairs.training import Unsuitable
from evenhand.repairs.training_set import Repaired, TrainingSet
from evenhand.study.study import Study
from evenhand.study.targets import LOGARITHMS_REMEDY, are_logarithms
from evenhand.summary.repairs import Assessment, Repair, Step, TradeOff


class Comparison:
    """The original, each repair and, where it is needed, an unrepaired refit, all put through the same test."""

    def __init__(self, training: TrainingSet, holdout: Study, judge: Judge) -> None:
        self._training = training
        self._holdout = holdout
        self._judge = judge
        self._split = training.split
        self._original = judge.assess(holdout)
        self.refit: Assessment | None = None  # set once a repair has been judged against it
        self.files: dict[str, bytes] = {}

    @property
    def original(self) -> Assessment:
        return self._original.figures

    def warnings(self) -> list[Notice]:
        outputs = self._original.answers.scores
        values = self._judge.values
        if self._holdout.rule.kind != "values" or outputs is None or values is None:
            return []
        if not are_logarithms(outputs, values):
            return []
        message = (
            f"The outputs look like logarithms of {self._holdout.plan.target!r}, so errors against it mean nothing, "
            f"and a refitted model answers on another scale. {LOGARITHMS_REMEDY}."
        )
        return [Notice("log-output", message)]

    def attempt(self, method: str) -> Repair:
        trade_off: TradeOff = {}
        try:
            if method == DROP:
                repaired, trade_off = self._best_drop()
            else:
                repaired = REPAIRS[method](self._training)
            file, content = _as_file(method, repaired)
            # What is judged is the file, read back as a user would.
            figures, _, outcomes = self._assess(read_back(file, content))
            # The original may have seen rows that were split off just now, and would flatter itself on them.
            against_refit = self._split and repaired.refitted
            reference = self._refit if against_refit else self._original
        except (Unsuitable, EvenhandError) as why:
            return {"method": method, "model": None, "accepted": False, "applies": False, "reason": str(why)}
        if against_refit:
            self.refit = reference.figures
        cost = Cost.of(figures, reference.figures)
        reason = objection(cost, self._training.spec.max_accuracy_loss, outcomes, reference.outcomes)
        if isinstance(repaired.model, Neutralised):  # under `top`, its cut-off is known only now
            repaired.model.decision = figures["decision"]
            _, content = _as_file(method, repaired)
        self.files[file] = content
        return {
            "method": method,
            "model": file,
            "accepted": reason is None,
            "applies": True,
            "reason": reason,
            "note": repaired.note,
            "judged_against": "refit" if against_refit else "original",
            "accuracy_loss": cost.accuracy_loss,
            "error_rise": cost.error_rise,
            "needs_protected": repaired.needs_protected,
            **figures,
            **trade_off,
        }

    def _best_drop(self) -> tuple[Repaired, TradeOff]:
        """The least discriminatory of the accepted steps, or else the first."""
        dropper = Dropper(self._training, self._holdout, self._original.answers)
        tried: list[tuple[Step, Refit]] = []
        note = None
        try:
            for refit in dropper.refits():
                tried.append((self._step(refit), refit))
        except (Unsuitable, EvenhandError) as why:
            if not tried:
                raise
            note = f"It stopped after step {len(tried)}. {why}"
        accepted = [(step, refit) for step, refit in tried if step["accepted"]]
        better = [
            (step, refit) for step, refit in accepted if is_less_discriminatory(step, self._match_for_refits.figures)
        ]
        step, refit = min(better or accepted or tried[:1], key=lambda pair: unevenness(pair[0]))
        step["chosen"] = True
        repaired = Repaired(model=refit.model, refitted=True, needs_protected=refit.needs_protected, note=note)
        return repaired, {"ranked_by": dropper.drivers.ranked_by, "steps": [step for step, _ in tried]}

    def _step(self, refit: Refit) -> Step:
        figures, _, outcomes = self._judge.performance(self._holdout.with_model(refit.model))
        reference = self._match_for_refits
        cost = Cost.of(figures, reference.figures)
        reason = objection(cost, self._training.spec.max_accuracy_loss, outcomes, reference.outcomes)
        return {
            "dropped": refit.dropped,
            "offset": refit.model.offset,
            "accuracy_loss": cost.accuracy_loss,
            "error_rise": cost.error_rise,
            "accepted": reason is None,
            "chosen": False,
            **figures,
        }

    @property
    def _match_for_refits(self) -> Assessed:
        return self._refit if self._split else self._original

    @cached_property
    def _refit(self) -> Assessed:
        return self._assess(unrepaired(self._training))

    def _assess(self, model: object) -> Assessed:
        return self._judge.assess(self._holdout.with_model(model), self._original.answers)


def read_back(file: str, content: bytes) -> object:
    return content if file.endswith(".onnx") else joblib.load(io.BytesIO(content))


def _as_file(method: str, repaired: Repaired) -> tuple[str, bytes]:
    if isinstance(repaired.model, bytes):
        return f"{method}.onnx", repaired.model
    try:
        # joblib reads this too, and it carries along functions that exist only in the user's script.
        return f"{method}.joblib", cloudpickle.dumps(repaired.model)
    except Exception as error:
        raise Unsuitable(f"The repaired model cannot be saved ({error}).") from error
