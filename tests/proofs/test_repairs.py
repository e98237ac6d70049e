"""A repair can prove its recommendation."""

import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier

import evenhand
from tests.support import fitted, loans, warning_codes

pytestmark = pytest.mark.full

FRAME = loans(900)
LINKED = FRAME.assign(role=FRAME.sex.map({"Male": "Husband", "Female": "Wife"}).where(FRAME.debts > 3, "Single"))
ROLES = {"sex": {"links": {"role": {"Male": "Husband", "Female": "Wife"}}}}
OPTIONS = {"target": "outcome", "samples": 0, "budget": 300, "max_accuracy_loss": 50, "time": 5}


@pytest.fixture(autouse=True)
def small_searches(monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 100)


@pytest.mark.parametrize("method", ["blind", "average"])
def test_a_repair_that_overwrites_the_twins_is_proved_whatever_its_model(method):
    model = fitted(KNeighborsClassifier(), LINKED, "outcome", scale=True)
    result = evenhand.repair(model, LINKED, protected="sex", twins=ROLES, method=method, prove=True, **OPTIONS)
    assert (result.proof["verdict"], result.proof["method"]) == ("none", "overwritten")
    assert f"Proof for {method}" in str(result)
    # It overwrites only what it was made for.
    for other in (
        {"protected": "race"},
        {"protected": "sex", "twins": {"sex": {"links": {"job": {"Male": "owner", "Female": "nurse"}}}}},
    ):
        with pytest.raises(evenhand.ConfigError, match="A repaired model answers through code of its own"):
            evenhand.prove(result.model(), LINKED, target="outcome", **other)


def test_a_retrained_model_gets_the_proof_that_it_would_get_alone():
    model = fitted(GradientBoostingClassifier(n_estimators=12, random_state=0), FRAME, "outcome")
    result = evenhand.repair(model, FRAME, protected="sex", method="twins", prove=True, **OPTIONS)
    alone = evenhand.prove(result.model(), FRAME, protected="sex", target="outcome").proof
    assert (result.proof["verdict"], result.proof["method"]) == (alone["verdict"], "bounds")
    assert result.proof["gap"]["bound"] == pytest.approx(alone["gap"]["bound"])
    assert "Proof for the recommended repair" in result._repr_html_()


def test_a_repair_that_cannot_be_proved_is_kept_with_a_warning():
    model = fitted(KNeighborsClassifier(), FRAME, "outcome", scale=True)
    result = evenhand.repair(model, FRAME, protected="sex", method="twins", prove=True, **OPTIONS)
    assert result.proof is None
    assert "unproved" in warning_codes(result)
    assert result.model("twins") is not None
