"""Whether an earlier audit measured the same thing as the present test. The gate and the monitor both ask."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.config.deciding import DecisionSpec, amount_of, is_percentage
from evenhand.errors import ConfigError, listing
from evenhand.notices import Notice
from evenhand.report import deciding
from evenhand.report.formats import percent
from evenhand.study.plan import Plan
from evenhand.summary.provenance import Decision, Definition
from evenhand.summary.whole import Summary


def check_comparable(earlier: Summary, plan: Plan, name: str = "The baseline") -> list[Notice]:
    """Raises an error if the rates for the plan's attributes cannot be compared, and returns the warnings."""
    then = earlier["definition"]
    now = plan.twins.definition()
    differences = list(_decision_differences(earlier["decision"], plan.setup))
    warnings = []
    for attribute in now:
        if attribute not in then:
            differences.append(f"it does not protect {attribute}")
            continue
        differences += _twin_differences(attribute, then[attribute], now[attribute])
        if "intervals" in then[attribute] or "intervals" in now[attribute]:
            warnings += _on_intervals(attribute, then[attribute], now[attribute])
        elif not _has_same_values(then[attribute], now[attribute]):
            message = (
                f"The baseline's data held other values of {attribute!r}, which can move the rate by itself. "
                f"Fix them with values under [twins.{attribute}]."
            )
            warnings.append(Notice("baseline", message))
    if differences:
        raise incomparable(name, differences)
    return warnings


def _on_intervals(attribute: str, then: Definition, now: Definition) -> list[Notice]:
    """Two models that are each compared between their own splits have both been tested on every value."""
    if "intervals" in then and "intervals" in now:
        return []
    message = (
        f"Only one of the two runs compared {attribute!r} on every interval between its model's splits. The other "
        "used a grid, which can miss flips."
    )
    return [Notice("baseline", message)]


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


def _decision_differences(then: Decision, now: DecisionSpec) -> Iterator[str]:
    """Each model may have its own cut-offs. But what counts as a flip must be the same."""
    if _size(then.get("tolerance")) != _size(now.tolerance):
        yield f"its tolerance is {deciding.tolerance(then) if 'tolerance' in then else 'not set'}"
    bands = [band["name"] for band in then.get("bands", [])]
    if set(bands) != set(now.bands or []):
        yield f"its bands are {listing(bands) if bands else 'not set'}"


def _size(tolerance: float | str | None) -> tuple[float, bool] | None:
    return None if tolerance is None else (amount_of(tolerance), is_percentage(tolerance))


def own_cut_off(earlier: Summary, now: Decision) -> list[Notice]:
    """Says so where the baseline decides otherwise. A stricter cut-off alone can lower a flip rate."""
    then = earlier["decision"]
    if deciding.rule({**then, "labels": {}}) == deciding.rule({**now, "labels": {}}):
        return []
    message = f"The baseline has its own decision: it was judged by {deciding.rule(then)}."
    if "approval" in earlier and earlier["approval"]["rate"] is not None:
        message += f" Its approval rate was {percent(earlier['approval']['rate'])}."
    return [Notice("baseline-cut-off", message)]


def _twin_differences(attribute: str, then: Definition, now: Definition) -> Iterator[str]:
    keys = {*then, *now}
    # Unless the user listed the values, they come from the rows. Other rows are no other definition.
    if now["compare"] != "listed":
        keys -= {"values", "hidden_values", "offsets", "intervals"}
    for key in sorted(keys):
        if now.get(key) != then.get(key):
            yield f"for {attribute}, {key} is {then.get(key, 'not set')!r}"
