"""What an audit says beside the flips, for each kind of decision."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import evenhand
from tests.decisions import by_hand
from tests.support import ROWS_ONLY, cli, warning_codes

BANDS = {"approve": 0, "refer": 0.2, "decline": 0.45}


@pytest.fixture(scope="module")
def known(people):
    """Few enough rows that no proxy is fitted."""
    return people.dropna().head(56).reset_index(drop=True)


def other_sex(rows):
    return rows.assign(sex=rows.sex.map({"Male": "Female", "Female": "Male"}))


def said(result):
    return " ".join(str(result).split())


def test_signed_changes_by_group_and_who_pays_more(models, known):
    model = models["boosted price"]
    options = {"protected": "sex", "target": "premium", "tolerance": "5%", "lower_is_better": True}
    result = evenhand.audit(model, known, **options, **ROWS_ONLY)
    own = pd.Series(model.predict(known))
    change = model.predict(other_sex(known)) - own
    summary = result.to_dict()
    for group in summary["attributes"][0]["changes"]:
        shares = (change / own)[known.sex == group["group"]]
        assert [group["higher"], group["lower"]] == [(shares > 0.05).sum(), (shares < -0.05).sum()]
        expected = [shares.mean(), *shares.quantile([0.05, 0.25, 0.5, 0.75, 0.95])]
        assert list(group["share"].values()) == pytest.approx(expected, abs=1e-5)
    groups = result.groups.set_index("group")
    assert groups.mean_change.tolist() == pytest.approx(change.groupby(known.sex).mean().tolist(), rel=1e-4)
    assert groups.mean_output.tolist() == pytest.approx(own.groupby(known.sex).mean().tolist())
    assert groups.would_gain.tolist() == (change < -0.05 * own).groupby(known.sex).sum().tolist()
    assert summary["error"]["rmse"] == pytest.approx(np.sqrt(((own - known.premium) ** 2).mean()), rel=1e-4)
    assert result.flips["_decision"].tolist() == pytest.approx(own[result.flips["_row"]].tolist())
    for text in (said(result), result._repr_html_()):
        assert "Male pays more" in text
        assert "Female pays more" not in text


@pytest.mark.parametrize(
    ("options", "upwards"),
    [
        ({"lower_is_better": True}, "worse"),
        ({"favourable": "approve"}, "worse"),
        ({"favourable": 1}, "better"),
        ({}, "up"),
    ],
)
def test_moves_between_bands_and_their_directions(options, upwards, models, known):
    model = models["boosted"]
    result = evenhand.audit(model, known, protected="sex", bands=BANDS, **options, **ROWS_ONLY)
    decide = by_hand.decider(model, known, {"bands": BANDS})
    pairs = pd.DataFrame({"own": decide(known), "twin": decide(other_sex(known))}).query("own != twin")
    moves = result.to_dict()["attributes"][0]["moves"]
    assert {(move["band"], move["twin_band"]): move["rows"] for move in moves} == pairs.value_counts().to_dict()
    downwards = {"worse": "better", "better": "worse", "up": "down"}[upwards]
    for move in moves:
        assert move["direction"] == (upwards if BANDS[move["twin_band"]] > BANDS[move["band"]] else downwards)
    best = "approve" if upwards == "worse" else "decline"
    assert f"{(decide(known) == best).sum()} of 56 real rows get '{best}'" in said(result)
    assert ("set lower_is_better" in said(result)) == (not options)


def test_a_risk_is_cut_as_deployed_and_read_by_its_names(models, known, rows):
    model = models["boosted"]
    joblib.dump(model, "model.joblib")
    known[[*rows, "default"]].to_csv("rows.csv", index=False)
    flags = ["--threshold", 0.35, "--lower-is-better", "--labels", "0=grant,1=<b>turn down</b>", "--target", "default"]
    done = cli("audit", "model.joblib", "rows.csv", "--protected", "sex", "--samples", 0, "--budget", 0, *flags)
    approved = model.predict_proba(known)[:, 1] < 0.35
    sentence = f"Approval rate: {approved.mean():.1%}. {approved.sum()} of 56 real rows get"
    result = evenhand.load("evenhand-audit")
    page = Path("evenhand-audit/report.html").read_text(encoding="utf-8")
    for text in (done.out, page, Path("evenhand-audit/summary.md").read_text(encoding="utf-8")):
        assert sentence in text
    assert "<b>turn down</b> -> grant" in done.out
    assert "&lt;b&gt;turn down" in page
    assert "<b>turn down" not in page
    assert set(result.flips["_decision"]) == {0, 1}
    assert result.to_dict()["quality"]["auc"] > 0.9
    assert result.to_dict()["quality"]["accuracy"] == (approved == (known.default == 0)).mean()


@pytest.mark.parametrize("gives_scores", [True, False])
def test_several_favourable_classes(gives_scores, models, known):
    model = models["grades"]
    tested = model if gives_scores else lambda rows: model.predict(rows)
    result = evenhand.audit(tested, known, protected="sex", favourable=["A", "B"], **ROWS_ONLY)
    own = pd.Series(model.predict(known)).isin(["A", "B"])
    twin = pd.Series(model.predict(other_sex(known))).isin(["A", "B"])
    groups = result.groups
    assert groups.approval.tolist() == own.groupby(known.sex).mean().tolist()
    assert groups.would_gain.tolist() == (~own & twin).groupby(known.sex).sum().tolist()
    assert groups.would_lose.tolist() == (own & ~twin).groupby(known.sex).sum().tolist()
    assert (
        result["sex"].flipped == (model.predict(known) != model.predict(other_sex(known))).sum() > (own != twin).sum()
    )


def test_ties_at_the_cut_off_of_top_are_pointed_out(known):
    result = evenhand.audit(lambda rows: rows.debts // 5 * 2.5, known, protected="sex", top=0.1, **ROWS_ONLY)
    assert f"{(known.debts >= 5).sum()} of 56 real rows get an output at or above 2.5" in said(result)
    assert "tie at the cut-off" in said(result)


def test_a_redacted_result_keeps_the_changes_of_large_groups_only(models, known):
    frame = known.assign(race=["C", *["A", "B"] * 27, "A"])
    result = evenhand.audit(models["boosted price"], frame, protected="race", tolerance=5, redact=True, **ROWS_ONLY)
    assert [group["group"] for group in result.to_dict()["attributes"][0]["changes"]] == ["A", "B"]
    assert "more than 5 " in said(result)
    assert "How the output changes" in result._repr_html_()


def test_a_baseline_may_have_its_own_cut_off_but_not_its_own_kind_of_flip(models, known):
    def audit(**options):
        return evenhand.audit(models["boosted"], known, protected="sex", **options, **ROWS_ONLY)

    champion = audit(threshold=0.5, out="champion")
    challenger = audit(threshold=0.3, baseline="champion")
    change = challenger.to_dict()["attributes"][0]["change"]
    assert change["began"] - change["ceased"] == challenger["sex"].flipped - champion["sex"].flipped
    assert "at or above 0.5. Its approval rate was" in said(challenger)
    assert "baseline-cut-off" not in warning_codes(audit(threshold=0.5, baseline="champion"))
    with pytest.raises(evenhand.ConfigError, match="its bands are not set"):
        audit(bands=BANDS, baseline="champion")
    audit(tolerance="5%", out="priced")
    with pytest.raises(evenhand.ConfigError, match="its tolerance is 5%"):
        audit(tolerance=0.05, baseline="priced")


def test_no_gate_passes_a_price_that_moves_with_a_column_that_restates_sex(loans):
    frame = loans.head(300).assign(title=lambda rows: rows.sex.map({"Male": "Mr", "Female": "Ms"}))

    def audit(loading):
        def price(rows):
            return 100 + rows.income + 0.01 * (rows.sex == "Male") + loading * (rows.title == "Mr")

        return evenhand.audit(price, frame, protected=["sex", "race"], tolerance="5%", max_rate=0.05, **ROWS_ONLY)

    assert audit(1).passed
    loaded = audit(30)
    assert loaded["sex"].flipped == 0
    assert not loaded.passed
    assert "undeclared-link:title" in [doubt["name"] for doubt in loaded.doubts]


def test_no_gate_passes_a_price_that_is_the_same_for_all(known):
    def flat(rows):
        return np.full(len(rows), 99.5)

    result = evenhand.audit(flat, known, protected="sex", tolerance="5%", max_flips=0, **ROWS_ONLY)
    assert not result.passed
    assert "constant-decision" in [doubt["name"] for doubt in result.doubts]


def test_frontier_climbs_to_the_rare_prices_that_pass_a_tolerance():
    """Fewer than one uniform row in a hundred thousand flips."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((50, 6)), columns=list("abcdef")).assign(sex=["f", "m"] * 25)

    def price(rows):
        return 100 + rows[list("abcdef")].sum(axis=1) * (rows.sex == "m")

    domain = {name: {"type": "real", "min": 0, "max": 1} for name in "abcdef"}
    result = evenhand.search(price, frame, protected="sex", tolerance=5.6, columns=domain, budget=5000)
    assert len(result.findings) > 100
    assert (result.findings[list("abcdef")].sum(axis=1) > 5.6).all()


def test_nobody_is_said_to_pay_more_where_the_changes_go_both_ways(known):
    def price(frame):
        loading = np.where(frame.income > known.income.median(), 1.2, 0.81)
        return 1000 * np.where(frame.sex == "Male", loading, 1) + frame.age

    result = evenhand.audit(price, known, protected="sex", tolerance="5%", **ROWS_ONLY)
    change = pd.Series(price(other_sex(known)) - price(known)).groupby(known.sex)
    assert change.mean().min() < 0
    errors = [group["standard_error"] for group in result.to_dict()["attributes"][0]["changes"]]
    assert errors == pytest.approx(change.sem().tolist(), rel=1e-4)
    assert result["sex"].rate == 1
    assert "pays more" not in said(result)
