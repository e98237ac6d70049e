"""The words for the decision that was tested, and for the figures that only some kinds of decision have."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.config.deciding import is_percentage
from evenhand.report import shortening
from evenhand.report.formats import amount, as_given, joined, percent, printable
from evenhand.study.decisions import as_list
from evenhand.study.ranking import top_rank
from evenhand.summary.audit import Entry
from evenhand.summary.basics import Value
from evenhand.summary.figures import Approval, DecisionCount, Move, OutputChanges
from evenhand.summary.provenance import Decision
from evenhand.values import readable

_PRIOR_ROWS = 50  # added to each group's size when groups are ranked, so that a tiny one cannot lead by a fluke
_MOST_DECISIONS = 8
_ROUNDING = 1e-6  # of the outputs
_LAST_BITS = 1e-12  # a score this close to a cut-off is shown as lying on it
_USUAL_CUT_OFF = 0.5  # of a classifier that decides by itself
_STANDARD_ERRORS = 3  # not the usual 2, since the group that pays more is picked from among several
_QUANTILE_TITLES = ["5th percentile", "25th", "Median", "75th", "95th"]


def name(decision: Decision, label: Value) -> str:
    """A decision as people read it. Several are joined by "or"."""
    if "tolerance" in decision and isinstance(label, float):
        return amount(label)
    return joined([printable(readable(each, decision.get("labels", {}))) for each in as_list(label) or [None]], "or")


def has_direction(decision: Decision) -> bool:
    """Whether the user has said which outcome is the good one. Nothing may be called a gain or a harm without that."""
    return decision["favourable"] is not None or "lower_is_better" in decision


def how_to_give_direction(decision: Decision) -> str:
    """An instruction, without its capital and its full stop."""
    if decision["kind"] == "values" or "bands" in decision or "tolerance" in decision:
        return "say which way is better, with --lower-is-better or --higher-is-better"
    return "name the good outcome with --favourable"


def knows_approval(decision: Decision) -> bool:
    """`top` selects, whichever way is better."""
    return has_direction(decision) or "top" in decision


def gap_name(decision: Decision) -> str:
    """For the gap between the groups' shares of the decision that is counted."""
    if knows_approval(decision) or decision["positive"] is None:
        return "approval gap"
    return f"gap in getting {approval_name(decision, quoted=False)}"


def score(decision: Decision, value: float | None, decimals: int = 2) -> str:
    """With more decimals where rounding would put it on a cut-off, or beyond one, against the decision beside it."""
    assert value is not None
    if "top" in decision and printable(value) == printable(decision["threshold"]):
        return printable(value)  # as the cut-off itself is written
    if "top" in decision and decision["kind"] == "probabilities":
        decimals = 4  # its cut-off often lies where scores crowd together, near 0 or 1
    others = [cut_off for cut_off in _cut_offs(decision) if abs(value - cut_off) > _LAST_BITS]
    while any((round(value, decimals) - cut_off) * (value - cut_off) <= 0 for cut_off in others):
        decimals += 1
    return f"{value:.{decimals}f}"


def _cut_offs(decision: Decision) -> list[float]:
    if "bands" in decision:
        return [band["edge"] for band in decision["bands"][1:] if band["edge"] is not None]
    if decision["threshold"] is not None:
        return [decision["threshold"]]
    return [_USUAL_CUT_OFF] if decision["kind"] == "probabilities" else []


def approval_name(decision: Decision, *, quoted: bool = True) -> str:
    """Completes "... rows get". A regressor's two decisions are called 0 and 1, which would tell a reader nothing."""
    names = [readable(label, decision.get("labels", {})) for label in as_list(decision["positive"])]
    if decision["kind"] == "values" and decision["threshold"] is not None and names in ([0], [1]):
        return f"an output {_approving_side(decision)}"
    return joined([repr(each) if quoted else printable(each) for each in names or [None]], "or")


def _approving_side(decision: Decision) -> str:
    is_low = decision.get("lower_is_better") or (decision["kind"] == "values" and decision["positive"] == 0)
    low_side = "at or below" if "top" in decision else "below"
    cut_off = printable(decision["threshold"]) if "top" in decision else as_given(decision["threshold"])
    return f"{low_side if is_low else 'at or above'} {cut_off}"


def rule(decision: Decision) -> str:
    """Completes "The model was judged by"."""
    score = "the model's output"
    if decision["kind"] != "values":
        score = f"the probability of {name(decision, decision.get('scored', decision['positive']))}"
    better = ""
    if "lower_is_better" in decision:
        better = f" ({'lower' if decision['lower_is_better'] else 'higher'} is better)"
    if "tolerance" in decision:
        return f"a change of more than {tolerance(decision)} in {score}{better}"
    if "bands" in decision:
        return f"bands of {score}{better}: {', '.join(_bands(decision))}"
    if decision["threshold"] is None:
        return "the model's own decision"
    text = f"{score} {_approving_side(decision)}"
    if "top" in decision:
        return f"{text}, the cut-off for the top {100 * decision['top']:g}% of the real rows{better}"
    return text + better


def _bands(decision: Decision) -> Iterator[str]:
    bands = decision["bands"]
    yield f"{name(decision, bands[0]['name'])} below {as_given(bands[1]['edge'])}"
    yield from (f"{name(decision, band['name'])} from {as_given(band['edge'])}" for band in bands[1:])


def tolerance(decision: Decision) -> str:
    given = decision["tolerance"]
    return given if isinstance(given, str) else as_given(given)


def other_outcome(decision: Decision) -> str:
    """What a row that flips "would get"."""
    if "tolerance" in decision:
        return f"an output that differs by more than {tolerance(decision)}"
    return "another band" if "bands" in decision else "another decision"


def better_outcome(decision: Decision) -> str:
    """What a row that would gain "would otherwise get"."""
    if "tolerance" in decision:
        return f"an output more than {tolerance(decision)} {'lower' if decision['lower_is_better'] else 'higher'}"
    return "a better band" if "bands" in decision else approval_name(decision)


def group_name(attribute: str, group: str) -> str:
    is_a_number = group[:1].isdigit()
    return f"{attribute} {group}" if is_a_number else group


def approval(figures: Approval, decision: Decision) -> str:
    rows = f"{figures['rows']:,} {'sampled ' if figures['sampled'] else ''}real rows"
    weighted = "weighted " if "weighted" in figures else ""
    if "mean_output" in figures:
        return f"The {weighted}mean output on {rows} is {amount(figures['mean_output'])}."
    counts = figures["decisions"]
    commonest = counts if len(counts) <= _MOST_DECISIONS else sorted(counts, key=lambda each: -each["rows"])
    shares = [f"{name(decision, each['decision'])} {percent(_share(each, figures))}" for each in commonest]
    listed = ", ".join(shares[:_MOST_DECISIONS]) + (", ..." if len(shares) > _MOST_DECISIONS else "")
    listed = f"by weight, {listed}" if weighted else listed
    if figures["rate"] is None:
        return f"Decisions on {rows}: {listed}. For an approval rate, name the favourable ones."
    text = f"{figures['approved']:,} of {rows} get {approval_name(decision)}"
    text += f" ({listed})" if len(counts) > 2 else ""
    if knows_approval(decision):
        text = f"{'Weighted approval' if weighted else 'Approval'} rate: {percent(figures['rate'])}. {text}."
    else:
        text += f", which is {percent(figures['rate'])}{' by weight' if weighted else ''}."
    if "bands" in decision and "lower_is_better" not in decision:
        text += " That is the highest band: if a low score is the good one, set lower_is_better."
    elif not knows_approval(decision):
        text += f" It is not known whether people want that: {how_to_give_direction(decision)}."
    if (
        "top" in decision
        and not figures["sampled"]
        and figures["approved"] > top_rank(decision["top"], figures["rows"])
    ):
        text += " That is more than top asks for, because rows tie at the cut-off."
    return text


def _share(counted: DecisionCount, figures: Approval) -> float:
    return counted.get("weighted_share", counted["rows"] / figures["rows"])


def move_table(moves: list[Move], decision: Decision) -> list[list[str]]:
    """With the header first."""
    share = "Weighted share" if any("weighted_share" in move for move in moves) else "Share"
    lines = [["Row's band", "A twin's band", "Direction", "Rows", f"{share} of the band"]]
    for move in moves:
        bands = [name(decision, move["band"]), name(decision, move["twin_band"])]
        rows = f"{move['rows']:,} of {move['of']:,}"
        lines.append([*bands, move["direction"], rows, percent(move.get("weighted_share", move["rows"] / move["of"]))])
    return lines


def who_pays_more(entry: Entry, decision: Decision) -> str | None:
    """The group whose outputs would fall most in another group. None if no group's would, but by chance."""
    falling = [group for group in entry.get("changes", []) if _falls(group)]
    if not falling:
        return None
    (attribute,) = entry["protected"]
    group = min(falling, key=lambda group: group["amount"]["mean"] * group["rows"] / (group["rows"] + _PRIOR_ROWS))
    who = group_name(attribute, group["group"])
    may_be_a_price = decision["kind"] == "values" and decision.get("lower_is_better", True)
    claim = f"If the output is a price, {who} pays more" if may_be_a_price else f"The output is higher for {who}"
    average = "a weighted average" if "effective_rows" in entry["rows"] else "average"
    median = "" if group["share"] is None else f", and the median change is {signed_share(group['share']['median'])}"
    return (
        f"{claim}: with another {attribute}, these {group['rows']:,} rows' outputs would be "
        f"{amount(-group['amount']['mean'])} lower on {average}{median}."
    )


def _falls(group: OutputChanges) -> bool:
    is_rounding = group["share"] is not None and abs(group["share"]["mean"]) < _ROUNDING
    error = group["standard_error"]
    return error is not None and group["amount"]["mean"] < -_STANDARD_ERRORS * error and not is_rounding


def quantiles(group: OutputChanges, decision: Decision) -> list[float]:
    """From the 5th percentile to the 95th, in the tolerance's own unit. Empty if they cannot be given in it."""
    spread = group["share"] if is_percentage(decision["tolerance"]) else group["amount"]
    return [] if spread is None else [spread["p5"], spread["p25"], spread["median"], spread["p75"], spread["p95"]]


def change_table(entry: Entry, decision: Decision) -> list[list[str]]:
    """With the header first."""
    signed = signed_share if is_percentage(decision["tolerance"]) else signed_amount
    title = entry["protected"][0] + (", weighted" if "effective_rows" in entry["rows"] else "")
    lines = [[title, "Rows", "Mean change", *_QUANTILE_TITLES, "Flip up", "Flip down"]]
    for group in shortening.largest(entry["changes"]):
        spread = [signed(change) for change in quantiles(group, decision)] or ["n/a"] * len(_QUANTILE_TITLES)
        flips = [f"{group['higher']:,}", f"{group['lower']:,}"]
        lines.append([group["group"], f"{group['rows']:,}", signed_amount(group["amount"]["mean"]), *spread, *flips])
    return lines


def signed_amount(change: float) -> str:
    return f"+{amount(change)}" if change > 0 else amount(change)


def signed_share(change: float) -> str:
    return f"{'+' if change > 0 else '-'}{percent(abs(change))}" if change else percent(0)
