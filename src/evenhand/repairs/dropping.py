"""The repair `drop`: refits without the strongest driver, then without the next one too, and so on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.repairs.drivers import drivers_of, names_of
from evenhand.repairs.levelling import matching_offset, needs_offset
from evenhand.repairs.neutralising import as_stored
from evenhand.repairs.stored import Neutralised
from evenhand.repairs.training import Unsuitable
from evenhand.repairs.training_set import TrainingSet
from evenhand.repairs.variants import Variants
from evenhand.study.decisions import Answers
from evenhand.study.study import Study

_MOST_STEPS = 8
_EVEN_ODDS = 0.5


class Refit(NamedTuple):
    model: Neutralised
    dropped: list[str]  # in this step and the earlier ones
    needs_protected: bool


class Dropper:
    """A dropped column holds one value for everyone, in training and afterwards.

    So a Pipeline that names the column, feature code and a network all stay as they are.
    """

    def __init__(self, training: TrainingSet, holdout: Study, original: Answers) -> None:
        """`original` has the answers for the held-out rows, whose approval rate each refit is to match."""
        training.trainer()  # a model that cannot be trained is refused before any work
        self._training = training
        self._holdout = holdout
        self._original = original
        self.drivers = drivers_of(training.study)

    def refits(self) -> Iterator[Refit]:
        """At least one. The drivers are ranked anew each time, since another column may take over from the last."""
        study = self._training.study
        plan = study.plan
        read = {position for position in plan.inputs if plan.schema.is_read[position]}
        subject = study.subject
        dropped: list[int] = []
        names: list[str] = []
        for _ in range(_MOST_STEPS):
            strengths = self.drivers.strengths(subject, dropped)
            drivers = [columns for columns, strength in strengths.items() if columns and strength > 0]
            strongest = max(drivers, key=strengths.__getitem__, default=())
            leaves_nothing = read <= {*dropped, *strongest}
            if not strongest or leaves_nothing:
                break
            dropped += strongest
            names = [*names, *names_of(plan, strongest)]
            model = self._without(dropped)
            yield Refit(model, names, needs_protected=not read.difference(dropped).isdisjoint(plan.twins.columns))
            subject = study.with_model(model).subject
        if not dropped:
            raise Unsuitable(
                "Its strongest driver is all that the model reads." if strongest else self.drivers.why_none
            )

    def _without(self, dropped: list[int]) -> Neutralised:
        study = self._training.study
        variant = Variants.typical(study.plan, dropped)
        refitted = self._training.fit_frame(variant.first_of(study.plan.rows), self._training.outcomes)
        model = as_stored(study, variant, refitted)
        if not needs_offset(study.rule):
            return model
        if study.rule.kind == "probabilities":
            model.cut = _EVEN_ODDS  # the offset takes the place of any cut-off that the model has tuned
        return model.with_offset(matching_offset(model, self._holdout, self._original))
