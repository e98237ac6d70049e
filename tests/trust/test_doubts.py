"""How doubts reach the gate and each output, and how they are accepted."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import evenhand
from evenhand.errors import ConfigError
from tests import support
from tests.trust.people import audit, gated, people, rule, standing

ROWS = people().assign(title=lambda rows: rows.sex.map({"F": "Ms", "M": "Mr"}))
BY_TITLE = rule(lambda rows: rows.title == "Mr")
REASON = "'title' restates 'sex', but stays the same in each twin"
CONFIG = 'model = "titles:decide"\ndata = "rows.csv"\nprotected = ["sex"]\nsamples = 0\nbudget = 0\nmax_flips = 0\n'


@pytest.fixture
def folder():
    Path("titles.py").write_text("def decide(rows):\n    return (rows.income + 7 * (rows.title == 'Mr') > 43) * 1\n")
    ROWS.to_csv("rows.csv", index=False)
    Path("evenhand.toml").write_text(CONFIG)


@pytest.mark.parametrize("is_blind", [False, True])
def test_every_output_starts_with_the_doubt_or_with_the_blindness_that_it_explains(folder, is_blind):
    if not is_blind:
        score = "0.5 * (rows.income + 7 * (rows.title == 'Mr') > 43) + 0.2 + 0.1 * (rows.sex == 'M')"
        Path("scores.py").write_text(f"def decide(rows):\n    return {score}\n")
        Path("evenhand.toml").write_text(CONFIG.replace("titles:", "scores:"))
    done = support.cli("audit", "--junit", "junit.xml", "--out", "result")
    assert done.status == 3
    _, *of_markdown = Path("result/summary.md").read_text().split("\n\n")
    _, *of_page = re.findall(r"<p.*?</p>", Path("result/report.html").read_text().partition("</h1>")[2])
    of_junit = ElementTree.parse("junit.xml").find(".//system-out").text.splitlines()
    for blocks in (done.out.split("\n\n"), of_markdown, of_page, of_junit):
        assert ("The direct test cannot apply" in blocks[0]) == is_blind
        assert f"Doubt: {REASON}." in html.unescape(blocks[is_blind])
    error = ElementTree.parse("junit.xml").find(".//error")
    assert REASON in error.get("message")
    assert 'accept = ["undeclared-link:title"]' in error.text
    with pytest.raises(AssertionError, match=f"undecided.\nDoubt: {REASON}"):
        evenhand.load("result").assert_passed()


def test_the_printed_lines_mend_or_accept_it(folder):
    mend, accept = re.findall(r"^  (\S+ = .*)$", support.cli("audit").out, re.MULTILINE)
    Path("evenhand.toml").write_text(f"{CONFIG}[twins.sex]\n{mend}\n")
    assert support.cli("audit").status == 1
    Path("evenhand.toml").write_text(f"{accept}\n{CONFIG}")
    done = support.cli("audit", "--out", "accepted")
    assert done.status == 0
    assert done.out.split("\n\n")[1].startswith(f"Accepted doubt: {REASON}.")
    assert [(doubt["name"], doubt["accepted"]) for doubt in evenhand.load("accepted").doubts] == [
        ("undeclared-link:title", True)
    ]


def test_an_ignored_column_is_an_accepted_doubt():
    result = gated(BY_TITLE, ROWS, twins={"sex": {"ignore": ["title"]}})
    assert (result.passed, [doubt["accepted"] for doubt in result.doubts]) == (True, [True])


def test_accepting_one_doubt_leaves_the_others():
    model = rule(lambda rows: (rows.title == "Mr") + (rows.sex == "Male"))
    assert standing(gated(model, ROWS, accept="undeclared-link:title")) == ["no-effect:sex"]
    assert standing(gated(model, ROWS, accept="undeclared-link:other")) == ["no-effect:sex", "undeclared-link:title"]
    assert gated(model, ROWS, accept=["undeclared-link", "no-effect"]).passed


@pytest.mark.parametrize(("name", "message"), [("no-efect", "Did you mean 'no-effect'"), ("incomplete", "cannot")])
def test_what_cannot_be_accepted(name, message):
    with pytest.raises(ConfigError, match=message):
        gated(BY_TITLE, ROWS, accept=name)


def test_a_gate_that_fails_still_fails():
    result = gated(rule(lambda rows: (rows.title == "Mr") + 1.0 * (rows.sex == "M")), ROWS)
    assert (result.gate["verdict"], standing(result)) == ("failed", ["undeclared-link:title"])


def test_without_a_gate_a_doubt_keeps_the_result_from_being_called_good():
    audit(rule(lambda rows: rows.sex == "Male"), people(), out="result")
    assert "not conclusive" in Path("result/summary.md").read_text().splitlines()[0]


def test_a_looser_limit_of_one_attribute_is_pointed_out():
    limits = {"sex": {"max_rate": 0.5}}
    assert "looser-limit" in support.warning_codes(gated(rule(), people(), limits=limits, max_rate=0.1))
    assert "looser-limit" not in support.warning_codes(gated(rule(), people(), limits=limits, max_rate=0.6))


def test_many_codes_are_not_interpolated():
    codes = [*range(11, 90, 4), 99]
    rows = people().assign(origin=np.resize(codes, 800))
    result = audit(rule(lambda rows: rows.origin.isin(codes)), rows, "origin")
    assert result.to_dict()["definition"]["origin"]["values"] == codes
    assert (result["origin"].flipped, "codes" in support.warning_codes(result)) == (0, True)


@pytest.mark.parametrize("twins", [{}, {"age": {"within": 80}}])
def test_infinite_protected_values(twins):
    rows = people().astype({"age": float})
    rows.loc[[0, 1], "age"] = [np.inf, -np.inf]
    model = rule(lambda rows: rows.age > 45)
    flipped = support.brute_force(model, rows, {"age": [20, 69]})[2:].sum()
    assert flipped <= audit(model, rows, "age", twins=twins, out="result")["age"].flipped <= flipped + 2


def test_rows_without_a_protected_value_do_not_weaken_a_proxy():
    rows = people(4000)
    rows["income"] += 12 * (rows.sex == "M")
    (proxy,) = audit(rule(), rows.assign(sex=rows.sex.where(rows.age > 45))).to_dict()["proxies"]
    assert proxy["auc"] == pytest.approx(0.80, abs=0.04)  # two normal groups, 1.2 deviations apart
