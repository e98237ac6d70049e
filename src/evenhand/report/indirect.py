"""The words for indirect twins."""

from __future__ import annotations

from evenhand.report import deciding
from evenhand.report.formats import between, count, joined, percent
from evenhand.summary.audit import Entry
from evenhand.summary.indirect import Indirect
from evenhand.summary.provenance import Decision

CAVEAT = "This is an estimate under your choice of columns, not a causal or legal finding."

_MOST_DRIVERS = 6
_MOST_HELD_NAMED = 20
_WORTH_A_REMEDY = 0.02  # the people without a counterpart, against those with one


def headline(entry: Entry, decision: Decision) -> str:
    figures = entry["indirect"]
    (name,) = entry["protected"]
    if figures["rate"] is None:
        return f"Indirect: nobody could be given an indirect twin for {name}."
    people = "sampled people" if figures["sampled"] else "people"
    weighted = ", weighted" if "effective_rows" in figures else ""
    text = (
        f"Indirect: an estimated {percent(figures['rate'])} ({count(figures)} {people}{weighted}; 95% interval "
        f"{between(figures['interval'])}) would get {deciding.other_outcome(decision)} with a different {name}, once "
        f"{joined(figures['shifts'])} {'moves' if len(figures['shifts']) == 1 else 'move'} too."
    )
    return f"{text} That is within its floor." if figures["within_floor"] else text


def details(entry: Entry, decision: Decision) -> list[str]:
    figures = entry["indirect"]
    (name,) = entry["protected"]
    said = [direction(name, figures, decision), drivers(name, figures), floor(name, figures)]
    said += [_unmoved(figures), _unread(figures), _held(figures), *left_out(name, figures), unsettled(figures), CAVEAT]
    return [sentence for sentence in said if sentence is not None]


def direction(name: str, figures: Indirect, decision: Decision) -> str | None:
    if not figures["flipped"] or figures["within_floor"]:
        return None
    if not _has_direction(figures):
        return f"To see whom it goes against, {deciding.how_to_give_direction(decision)}."
    group = next((group for group in figures["groups"] if group["group"] == figures["harmed"]), None)
    if group is None:
        return "On balance, no group would clearly do better as members of another."
    return (
        f"It goes against {deciding.group_name(name, group['group'])}: of {group['tested']:,}, "
        f"{group['would_gain']:,} would otherwise get {deciding.better_outcome(decision)}, and "
        f"{group['would_lose']:,} would do worse."
    )


def _has_direction(figures: Indirect) -> bool:
    return any("would_gain" in group for group in figures["groups"])


def drivers(name: str, figures: Indirect) -> str | None:
    """Left out within the floor, where the flips may be noise."""
    if not figures["drivers"] or figures["within_floor"]:
        return None
    listed = figures["drivers"][:_MOST_DRIVERS]
    shares = [f"{driver_name(name, driver['column'])} {share(driver['share'])}" for driver in listed]
    more = ", ..." if len(figures["drivers"]) > len(listed) else "."
    return f"Shares of these flips: {', '.join(shares)}{more}"


def driver_name(name: str, column: str) -> str:
    return f"{name} itself (with any links)" if column == name else column


def share(part: float) -> str:
    return f"{round(100 * part)}%"


def floor(name: str, figures: Indirect) -> str | None:
    if figures["rate"] is None:
        return None
    text = f"With {name} shuffled among similar people, the same method gives {percent(figures['floor'])}: its floor."
    if figures["within_floor"]:
        highest = percent(figures["interval"][1])
        text += f" So no indirect effect is shown, though a rate of up to {highest} is not ruled out."
    return text


def _unmoved(figures: Indirect) -> str | None:
    columns = [each["column"] for each in figures["moved"] if not each["share"]]
    if not columns or not figures["tested"] or "unsettled" in figures:
        return None
    return f"Nobody's {joined(columns, 'or')} moved: given the held columns, the groups do not clearly differ there."


def _unread(figures: Indirect) -> str | None:
    if not (unread := figures["unread"]):
        return None
    return f"The model does not take {joined(unread, 'or')} as input, so no decision turns on moving {_it(unread)}."


def _held(figures: Indirect) -> str:
    named = figures["held"][:_MOST_HELD_NAMED]
    if others := len(figures["held"]) - len(named):
        named.append(f"{others:,} more")
    return f"Held as legitimate grounds: {joined(named) if named else 'no column'}."


def _it(columns: list[str]) -> str:
    return "it" if len(columns) == 1 else "them"


def left_out(name: str, figures: Indirect) -> list[str]:
    counts = figures["left_out"]
    causes = {
        "with no counterpart in another group": counts["no_counterpart"],
        "in groups that are too small": counts["small_group"],
        f"with no {name}": counts["no_group"],
    }
    parts = [f"{people:,} {cause}" for cause, people in causes.items() if people]
    if not parts:
        return []
    sentences = [f"Left out: {joined(parts)}."]
    if (blamed := counts["given_away_by"]) and counts["no_counterpart"] > _WORTH_A_REMEDY * figures["tested"]:
        it = _it(blamed)
        sentences.append(
            f"Holding {joined(blamed)} gives {name} away for many of those without a counterpart. To include them, "
            f"link {it} under [twins.{name}], or add {it} to shifts."
        )
    return sentences


def unsettled(figures: Indirect) -> str | None:
    return f"No limit on this rate can pass, because {figures['unsettled']}." if "unsettled" in figures else None


def group_table(name: str, figures: Indirect) -> list[list[str]]:
    """With the header first."""
    has_direction = _has_direction(figures)
    lines = [[name, "Flips", "Rate", "95% interval", *(["Would do better", "Would do worse"] * has_direction)]]
    for group in figures["groups"]:
        changes = [f"{group['would_gain']:,}", f"{group['would_lose']:,}"] if has_direction else []
        lines.append([group["group"], count(group), percent(group["rate"]), between(group["interval"]), *changes])
    return lines


def column_table(name: str, figures: Indirect) -> list[list[str]]:
    """With the header first."""
    moved = {each["column"]: percent(each["share"]) for each in figures["moved"]}
    shares = {} if figures["within_floor"] else {each["column"]: share(each["share"]) for each in figures["drivers"]}
    lines = [["Column", "People whose value moves", "Share of the flips"]]
    for column in shares | moved:
        lines.append([driver_name(name, column), moved.get(column, "all"), shares.get(column, "n/a")])
    return lines
