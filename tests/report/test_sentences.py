"""Sentences that once said more, or less, than their figures."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.repairs.judging import recommend
from evenhand.report import formats
from tests.support import ROWS_ONLY, applicants, fitted

ROWS = applicants(600, 0)


def said(result):
    return " ".join(str(result).split())


def for_men(rows):
    return (rows.hours + 10 * (rows.sex == "m") > 40) * 1


def audit(model=for_men, frame=ROWS, **options):
    return evenhand.audit(model, frame, **{"protected": "sex", "favourable": 1} | ROWS_ONLY | options)


def entry_of(result):
    return result.to_dict()["attributes"][0]


def test_men_who_would_lose_as_women_count_against_women():
    """No woman flips here, and the only people who would gain are men."""
    frame = ROWS[(ROWS.sex == "m") | (ROWS.hours > 40)]

    def model(rows):
        return np.where(rows.hours < 1, rows.sex == "f", for_men(rows))

    result = audit(model, frame)
    assert result.groups.would_gain.tolist() == [0, (frame.hours < 1).sum()]
    assert entry_of(result)["harmed"] == "f"


def test_nobody_is_harmed_or_approved_until_the_good_outcome_is_named():
    result = audit(favourable=None)
    assert entry_of(result)["harmed"] is None
    assert "name the good outcome with --favourable" in said(result)
    assert not re.search("It goes against|Approval rate|approval gap", said(result))


def test_values_that_fare_equally_badly_are_named_together():
    result = audit(lambda rows: (rows.hours - 10 * rows.job.isin(["b", "e"]) > 40) * 1, protected="job")
    assert entry_of(result)["harmed"] is None
    assert "No one job clearly fares worst: it may be b or e." in said(result)


@pytest.mark.parametrize(("twins", "harmed"), [({}, r"6\d to 79"), ({"within": 5}, "higher values")])
def test_a_number_is_judged_by_band_or_by_side(twins, harmed):
    result = audit(lambda rows: (rows.lot > rows.hours / 80) * 1, protected="hours", twins={"hours": twins})
    assert re.fullmatch(harmed, entry_of(result)["harmed"])


def test_a_redacted_result_does_not_name_a_rare_value_as_harmed():
    frame = ROWS.assign(job=ROWS.job.mask(ROWS.index < 3, "astronaut"))
    options = {"model": lambda rows: (rows.hours - 20 * (rows.job == "astronaut") > 40) * 1, "protected": "job"}
    assert entry_of(audit(frame=frame, **options))["harmed"] == "astronaut"
    result = audit(frame=frame, redact=True, **options)
    assert "It goes against (a small group)" in said(result)
    assert "astronaut" not in str(result.to_dict())


def test_a_limit_is_shown_as_it_was_given():
    assert "the limit is 1.85%" in said(audit(max_rate=0.0185))


def test_more_rows_are_not_promised_to_settle_a_check_that_a_doubt_holds_back():
    frame = ROWS.assign(title=ROWS.sex.map({"f": "Ms", "m": "Mr"}))

    def model(rows):
        return (rows.hours + 5 * (rows.sex == "m") + 20 * (rows.title == "Mr") > 40) * 1

    options = {"max_rate": audit(model, frame)["sex"].rate + 0.005}
    doubted = said(audit(model, frame, **options))
    assert "No check can pass" in doubted
    assert "would settle it" not in doubted
    assert "rows in all would settle it" in said(audit(model, frame, accept="undeclared-link", **options))


@given(st.floats(1e-9, 1), st.integers(0, 10_000), st.booleans())
def test_a_rate_is_shown_on_its_own_side_of_the_limit(share, limit, is_close):
    limit /= 10_000
    share = limit + (share - 0.5) / 5000 if is_close and 0.001 < limit < 0.999 else share
    shown, bound = (Decimal(formats.percent_beside(each, limit).removesuffix("%")) for each in (share, limit))
    assert bound == Decimal(str(limit)) * 100
    assert (shown > bound, shown < bound) == (round(share, 15) > limit, round(share, 15) < limit)


@pytest.mark.parametrize(
    ("decision", "cut_off"),
    [
        ({}, 0.5),
        ({"threshold": 0.404}, 0.404),
        ({"favourable": None, "bands": {"low": 0, "medium": 0.35, "high": 0.6}}, 0.35),
    ],
)
def test_a_score_is_shown_on_its_own_side_of_the_cut_off(decision, cut_off):
    def model(rows):
        return cut_off + np.where(rows.sex == "m", 1, -1) * (1 + rows.hours) / 1e5

    result = audit(model, out="out", **decision)
    person = evenhand.explain(model, ROWS, protected="sex", row=0, **{"favourable": 1} | decision)
    pairs = re.findall(r"score (\S+) -> (\S+)\)", said(result))
    pairs += re.findall(r"</b> \((\S+)\)<td>.*</b> \((\S+)\)", Path("out/report.html").read_text())
    pairs += re.findall(r"This row \S+ \S+ (\S+) Twin \S+ \S+ (\S+)", said(person))
    assert len(pairs) == 3 + len(ROWS) + 1
    assert all(min(map(float, pair)) < cut_off < max(map(float, pair)) for pair in pairs)


def test_nearly_all_is_not_shown_as_all():
    assert [formats.percent(share) for share in (0.9996, 0.999999, 1)] == ["99.96%", ">99.99%", "100.0%"]


@pytest.mark.parametrize("decision", [{}, {"favourable": None, "tolerance": 1, "output": "values"}])
def test_each_table_that_leaves_out_groups_says_so(decision):
    frame = ROWS.assign(town=[f"t{at % 19}" for at in range(len(ROWS))])

    def model(rows):
        points = rows.hours + 9.5 * (rows.town == "t3")
        return points if decision else (points > 40) * 1

    page = audit(model, frame, protected="town", **decision)._repr_html_()
    assert page.count("These are the 16 largest of 19 groups") == (3 if decision else 2)


def test_a_tiny_group_sets_no_gap():
    frame = ROWS.assign(sex=ROWS.sex.mask(ROWS.hours.rank(method="first") <= 5, "x"))
    rates = for_men(frame).groupby(frame.sex).mean()
    result = audit(frame=frame)
    assert result.to_dict()["groups"][0]["gaps"]["approval"] == pytest.approx(rates.m - rates.f)
    assert "The gaps are among 2 of the 3 groups" in result._repr_html_()


def test_a_stored_spot_that_is_no_hotter_than_the_rest_is_not_shown():
    summary = audit().to_dict()
    assert "Hot spot:" in str(evenhand.Result(summary))
    for spot in summary["hot_spots"]:
        spot["confirmed"]["rate"], spot["elsewhere"]["rate"] = 0.095, 0.101
    assert "9.5%" not in str(evenhand.Result(summary)) + evenhand.Result(summary)._repr_html_()


def test_a_warning_does_not_repeat_the_opening():
    frame = ROWS.assign(title=ROWS.sex.map({"f": "Ms", "m": "Mr"}))
    result = audit(lambda rows: (rows.hours + 10 * (rows.title == "Mr") > 40) * 1, frame, out="out")
    assert {"undeclared-link", "no-effect"} <= {warning["code"] for warning in result.warnings}
    for text in (said(result), Path("out/report.html").read_text(), Path("out/summary.md").read_text()):
        assert text.count("stays the same in each twin") == 1
        assert "has no effect" not in text


def test_a_proxy_s_auc_says_which_texts_it_leaves_out():
    frame = ROWS.assign(note=[f"Letter number {at} about the applicant" for at in range(len(ROWS))])
    assert "not counting the text or dates in note" in said(audit(frame=frame))
    assert "not counting" not in said(audit())


@pytest.mark.full
@pytest.mark.parametrize(("kind", "answer"), [("reads", "yes"), ("linked", "no"), ("ignores", "no effect seen")])
def test_whether_the_original_needs_the_protected_value(kind, answer, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)
    frame = ROWS.assign(title=ROWS.sex.map({"f": "Ms", "m": "Mr"}), hired=for_men(ROWS))
    model = fitted(LogisticRegression(), frame.drop(columns=["sex"] * (kind == "linked")), "hired", scale=True)
    if kind == "ignores":
        model = lambda rows: 0.1 + rows.hours.to_numpy() / 100  # noqa: E731
    twins = {"sex": {"links": {"title": {"f": "Ms", "m": "Mr"}}}}
    result = evenhand.repair(model, frame, protected="sex", target="hired", twins=twins, method="average", samples=50)
    assert re.search(r"Needs protected value +(.*?)  ", str(result))[1] == answer


@pytest.mark.full
def test_a_repair_names_the_baseline_of_each_figure(monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 200)
    frame = pd.concat([ROWS, for_men(ROWS).rename("hired")], axis=1)
    model = fitted(LogisticRegression(), frame, "hired", scale=True)
    options = {"protected": "sex", "target": "hired", "method": "blind", "samples": 50, "max_accuracy_loss": 20}
    result = evenhand.repair(model, frame, **options)
    summary = result.to_dict()
    loss = 100 * (summary["refit"]["accuracy"] - summary["repairs"][0]["accuracy"])
    flips = summary["original"]["flips"]["flipped"]
    assert f"the original's {flips} to 0. Against a plain refit, its accuracy falls by {loss:.2f} points." in said(
        result
    )


def test_a_resumed_audit_names_the_same_direction():
    frame = ROWS.assign(title=ROWS.sex.map({"f": "Ms", "m": "Mr"}))
    stops = [True]

    def model(rows):
        if stops and len(rows) > 3 * len(frame):  # the uniform rows, which come after the real ones
            stops.clear()
            raise KeyboardInterrupt
        return (rows.hours + 10 * (rows.sex == "m") - 25 * (rows.title == "Mr") > 40) * 1

    with pytest.warns(UserWarning, match="interrupted"):
        audit(model, frame, samples=2000, out="out")
    assert Path(".out.checkpoint/rows-0.npz").exists()
    resumed = entry_of(audit(model, frame, samples=2000, out="out", resume=True))
    assert resumed == entry_of(audit(model, frame, samples=2000))
    assert (resumed["harmed"], resumed["reversal"]["linked"]["worse"]) == ("f", "m")


def test_a_repair_that_moves_flips_into_a_link_is_the_last_choice():
    def model(flips, linked, **rest):
        return {"flips": {"flipped": flips}, "linked": {"flipped": linked}, "search": {"findings": 0}, **rest}

    accepted = {"applies": True, "accepted": True}
    repairs = [
        model(0, 315, method="average", accuracy_loss=0.0, **accepted),
        model(0, 290, method="blind", accuracy_loss=0.5, **accepted),
    ]
    assert recommend(repairs, model(214, 311), None) == "blind"
    assert recommend(repairs, model(214, 400), None) == "average"
