"""A proof as a user meets it: the gate, the doubts, the folder, an interruption and a cluster."""

import json
import os
import signal
from pathlib import Path
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand.proofs import reading, tallies
from evenhand.report import proofs
from tests.support import cli, fitted, loans
from tests.workers.test_scale import cluster

pytestmark = pytest.mark.full

FRAME = loans()
PROVE = ["prove", "model.joblib", "loans.csv", "--protected", "sex", "--target", "outcome"]
OPTIONS = {"protected": "sex", "target": "outcome"}


@pytest.fixture(scope="module")
def small():
    return fitted(GradientBoostingClassifier(n_estimators=15, random_state=0), FRAME, "outcome")


@pytest.fixture(scope="module")
def large():
    return fitted(RandomForestClassifier(30, random_state=0), FRAME, "outcome")


@pytest.fixture
def saved(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(small, "model.joblib")
    FRAME.to_csv("loans.csv", index=False)


def test_each_limit_passes_fails_or_stays_undecided(saved, large):
    proof = json.loads(cli(*PROVE, "--json").out)["proof"]
    for flag, figure in (("--max-gap", proof["gap"]["found"]), ("--max-rate", proof["rate"]["upper"])):
        assert cli(*PROVE, flag, figure * 1.001).status == 0
        assert cli(*PROVE, flag, figure * 0.999).status == 1
    failed = cli(*PROVE, "--max-flips", 0, "--junit", "gate.xml", "--markdown", "gate.md")
    assert failed.status == 1
    assert "some row flips" in ElementTree.parse("gate.xml").find(".//failure").get("message")
    assert Path("gate.md").read_text().startswith("## evenhand: Gate failed")

    joblib.dump(large, "model.joblib")
    assert cli(*PROVE, "--time", 1e-6, "--max-gap", 0.99).status == 3
    assert cli(*PROVE, "--time", 1e-6, "--max-rate", 0.5).status == 3


def test_whoever_flips_has_a_score_in_the_range_at_risk(small):
    gap = evenhand.prove(small, FRAME, **OPTIONS, favourable="approved", threshold=0.7).proof["gap"]
    ((low, high),) = gap["at_risk"]
    scores = small.predict_proba(FRAME)[:, 0]
    of_twins = small.predict_proba(FRAME.assign(sex=FRAME.sex.map({"Male": "Female", "Female": "Male"})))[:, 0]
    is_protected = (scores < low) | (scores > high)
    flips = (scores >= 0.7) != (of_twins >= 0.7)
    assert flips.any()
    assert not (flips & is_protected).any()
    assert gap["real"]["protected"] == is_protected.sum() > 0


def test_verify_rescores_the_witnesses(saved):
    assert cli(*PROVE).status == 0
    verified = cli("verify", "evenhand-prove")
    assert verified.status == 0
    assert "witness of a flip" in verified.out
    assert "witness of the gap" in verified.out
    assert evenhand.load("evenhand-prove").witnesses["_shows"].tolist() == ["flip", "gap"]
    assert "The largest gap found" in Path("evenhand-prove/report.html").read_text()
    other = fitted(GradientBoostingClassifier(n_estimators=25, random_state=0), FRAME, "outcome")
    assert any("as far apart as stated" in problem for problem in evenhand.verify("evenhand-prove", other))


def test_a_redacted_proof_holds_no_row(saved):
    assert cli(*PROVE, "--redact").status == 0
    stored = json.loads(Path("evenhand-prove/result.json").read_text())
    assert stored["proof"]["verdict"] == "exists"
    assert "witness" not in json.dumps(stored["proof"])
    assert not Path("evenhand-prove/witnesses.parquet").exists()


def test_an_undeclared_link_holds_back_a_pass():
    frame = FRAME.assign(title=FRAME.sex.map({"Male": "Mr", "Female": "Ms"}))
    by_title = fitted(DecisionTreeClassifier(max_depth=4), frame.assign(sex=np.roll(frame.sex, 1)), "outcome")
    result = evenhand.prove(by_title, frame, **OPTIONS, max_flips=0)
    assert (result.proof["verdict"], result.gate["verdict"]) == ("none", "undecided")
    assert [doubt["name"] for doubt in result.doubts] == ["undeclared-link:title"]
    linked = {"sex": {"links": {"title": {"Male": "Mr", "Female": "Ms"}}}}
    assert evenhand.prove(by_title, frame, **OPTIONS, twins=linked).proof["verdict"] == "exists"


def test_other_codes_than_in_training_hold_back_a_pass():
    frame = FRAME[["income", "debts"]].assign(sex=(FRAME.sex == "Male").astype(int))
    model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(frame, FRAME.outcome)
    result = evenhand.prove(model, frame.assign(sex=frame.sex + 1), protected="sex", max_flips=0)
    assert (result.proof["verdict"], result.gate["verdict"]) == ("none", "undecided")
    assert [doubt["name"] for doubt in result.doubts] == ["no-effect:sex"]


def test_real_flips_outside_the_declared_domain_hold_back_a_pass(small):
    result = evenhand.prove(small, FRAME, **OPTIONS, columns={"income": {"type": "real", "max": 20}}, max_flips=0)
    assert (result.proof["verdict"], result.gate["verdict"]) == ("none", "undecided")
    assert [doubt["name"] for doubt in result.doubts] == ["outside-domain"]


def test_a_model_that_is_misread_is_refused(small, monkeypatch):
    monkeypatch.setattr(reading, "without_factor", lambda link: (1.001, link))
    with pytest.raises(evenhand.ConfigError, match="contradict evenhand's reading"):
        evenhand.prove(small, FRAME, **OPTIONS)


def test_ctrl_c_amid_the_bookkeeping_leaves_sound_bounds(small, monkeypatch):
    finished = evenhand.prove(small, FRAME, **OPTIONS).proof
    close = tallies.FlipTally._close

    def close_and_interrupt(tally, records):
        close(tally, records)
        if (records["low"] == 1).any():
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(tallies.FlipTally, "_close", close_and_interrupt)
    with pytest.warns(UserWarning, match="interrupted. The bounds hold"):
        result = evenhand.prove(small, FRAME, **OPTIONS, max_rate=1)
    rate = result.proof["rate"]
    assert 0 < rate["lower"] <= finished["rate"]["upper"] <= rate["upper"] * (1 + 1e-9)
    assert result.gate["verdict"] == "undecided"


def test_a_cluster_proves_the_same(small):
    here = evenhand.prove(small, FRAME, **OPTIONS, jobs=1).proof
    with cluster() as address:
        there = evenhand.prove(small, FRAME, **OPTIONS, cluster=address).proof
    assert there["ending"] == "finished"
    assert there["rate"] == pytest.approx(here["rate"])
    assert there["gap"]["found"] == pytest.approx(here["gap"]["found"])


def test_printed_bounds_still_hold_and_show_their_side_of_the_limit():
    rng = np.random.default_rng(0)
    for low, high in np.sort(10 ** rng.uniform(-14, 3, (200, 2))):
        limit = rng.choice([low, high]) * (1 + rng.choice([-1e-9, 0, 1e-9]))
        shown = pd.to_numeric([end.replace(",", "") for end in proofs.bounds_beside([low, high], limit)])
        assert shown[0] <= low * (1 + 1e-15)
        assert shown[1] >= high * (1 - 1e-15)
        assert limit in (low, high) or (shown > limit).tolist() == [low > limit, high > limit]
