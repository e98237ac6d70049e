"""Whether an earlier audit measured the same thing as the present test. The gate and the monitor both ask."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.errors import ConfigError
from evenhand.notices import Notice
from evenhand.study.plan import Plan
from evenhand.summary import Decision, Definition, Summary, Value
from evenhand.values import spelling


def check_comparable(earlier: Summary, plan: Plan, favourable: Value, name: str = "The baseline") -> list[Notice]:
    """Raises an error if the rates for the plan's attributes cannot be compared, and returns the warnings."""
    then = earlier["definition"]
    now = plan.twins.definition()
    differences = list(_decision_differences(earlier["decision"], plan.setup.threshold, favourable))
    warnings = []
    for attribute in now:
        if attribute not in then:
            differences.append(f"it does not protect {attribute}")
            continue
        differences += _twin_differences(attribute, then[attribute], now[attribute])
        if not _has_same_values(then[attribute], now[attribute]):
            message = (
                f"The baseline's data held other values of {attribute!r}, which can move the rate by itself. "
                f"Fix them with values under [twins.{attribute}]."
            )
            warnings.append(Notice("baseline", message))
    if differences:
        raise incomparable(name, differences)
    return warnings


def incomparable(name: str, differences: list[str]) -> ConfigError:
    return ConfigError(
        f"{name} has another definition, so its rates cannot be compared: {'; '.join(differences)}. "
        "Audit the earlier model again with today's options."
    )


def _has_same_values(then: Definition, now: Definition) -> bool:
    """As far as can be told: a redacted result gives only the number of its rare values."""
    named = then.get("values", [])
    values = now.get("values", [])
    if "hidden_values" not in then:
        return named == values
    return len(named) + then["hidden_values"] == len(values) and all(value in values for value in named)


def _decision_differences(then: Decision, threshold: float | None, favourable: Value) -> Iterator[str]:
    if then["threshold"] != threshold:
        yield f"its threshold is {'the model default' if then['threshold'] is None else then['threshold']}"
    elif threshold is not None and spelling(favourable) not in map(spelling, (then["favourable"], then["positive"])):
        yield f"its threshold applies to {then['positive']!r}"


def _twin_differences(attribute: str, then: Definition, now: Definition) -> Iterator[str]:
    keys = {*then, *now}
    # Unless the user listed the values, they come from the rows. Other rows are no other definition.
    if now["compare"] != "listed":
        keys -= {"values", "hidden_values", "offsets"}
    for key in sorted(keys):
        if now.get(key) != then.get(key):
            yield f"for {attribute}, {key} is {then.get(key, 'not set')!r}"
