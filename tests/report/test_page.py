"""What a reader can do with report.html: find a person, file it, repeat it, and read it on a phone or on paper."""

import copy
import html
import os
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.results.object_hashes import object_hash
from tests.browser import opened
from tests.support import ROWS_ONLY, applicants, cli, fitted

OPTIONS = {"protected": ["sex", "job"], "id": "key", "favourable": "yes", "out": "out", **ROWS_ONLY}


def decide(rows):
    return np.where(rows.hours + 10 * (rows.sex == "m") - 5 * (rows.job == "c") > 40, "yes", "no")


def people(count):
    return applicants(count, 0).assign(key=[f"P{at}" for at in range(count)])


def page_of(folder="out"):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def address(folder="out"):
    return Path(folder, "report.html").resolve().as_uri()


def listed_ids(page):
    return re.findall(r'data-choices="[^"]*"><th>([^<]*)', page)


def shown_ids(page):
    return page.locator("#people tbody th:visible").all_inner_texts()


def test_everybody_who_flips_is_in_the_page_itself():
    result = evenhand.audit(decide, people(800), **OPTIONS)
    assert listed_ids(page_of()) == result.flips.key.tolist()
    assert len(result.flips) > 100


def test_a_redacted_page_lists_nobody():
    evenhand.audit(decide, people(800), redact=True, **OPTIONS)
    assert "it names nobody" in page_of()
    assert not re.search(r">P\d|<script", page_of())


@pytest.mark.full
def test_a_reader_finds_a_person_beside_their_twin():
    frame = people(2000)
    flips = evenhand.audit(decide, frame, **OPTIONS).flips
    person = flips[flips._changed == "sex"].iloc[-1]
    with opened(address()) as (page, errors, requests):
        page.get_by_role("link", name="The people who flip").click()
        assert page.locator("#people form").bounding_box()["y"] < 500
        assert shown_ids(page) == flips.key[:25].tolist()
        page.get_by_role("button", name="Show more").click()
        assert shown_ids(page) == flips.key[:125].tolist()

        page.get_by_label("Find by key").fill(f" {person.key.lower()}")
        own, twin, values = page.locator("#people tbody td:visible").all_inner_texts()
        assert own.split() == ["sex", person.sex, person._decision]
        assert twin.split() == ["sex", person["twin.sex"], person._twin_decision]
        assert f"hours {person.hours} " in " ".join(values.split())

        page.get_by_label("Find by key").fill(frame.key[~frame.key.isin(flips.key)].iloc[-1])
        assert page.get_by_role("status").inner_text() == "Nobody who flips has exactly that id."
        assert shown_ids(page) == []

        page.get_by_label("Find by key").fill("")
        for title, choice in (("job", "c"), ("Own decision", "no"), ("Twin changes", "sex")):
            page.get_by_role("combobox", name=title).first.select_option(label=choice)
        expected = flips.key[(flips.job == "c") & (flips._decision == "no") & (flips._changed == "sex")].tolist()
        assert shown_ids(page) == expected[:25] != []
        assert f"of {len(expected)} that match" in page.get_by_role("status").inner_text()
        assert (errors, requests) == ([], [address()])

        plain = page.context.browser.new_context(java_script_enabled=False).new_page()
        plain.goto(address())
        assert shown_ids(plain) == flips.key.tolist()
        plain.emulate_media(media="print")
        assert shown_ids(plain) == flips.key[:25].tolist()
        assert plain.get_by_text("On paper, only the first 25 are shown.").is_visible()


@pytest.mark.full
def test_an_id_in_another_case_is_not_taken_for_the_person_and_a_missing_one_is_called_so():
    frame = people(200)
    frame.loc[evenhand.audit(decide, frame, **OPTIONS).flips._row[:3], "key"] = ["aB", "Ab", None]
    evenhand.audit(decide, frame, **OPTIONS | {"out": "odd"})
    with opened(address("odd")) as (page, _, _):
        assert shown_ids(page)[:3] == ["aB", "Ab", "(missing)"]
        page.get_by_label("Find by key").fill("Ab")
        assert shown_ids(page) == ["Ab"]
        page.get_by_label("Find by key").fill("AB")
        assert shown_ids(page) == ["aB", "Ab"]
        assert "Nobody who flips has exactly that id." in page.get_by_role("status").inner_text()


@pytest.mark.full
def test_a_page_that_cannot_list_everybody_stays_small_and_says_where_the_rest_are():
    frame = people(30_000).assign(key=lambda rows: "申請者" + rows.key)
    result = evenhand.audit(lambda rows: np.where((rows.sex == "m") & (rows.hours > 5), "yes", "no"), frame, **OPTIONS)
    listed = listed_ids(page_of())
    assert Path("out/report.html").stat().st_size < 2_000_000
    assert listed == result.flips.key[: len(listed)].tolist()
    assert f"the first {len(listed):,} of the {len(result.flips):,} people" in page_of()
    with opened(address()) as (page, _, _):
        page.get_by_label("Find by key").fill(result.flips.key.iloc[-1])
        status = page.get_by_role("status").inner_text()
        assert "Nobody listed here" in status
        assert f"flips.parquet has {len(result.flips) - len(listed):,} more" in status


CUT_OFF_OR_BROKEN = """() => {
  const faults = [...document.querySelectorAll("html, main *")]
    .filter((box) => box.clientWidth && box.scrollWidth > box.clientWidth + 1 && !box.closest("svg"))
    .map((box) => box.outerHTML.slice(0, 80));
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/(?<!\\w)\\w{2,30}(?!\\w)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      const isCode = texts.currentNode.parentElement.closest("pre");
      if (range.getClientRects().length > 1 && !isCode) faults.push(word[0]);
    }
  }
  return faults;
}"""


@pytest.mark.full
def test_on_a_phone_no_table_is_cut_off_and_no_word_is_broken(loans, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)
    frame = loans.rename(columns={"race": "applicant_ethnicity_code", "debts": "outstanding_credit_lines"})
    model = fitted(LogisticRegression(), frame, "outcome", scale=True)
    options = {"protected": ["sex", "applicant_ethnicity_code"], "target": "outcome", "favourable": "approved"}
    evenhand.audit(model, frame, samples=500, budget=500, max_rate=0.01, min_impact_ratio=0.1, out="audit", **options)
    evenhand.repair(model, frame, method="blind,average", samples=100, out="repair", **options)
    evenhand.explain(model, frame, row=int(evenhand.load("audit").flips._row.iloc[0]), out="explain", **options)
    with opened(address("audit"), width=390) as (page, errors, _):
        assert page.locator(".checks li b").all_text_contents() == ["failed"] * 3 + ["passed"] * 3
        page.locator("#people tbody button").first.click()
        for folder in ("repair", "explain", None):
            assert page.evaluate(CUT_OFF_OR_BROKEN) == []
            if folder:
                page.goto(address(folder))
        assert re.fullmatch(r"Yes: .* changes row \d+'s decision", page.inner_text("h1"))
        assert page.locator("tr.marked").count() > 0
        assert errors == []


def test_each_link_leads_to_a_section_and_each_term_is_glossed_where_it_first_appears():
    evenhand.audit(decide, people(800), **OPTIONS)
    opening, *sections = page_of().partition("<main")[2].split("<section ")
    assert re.findall(r'href="#(section-\d+)"', opening) == [section.split('"')[1] for section in sections]
    parts = [opening.partition("</nav>")[2], *sections]
    for term in ("Twin", "Flip", "Impact ratio", "Hot spot", "AUC", "SHA-256"):
        first = next(part for part in parts if term.lower() in part.lower())
        assert [part for part in parts if f"<dt>{term}</dt>" in part] == [first]


def test_the_record_has_what_an_auditor_files():
    frame = people(300)
    day = datetime.now(UTC).date().isoformat()
    named = {"model_name": "Hiring <model>", "model_version": 7, "model_owner": "People & risk"}
    summary = evenhand.audit(decide, frame, redact=True, **named, **OPTIONS).to_dict()
    assert summary["date"] >= day
    facts = (summary["date"], "Hiring &lt;model&gt;, version 7, owned by People &amp; risk", "Signature")
    for fact in (*facts, summary["model"]["object_sha256"], summary["data"]["object_sha256"]):
        assert fact in page_of()
    same = evenhand.audit(decide, frame.copy(), **OPTIONS).to_dict()
    other = evenhand.audit(lambda rows: decide(rows), frame.assign(hours=frame.hours + (frame.index == 9)), **OPTIONS)
    for key in ("model", "data"):
        assert same[key]["object_sha256"] == summary[key]["object_sha256"] != other.to_dict()[key]["object_sha256"]


def test_an_object_s_hash_follows_its_state_and_a_function_s_its_code(lender):
    changed = copy.deepcopy(lender)
    assert object_hash(changed) == object_hash(lender)
    changed[-1].coefs_[0][0, 0] += 1e-9
    assert object_hash(changed) != object_hash(lender)

    def above(cut):
        return lambda rows: rows.hours > cut

    functions = [above(1), above(2), lambda rows: rows.hours > 1, lambda rows: rows.hours > 2]
    assert len(set(map(object_hash, functions)) - {None}) == len(functions)
    assert object_hash(above(1)) == object_hash(above(1))
    assert object_hash(above(row for row in ())) is None


@pytest.mark.full
def test_the_demo_s_steps_for_reproducing_it_work_as_typed(monkeypatch):
    monkeypatch.setattr("evenhand.jobs.audit.DEFAULT_BUDGET", 300)
    monkeypatch.setattr("evenhand.config.jobs.DEFAULT_SAMPLES", 300)
    assert cli("demo", "--seed", 3).status == 0
    os.chdir("evenhand-demo")
    steps = page_of(".").partition("<h2>Reproducing this")[2]
    commands = re.findall(r"(?:^|<pre>)evenhand (.*)", html.unescape(steps), re.MULTILINE)
    outputs = [cli(*shlex.split(command)) for command in commands]
    assert [done.status for done in outputs] == [0, 0, 0]
    assert "repeats both decisions" in outputs[-1].out
    assert evenhand.load("evenhand-demo").to_dict()["attributes"] == evenhand.load(".").to_dict()["attributes"]
