"""The model must repeat the answers on which a result rests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.cores.network import Network
from evenhand.errors import InterruptionWarning, ModelError
from tests import support
from tests.http_server import Server
from tests.support import Counted
from tests.trust.people import assert_undecided, audit, gated, people, rule

BIASED = rule(lambda rows: rows.sex == "M")


@pytest.mark.parametrize("seed", range(6))
def test_rare_noise_is_not_reported_as_flips(seed):
    rows = people(3000)
    rng = np.random.default_rng(seed)
    shaky = rows.income[[5, 900, 2100]]

    def model(asked):
        return np.where(asked.income.isin(shaky), rng.integers(2, size=len(asked)), rule()(asked))

    with pytest.raises(ModelError, match="answered differently"):
        audit(model, rows, seed=seed)


@pytest.mark.parametrize(("first", "last"), [(3, 99), (3, 3)], ids=["for good", "for a while"])
def test_a_model_that_falls_back_to_a_constant(first, last):
    """The first three calls are the opening probe, and the fourth holds the real rows."""

    def decide(rows):
        return rule()(rows) * (not first < model.calls <= last + 1)

    model = Counted(decide)
    with pytest.raises(ModelError, match="answered differently"):
        gated(model, people(), out="result")
    assert not list(Path().iterdir())


@pytest.fixture
def misread(monkeypatch):
    """A biased model, whose fast path has become blind to sex just after the opening probe."""
    rows = people().assign(outcome=BIASED)
    model = support.fitted(LogisticRegression(), rows, "outcome", scale=True)
    original = Network.twin_probabilities

    def without_twins(self, features, varied, table, index):
        return original(self, features, varied, table, np.repeat(index[:, :1], index.shape[1], axis=1))

    monkeypatch.setattr(Network, "twin_probabilities", without_twins)
    return model, rows.drop(columns="outcome")


def test_a_wrong_fast_path_gives_way_to_the_model(misread):
    model, rows = misread
    result = gated(model, rows, out="result")
    assert result["sex"].flipped == support.brute_force(model.predict, rows, {"sex": ["F", "M"]}).sum() > 0
    assert support.warning_codes(result) == {"fast-path"}
    assert not result.to_dict()["model"]["fast_path"]


def test_the_second_audit_does_not_spend_a_limit_twice(misread):
    with pytest.raises(ModelError, match="--no-fast-path"):
        gated(*misread, max_queries=100_000)


def test_a_search_does_not_report_what_only_its_fast_path_says(misread):
    with pytest.raises(ModelError, match="contradicted the fast path"):
        evenhand.search(*misread, protected="sex", budget=2000)


def test_a_resumed_gate_does_not_pass_on_the_shards_of_other_weights():
    rows = people(3000)
    state = {"favoured": [], "interrupts": True}

    def model(asked):
        are_uniform = len(asked) > 1000 and not asked.income.isin(rows.income).all()  # they follow the real rows
        if state["interrupts"] and are_uniform:
            raise KeyboardInterrupt
        return rule(lambda each: 9 * (each.income.isin(state["favoured"]) & (each.sex == "M")))(asked)

    options = {"max_flips": 0, "samples": 6000, "out": "result"}
    with pytest.warns(InterruptionWarning):
        gated(model, rows, **options)
    state["interrupts"] = False
    state["favoured"] = [rows.income.min()]
    with pytest.raises(ModelError, match="answered differently on 1 of 3,000 real rows"):
        gated(model, rows, resume=True, **options)
    assert gated(model, rows, resume=True, **options).gate["verdict"] == "failed"


def test_a_pass_is_confirmed_past_the_cache():
    server = Server(rule())
    try:
        assert gated(server.url(), people(), cache="answers.db").passed
        opening_probe = pd.concat(call.frame for call in server.calls).iloc[:800]
        rare = people().income[~people().income.isin(opening_probe.income)].iloc[0]
        server.predict = lambda rows: rule()(rows) ^ (rows.income == rare)
        with pytest.raises(ModelError, match="Asked again"):
            gated(server.url(), people(), cache="answers.db")
    finally:
        server.stop()


def test_without_room_for_the_confirmation_nothing_passes():
    model = Counted(rule(lambda rows: 0.02 * (rows.sex == "M")))
    needed = gated(model, people()).to_dict()["queries"]
    limit = needed["spent"] - needed["checks"]
    model.rows = 0
    assert_undecided(gated(model, people(), max_queries=limit), "unconfirmed")
    assert model.rows == limit


def titled(rows):
    return rows.assign(title=rows.sex.map({"F": "Ms", "M": "Mr"}), height=(rows.sex == "M") + rows.age / 500)


@pytest.mark.parametrize("decide", [BIASED, rule(), rule(lambda rows: rows.sex == "Hombre")])
@pytest.mark.full
def test_the_checks_cost_under_a_twentieth_of_a_default_audit(decide):
    model = Counted(decide)
    queries = evenhand.audit(model, titled(people(9000)), protected="sex", jobs=1, max_rate=0.05).to_dict()["queries"]
    assert model.rows == queries["spent"] <= queries["planned"]
    assert 0 < queries["checks"] < 0.05 * (queries["spent"] - queries["checks"] - queries["drivers"])
