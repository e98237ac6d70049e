"""What a model without flips may still do to a group: its indirect rate and its impact ratio."""

from __future__ import annotations

from evenhand.indirect.choice import choices
from evenhand.indirect.estimate import Estimate
from evenhand.indirect.twins import make_twins, rows_to_use
from evenhand.measure.impact import check_references, impact_on_rows
from evenhand.study.decisions import Answers
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.summary.indirect import Indirect
from evenhand.summary.repairs import Disparity, IndirectRate, Performance

_NOTABLE_RISE = 0.02  # of an impact ratio
_NOTABLE_FALL = 0.01
_NARROWER = 0.9  # of a gap in mean output


class Disparities:
    """The indirect twins are made once, so that every model meets the same ones."""

    def __init__(self, holdout: Study) -> None:
        plan = holdout.plan
        rows = plan.rows[rows_to_use(plan)]
        self._twins = {name: make_twins(plan, choice, rows) for name, choice in choices(plan).items()}

    def of(self, study: Study, answers: Answers) -> list[Disparity]:
        """One for each attribute. `answers` are those of the study's model for the held-out rows."""
        return [self._of_attribute(name, study, answers) for name in study.plan.twins.names]

    def _of_attribute(self, name: str, study: Study, answers: Answers) -> Disparity:
        disparity: Disparity = {"protected": name, "impact_ratio": None}
        if name in self._twins:
            disparity["indirect"] = _rate_alone(Estimate(study.subject, self._twins[name]).figures(with_drivers=False))
        if not study.rule.approved:
            return disparity
        impact = impact_on_rows(study.plan, [name], study.plan.rows, study.rule.approves(answers.decisions))
        lowest = impact["lowest"]
        if lowest is None:
            disparity["unsettled"] = impact["unsettled"]
        else:
            disparity["impact_ratio"] = lowest["ratio"]
            disparity["impact_interval"] = lowest["interval"]
            disparity["group"] = lowest["group"]
            disparity["reference"] = impact["reference"]
        return disparity


def check_options(plan: Plan) -> None:
    """Refuses wrong `shifts` and references. That needs all rows, since a part of them may lack a group."""
    choices(plan)
    check_references(plan)


def _rate_alone(figures: Indirect) -> IndirectRate:
    kept: IndirectRate = {
        "tested": figures["tested"],
        "flipped": figures["flipped"],
        "rate": figures["rate"],
        "interval": figures["interval"],
        "floor": figures["floor"],
        "within_floor": figures["within_floor"],
    }
    if "effective_rows" in figures:
        kept["effective_rows"] = figures["effective_rows"]
    if "unsettled" in figures:
        kept["unsettled"] = figures["unsettled"]
    return kept


def unevenness(model: Performance) -> tuple[float, float, float]:
    """Sorts models from the least discriminatory: by indirect rate, then by impact ratio or by gap in mean output."""
    disparities = model["disparities"]
    indirect = sum(each["indirect"]["rate"] or 0 for each in disparities if "indirect" in each)
    return indirect, -min(map(_ratio, disparities)), _output_gap(model)


def is_less_discriminatory(model: Performance, unrepaired: Performance) -> bool:
    """Whether the model clearly narrows a disparity of the unrepaired one's, and lowers no impact ratio."""
    pairs = list(zip(unrepaired["disparities"], model["disparities"], strict=True))
    if any(_ratio(after) < _ratio(before) - _NOTABLE_FALL for before, after in pairs):
        return False
    if with_twins := [(before["indirect"], after["indirect"]) for before, after in pairs if "indirect" in before]:
        return any(_has_fallen(before, after) for before, after in with_twins)
    if _output_gap(unrepaired):
        return _output_gap(model) < _NARROWER * _output_gap(unrepaired)
    return any(_has_risen(before, after) for before, after in pairs)


def _has_fallen(before: IndirectRate, after: IndirectRate) -> bool:
    return not before["within_floor"] and after["rate"] is not None and after["rate"] < before["interval"][0]


def _has_risen(before: Disparity, after: Disparity) -> bool:
    _, highest = before.get("impact_interval", [None, None])
    was_uneven = highest is not None and highest < 1
    return was_uneven and _ratio(after) >= _ratio(before) + _NOTABLE_RISE


def _ratio(disparity: Disparity) -> float:
    """Against a named reference a ratio may pass 1, which is no better than 1."""
    return min(disparity["impact_ratio"] or 0, 1)


def _output_gap(model: Performance) -> float:
    """0 unless the decision is a tolerance."""
    return sum(gaps.get("mean_output") or 0 for gaps in model["gaps"])
