"""The words of a t-way search."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evenhand.report.layout import table, wrapped
from evenhand.report.wording import joined, percent


def lines(summary: dict[str, Any]) -> Iterator[str]:
    found = (summary.get("search") or {}).get("tway")
    if not found:
        return
    tuples = found["tuples"]
    ruled_out = f" The constraints and links rule out {tuples['infeasible']:,} more." if tuples["infeasible"] else ""
    yield wrapped(
        f"{found['tests']:,} tests cover {tuples['covered']:,} of the {tuples['feasible']:,} feasible "
        f"{found['strength']}-way combinations of values in {len(found['bins'])} columns.{ruled_out}"
    )
    if found["run"] < found["tests"]:
        yield wrapped(
            f"Only {found['run']:,} of the tests were run before the search stopped, so that coverage was not reached. "
            "Raise --budget or --time."
        )
    if found["implausible"]:
        yield wrapped(f"{found['implausible']:,} tests were skipped as unrealistic, so that coverage was not reached.")
    if found["without_twin"]:
        remedy = " To drop the mined rules, use --set mine=false." if found["mined"] else ""
        yield wrapped(f"{found['without_twin']:,} tests have no twin that the rules allow, and show nothing.{remedy}")
    yield wrapped(f"Tests whose decision changes with a protected attribute: {found['violations']:,}.")
    if found["by_attributes"]:
        causes = [(joined(each["protected"]), f"{each['violations']:,}") for each in found["by_attributes"]]
        yield from table([("Smallest change that does it", "Tests"), *causes])
    if found["mined"]:
        yield ""
        yield wrapped(f"Rules mined from {found['mined_from']:,} real rows, which tests and twins keep to:")
        rules = [
            (
                percent(each["confidence"]),
                f"{each['excluded']:,}",
                each["rule"] + ("" if each["applied"] else "  (dropped: it conflicts with the other rules)"),
            )
            for each in found["mined"]
        ]
        yield from table([("Confidence", "Real rows excluded", "Rule"), *rules])
