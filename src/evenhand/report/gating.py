"""The gate's verdict for machines and pull requests: sentences, JUnit XML and Markdown."""

from __future__ import annotations

import re
from typing import Any
from xml.etree import ElementTree

from evenhand.report import wording
from evenhand.report.wording import percent, points, printable


def sentence(check: dict[str, Any]) -> str:
    names = wording.joined(check["protected"], "or")
    verdict = check["verdict"]
    if check["check"] == "max_flips":
        return f"For {names}, {check['value']:,} rows flip, and the limit is {check['limit']:,}: {verdict}."
    show = percent if check["check"] == "max_rate" else points
    text = (
        f"For {names}, the {'rate' if check['check'] == 'max_rate' else 'change from the baseline'} is "
        f"{show(check['value'])} ({show(check['interval'][0])} to {show(check['interval'][1])}), and the limit is "
        f"{show(check['limit'])}: {verdict}."
    )
    if check.get("rows_needed"):
        return f"{text} About {check['rows_needed']:,} rows in all would settle it."
    if "rows_needed" in check:
        return f"{text} No number of rows would settle it" + (
            "; to allow no flips, use --max-flips 0." if check["check"] == "max_rate" and not check["limit"] else "."
        )
    return text


def sentences(gate: dict[str, Any]) -> list[str]:
    doubt = [f"No check can pass, because {gate['doubt']}."] if gate["doubt"] else []
    return doubt + [
        sentence(check) for check in sorted(gate["checks"], key=lambda check: check["verdict"] != gate["verdict"])
    ]


def junit(summary: dict[str, Any]) -> bytes:
    """An undecided check is an error, not a skip, so that no CI system takes it for a pass."""
    gate = summary["gate"]
    suite = ElementTree.Element("testsuite", name="evenhand")
    for check in gate["checks"] if gate else []:
        name = printable(f"{check['check']}: {', '.join(check['protected'])}")
        case = ElementTree.SubElement(suite, "testcase", classname="evenhand", name=name)
        if check["verdict"] != "passed":
            message = printable(" ".join(sentences(gate | {"checks": [check]})))
            ElementTree.SubElement(
                case, "failure" if check["verdict"] == "failed" else "error", message=message
            ).text = message
    for entry in [] if gate else summary["attributes"]:
        case = ElementTree.SubElement(
            suite, "testcase", classname="evenhand", name=printable(", ".join(entry["protected"]))
        )
        ElementTree.SubElement(case, "skipped", message=printable(f"No limit is set. {wording.headline(entry)}"))
    for key, tag in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error"), ("skipped", "*/skipped")):
        suite.set(key, str(len(suite.findall(tag))))
    ElementTree.SubElement(suite, "system-out").text = "\n".join(
        printable(warning["message"]) for warning in summary["warnings"]
    )
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True))


def _text(value: Any) -> str:
    """As character references, marks make no markup, mention or automatic link."""
    return re.sub(
        r"[\\`*_\[\]<>&|#!~$@]|:(?=\S)|(?<=www)\.|^[-+=]", lambda mark: f"&#{ord(mark[0])};", printable(value)
    )


def markdown(summary: dict[str, Any]) -> str:
    gate = summary["gate"]
    title = wording.verdict(summary)[1]
    lines = [f"## evenhand: {_text(title)}", ""]
    lines += [
        f"- {_text(line)}"
        for line in [*map(wording.headline, summary["attributes"]), *(sentences(gate) if gate else [])]
    ]
    header, *rows = wording.rate_table(summary)
    lines += [
        "",
        f"| {' | '.join(header)} |",
        "|" + "---|" * len(header),
        *(f"| {' | '.join(map(_text, row))} |" for row in rows),
    ]
    lines += [line for warning in summary["warnings"] for line in ("", f"> **Warning:** {_text(warning['message'])}")]
    return "\n".join(lines) + "\n"
