"""The words of a t-way search."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.notices import counted
from evenhand.report.formats import joined, percent
from evenhand.report.layout import table, wrapped
from evenhand.summary.search import TWayFigures


def lines(tway: TWayFigures) -> Iterator[str]:
    yield from map(wrapped, _coverage(tway))
    yield wrapped(f"Tests whose decision changes with a protected attribute: {tway['violations']:,}.")
    if tway["by_attributes"]:
        causes = [(joined(cause["protected"]), f"{cause['violations']:,}") for cause in tway["by_attributes"]]
        yield from table([("Smallest change that does it", "Tests"), *causes])
    if tway["mined"]:
        yield ""
        yield wrapped(f"Rules mined from {tway['mined_from']:,} real rows, which the tests keep to:")
        yield from table([("Confidence", "Real rows excluded", "Rule"), *_mined_rules(tway)])


def _coverage(tway: TWayFigures) -> Iterator[str]:
    tuples = tway["tuples"]
    in_columns = f" in {len(tway['bins'])} columns" if tway["bins"] else ""
    ruled_out = f" The constraints and links rule out {tuples['infeasible']:,} more." if tuples["infeasible"] else ""
    yield (
        f"{tway['tests']:,} tests cover {tuples['covered']:,} of the {tuples['feasible']:,} feasible "
        f"{tway['strength']}-way combinations of values{in_columns}.{ruled_out}"
    )
    if tway["run"] < tway["tests"]:
        yield (
            f"Only {tway['run']:,} of the tests were run before the search stopped, so that coverage was not reached. "
            "Raise --budget or --time."
        )
    if tway["implausible"]:
        skipped = counted(tway["implausible"], "test was", "tests were")
        yield f"{skipped} skipped as unrealistic, so that coverage was not reached."
    if tway["without_twin"]:
        lacking = counted(tway["without_twin"], "test has", "tests have")
        yield f"{lacking} no twin that the rules allow. Such tests show nothing."


def _mined_rules(tway: TWayFigures) -> Iterator[tuple[str, str, str]]:
    for mined in tway["mined"]:
        text = mined.get("rule", "(redacted)")
        if not mined["applied"]:
            text += "  (dropped: it would leave too little to test)"
        yield percent(mined["confidence"]), f"{mined['excluded']:,}", text
