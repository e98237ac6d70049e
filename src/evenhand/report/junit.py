"""A gate as JUnit XML, for CI systems."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, tostring

from evenhand.report import answers, cautions, doubting, gating, opening, proofs, wording
from evenhand.report.formats import printable
from evenhand.summary.audit import Entry, Gate, GateCheck
from evenhand.summary.whole import Summary

_COUNTED = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render(summary: Summary) -> bytes:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="evenhand")
    gate = summary["gate"]
    doubts = [str(statement) for statement in doubting.statements(summary)]
    if gate is None and "proof" in summary:
        suite.append(_skipped_case(summary["proof"]["protected"], proofs.answers(summary)[0].headline))
    elif gate is None:
        suite.extend(_skipped_case(entry["protected"], _finding(entry, summary)) for entry in summary["attributes"])
    else:
        suite.extend(_case(gate, check, doubts) for check in gate["checks"])
    for attribute, path in _COUNTED.items():
        suite.set(attribute, str(len(suite.findall(path))))
    remarks = [str(block) for block in opening.blocks(summary) if not isinstance(block, opening.ImpactTable)]
    remarks += [warning["message"] for warning in cautions.shown(summary)]
    SubElement(suite, "system-out").text = "\n".join(map(printable, remarks))
    return bytes(tostring(suites, "utf-8", xml_declaration=True))


def _case(gate: Gate, check: GateCheck, doubts: list[str]) -> Element:
    name = f"{check['check']}: {', '.join(check['protected'])}"
    case = Element("testcase", classname="evenhand", name=printable(name))
    if check["verdict"] != "passed":
        message = printable(" ".join(gating.sentences({**gate, "checks": [check]})))
        # An undecided check is an error, not a skip, so that no CI system takes it for a pass.
        tag = "failure" if check["verdict"] == "failed" else "error"
        SubElement(case, tag, message=message).text = "\n".join([message, *map(printable, doubts)])
    return case


def _finding(entry: Entry, summary: Summary) -> str:
    if entry in answers.blind_entries(summary):
        return " ".join(answers.blindness(summary))
    return wording.headline(entry, summary["decision"])


def _skipped_case(protected: list[str], finding: str) -> Element:
    case = Element("testcase", classname="evenhand", name=printable(", ".join(protected)))
    SubElement(case, "skipped", message=printable(f"No limit is set. {finding}"))
    return case
