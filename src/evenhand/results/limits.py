"""The gate's limits, checked against the plan before the first query."""

from __future__ import annotations

from typing import get_args

from evenhand.config import GateSpec
from evenhand.config.sections import AttributeLimits
from evenhand.doubts import NEVER_ACCEPTED, DoubtCode
from evenhand.errors import ConfigError, did_you_mean
from evenhand.measure.approving import require_approval
from evenhand.measure.impact import check_references
from evenhand.notices import Notice
from evenhand.study.plan import Plan


def limits_for(spec: GateSpec, plan: Plan) -> GateSpec:
    """The limits under the plan's names for the attributes. One that applies to nothing is an error."""
    if spec.max_increase is not None and spec.baseline is None:
        raise ConfigError("--max-increase needs an earlier result. Name it with --baseline.")
    for name in spec.accept:
        _check_acceptable(name)
    by_attribute = {}
    for name, limits in spec.limits.items():
        attribute = plan.aliases.get(name, name)
        if attribute not in plan.twins.names:
            hint = did_you_mean(name, plan.twins.names)
            raise ConfigError(f"limits.{name}: that column is not protected here. {hint}")
        if attribute in by_attribute:
            raise ConfigError(f"limits.{name}: column {attribute!r} has limits by name and by position. Keep one.")
        if limits.max_increase is not None and spec.baseline is None:
            raise ConfigError(f"limits.{name}.max_increase needs an earlier result. Name it with --baseline.")
        if limits.max_indirect_rate is not None and not plan.specs[attribute].shifts:
            raise _without_shifts(f"limits.{name}.max_indirect_rate", attribute)
        by_attribute[attribute] = limits
    check_references(plan)
    if any(limits.min_impact_ratio is not None for limits in (spec, *by_attribute.values())):
        require_approval(plan)
    return spec.changed(limits=_with_indirect_limits(by_attribute, spec.max_indirect_rate, plan))


def _with_indirect_limits(
    by_attribute: dict[str, AttributeLimits], general: float | None, plan: Plan
) -> dict[str, AttributeLimits]:
    """Each attribute with shifts gets the limit as its own, so that it is checked even if its rate is missing."""
    if general is None:
        return by_attribute
    shifting = [name for name, twins in plan.specs.items() if twins.shifts]
    if not shifting:
        raise _without_shifts("max_indirect_rate", plan.twins.names[0])
    own = {name: by_attribute.get(name, AttributeLimits()) for name in shifting}
    lacking = [name for name in shifting if own[name].max_indirect_rate is None]
    return by_attribute | {name: own[name].changed(max_indirect_rate=general) for name in lacking}


def _without_shifts(key: str, attribute: str) -> ConfigError:
    return ConfigError(
        f"{key} needs indirect twins. Name the columns that move, as shifts = [...] under [twins.{attribute}]."
    )


def _check_acceptable(name: str) -> None:
    code, _, _ = name.partition(":")
    if code == NEVER_ACCEPTED:
        raise ConfigError("accept: a run that did not finish cannot be accepted. Run it again.")
    if code not in get_args(DoubtCode):
        raise ConfigError(f"accept: there is no doubt called {code!r}. {did_you_mean(code, get_args(DoubtCode))}")


def looser_limits(spec: GateSpec) -> list[Notice]:
    """An attribute's own limit wins, which is easy to miss when it comes from a config and the other from a flag."""
    notices = []
    for name, limits in spec.limits.items():
        for kind, own in limits.model_dump(exclude_none=True).items():
            general = getattr(spec, kind)
            if general is not None and (own < general if kind == "min_impact_ratio" else own > general):
                message = (
                    f"{name!r} is held to {kind} = {own:g} from [limits.{name}], which is looser than the general "
                    f"{general:g}. Remove it there if the general limit should apply."
                )
                notices.append(Notice("looser-limit", message))
    return notices


def limits_of(protected: list[str], spec: GateSpec) -> AttributeLimits:
    """An attribute's own limit replaces the general one of the same kind."""
    own = spec.limits.get(protected[0]) if len(protected) == 1 else None
    return spec if own is None else spec.changed(**own.model_dump(exclude_none=True))
