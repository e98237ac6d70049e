"""Where the direct test cannot apply, every output says so first, and leads with the figures that can."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.report.conclusion import conclusion

CANNOT_APPLY = "The direct test cannot apply to sex"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    is_male = rng.random(2000) < 0.5
    hours = rng.normal(size=2000) + is_male
    skill = rng.normal(size=2000)
    hired = hours + skill + rng.normal(size=2000) > 1
    return pd.DataFrame({"hours": hours, "skill": skill, "sex": np.where(is_male, "M", "F"), "hired": hired * 1})


@pytest.fixture(scope="module")
def model(frame):
    return LogisticRegression().fit(frame[["hours", "skill"]], frame.hired)


def audit(model, frame, **options):
    defaults = {"protected": "sex", "target": "hired", "favourable": 1, "samples": 0, "budget": 0}
    return evenhand.audit(model, frame, **defaults | options)


def test_every_output_says_so_first_and_leads_with_impact_and_the_indirect_rate(model, frame, tmp_path):
    files = {"junit": tmp_path / "junit.xml", "markdown": tmp_path / "summary.md"}
    result = audit(model, frame, twins={"sex": {"shifts": ["hours"]}}, max_rate=0.01, out=tmp_path / "out", **files)
    approvals = frame.assign(approved=model.predict(frame[["hours", "skill"]])).groupby("sex").approved.mean()
    outputs = [str(result), *(path.read_text() for path in [tmp_path / "out" / "report.html", *files.values()])]
    for text in (" ".join(output.split()) for output in outputs):
        places = [text.index(words) for words in (CANNOT_APPLY, f"{approvals['F']:.1%} of F", "Indirect: an estimated")]
        assert places == sorted(places)
        assert "None of 2,000 people" not in text
    assert str(result).startswith(CANNOT_APPLY)


@pytest.mark.parametrize(
    ("limits", "tone", "title"),
    [
        ({}, "caution", "The direct test cannot apply: the model never sees sex"),
        ({"max_rate": 0.01}, "caution", "Gate passed, but the direct test cannot apply to sex"),
        ({"max_rate": 0.01, "min_impact_ratio": 0.8}, "bad", "Gate failed: an impact ratio is too low"),
        ({"min_impact_ratio": 0.2}, "good", "Gate passed: every limit is met"),
    ],
)
def test_a_pass_on_flips_alone_is_not_shown_as_good(model, frame, limits, tone, title):
    assert conclusion(audit(model, frame, **limits).to_dict()) == (tone, title)


def test_a_model_that_is_given_the_attribute_and_ignores_it(frame):
    text = " ".join(str(audit(lambda rows: (rows.hours > 1) * 1, frame)).split())
    assert text.startswith(f"{CANNOT_APPLY}: changing it changed nothing")
    assert "as shifts under [twins.sex]" in text


def test_only_the_unseen_attribute_is_called_blind(frame):
    frame = frame.assign(old=np.arange(len(frame)) % 2)
    model = LogisticRegression().fit(frame[["hours", "old"]], frame.hired | frame.old & (frame.skill > 0))
    text = " ".join(str(audit(model, frame, protected="sex,old")).split())
    assert text.startswith(f"{CANNOT_APPLY}: the model does not take it as input.")
    assert "would get another decision with a different old." in text


@pytest.mark.parametrize("generating", [{"samples": 2000}, {"budget": 4000, "realistic": False}])
def test_flips_among_generated_rows_show_that_the_direct_test_applies(frame, generating):
    frame = frame[(frame.hours < 1) | (frame.skill > -1)]

    def model(rows):
        is_in_pocket = (rows.hours > 1) & (rows.skill < -1)
        return ((rows.skill > 0) | is_in_pocket & (rows.sex == "M")) * 1

    result = audit(model, frame, **generating)
    assert result["sex"].rate == 0
    assert "cannot apply" not in str(result)


def test_a_tiny_group_does_not_set_the_printed_gap(model, frame):
    frame = frame.assign(sex=frame.sex.mask(frame.hours.rank() <= 5, "X"))
    rates = pd.Series(model.predict(frame[["hours", "skill"]])).groupby(frame.sex).mean()
    gap = f"approval gap by sex {100 * (rates.M - rates.F):.1f} points, among the groups that decide"
    assert gap in " ".join(str(audit(model, frame)).split())
