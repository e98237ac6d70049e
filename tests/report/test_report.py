import csv
from html.parser import HTMLParser
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.linear_model import LogisticRegression

import evenhand
from tests.browser import opened
from tests.support import ROWS_ONLY, applicants, cli, fitted


@pytest.fixture(scope="module")
def summary(loans, lender):
    return evenhand.audit(
        lender, loans, protected=["sex", "race"], target="outcome", favourable="approved", **ROWS_ONLY
    ).to_dict()


NAME = "<img src=x onerror=alert(1)>]]>\x1b[31m"
OTHER = "=cmd|' /C calc'!A0"
VALUES = [
    "</text></svg><script>alert(1)</script>",
    "=1+1 | [link](https://example.invalid) **b** [red]\x1b]0;t\x07\n# h",
]


@pytest.fixture
def hostile():
    rows = applicants(800, 0)
    frame = pd.DataFrame({NAME: np.where(rows.sex == "m", *VALUES), OTHER: rows.hours - 5, "job": "@" + rows.job})

    def model(rows):
        return np.where(rows[OTHER] + 20 * (rows[NAME] == VALUES[0]) > 40, "<b>yes</b>", "+no")

    options = {"favourable": "<b>yes</b>", "max_rate": 0.01, "samples": 200, "budget": 500, "junit": "j.xml"}
    return evenhand.audit(model, frame, protected=[NAME], out="out", **options)


def tags_of(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def test_hostile_text_stays_text(hostile):
    own_script = f"<script>{(files('evenhand.report') / 'templates' / 'people.js').read_text()}</script>"
    for page in (Path("out/report.html").read_text().replace(own_script, "", 1), hostile._repr_html_()):
        assert "&lt;script&gt;" in page
        assert not [tag for tag, attributes in tags_of(page) if tag in ("script", "img") or "onerror" in attributes]
    markdown = MarkdownIt("commonmark").enable("table").render(Path("out/summary.md").read_text())
    assert not {tag for tag, _ in tags_of(markdown)} & {"script", "img", "a", "b", "h1", "strong"}
    assert "<img src=x" in ElementTree.parse("j.xml").find("*/testcase").get("name")
    assert not set(str(hostile)) & {"\x1b", "\x07"}
    assert cli("export", "out", "flips.csv").status == 0
    with open("flips.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert len(rows) == len(hostile.flips)
    assert not [cell for row in (header, *rows) for cell in row if cell.startswith(("=", "+", "@"))]


def test_redact_leaves_no_row_in_anything_written(loans, lender):
    frame = loans.assign(key=[f"person-{at}" for at in range(len(loans))])
    frame.loc[3, "job"] = "astronaut"
    options = {"protected": "sex", "target": "outcome", "id": "key", "samples": 100, "budget": 500, "max_flips": 0}
    for redact in (False, True):
        evenhand.audit(lender, frame, out="out", junit="out.xml", redact=redact, **options)
        written = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
        for secret in ("person-", "astronaut", str(loans.income.max())):
            assert (secret.encode() in written) != redact
    assert not list(Path("out").glob("*.parquet"))
    assert evenhand.load("out").to_dict()["attributes"][0]["rows"]["flipped"] > 0


def test_a_wide_table_of_long_texts_gives_a_small_report():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(600, 300))).add_prefix("a long name " * 20)
    frame["group"] = [f"{at % 150} {'x' * 3000}" for at in range(600)]
    evenhand.audit(
        lambda rows: (rows.iloc[:, 0] > 0) & (rows.group < "5"), frame, protected="group", out="out", **ROWS_ONLY
    )
    assert Path("out/report.html").stat().st_size < 500_000


def test_the_title_is_good_news_if_the_attribute_moves_scores_but_no_decision(loans):
    def model(rows):
        return np.where(rows.income > 40, 0.8, 0.2) + 0.05 * (rows.sex == "Male")

    evenhand.audit(model, loans, protected="sex", target="outcome", out="out", **ROWS_ONLY)
    assert "No decision changed with sex" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "headline"),
    [
        ("biased", "Yes: sex"),
        ("blind", "The direct test cannot apply"),
        ("classes", "Yes: sex"),
        ("hostile", "Gate failed"),
    ],
)
def test_the_report_opens_cleanly_in_a_browser(kind, headline, loans, request):
    if kind == "hostile":
        request.getfixturevalue("hostile")
    else:
        frame = loans.assign(outcome=loans.outcome.mask(loans.debts > 7, "referred")) if kind == "classes" else loans
        model = fitted(LogisticRegression(), frame.drop(columns=["sex"] * (kind == "blind")), "outcome", scale=True)
        evenhand.audit(model, frame, protected="sex", target="outcome", samples=2000, budget=2000, out="out")
    address = Path("out/report.html").resolve().as_uri()
    with opened(address, width=390) as (page, errors, requests):
        assert page.inner_text("h1").startswith(headline)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert (errors, requests) == ([], [address])
