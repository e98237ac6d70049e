import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import evenhand
from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.models.adapters.network import NetworkModel
from tests.support import ROWS_ONLY, cli


def test_severity_counts_the_score_bins_of_all_twins(loans, lender):
    options = {"protected": "age", "target": "outcome", "strategy": "dice", "n_seeds": 5, "set": {"local_steps": 3}}
    findings = evenhand.search(lender, loans, **options).findings.head(10)
    assert len(findings) == 10
    for at in range(10):
        scores = lender.predict_proba(findings.iloc[[at] * 40].assign(age=range(20, 60)))[:, 1]
        counts = np.histogram(scores, np.linspace(0, 1, 41))[0]
        assert findings["_qid"].iloc[at] == pytest.approx(np.log2(np.count_nonzero(counts)))
        assert findings["_qid_entropy"].iloc[at] == pytest.approx(entropy(counts, base=2))


def test_a_planted_neuron_is_named():
    # The second layer amplifies sex, and its third neuron is the gate that lets that through.
    first = Layer(np.array([[1.0, 0], [0, 0.01]]), np.zeros(2), "relu")
    second = Layer(np.array([[1.0, 0, 0.3], [0, 100, 0]]), np.zeros(3), "relu")
    third = Layer(np.array([[1.0, 0], [0, 0.3], [0, 0.3]]), np.array([0, -0.9]), "relu")
    network = Network([first, second, third, Layer(np.ones((2, 1)), np.array([-16.5]))])
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 30, 2000), "sex": rng.integers(2, size=2000)})
    frame["y"] = (frame.x > 16) * 1
    result = evenhand.explain(NetworkModel(network, "network"), frame, protected="sex", target="y", neurons=True)
    found = result.to_dict()["neurons"]
    assert found["layer"] == 2
    assert found["chosen_on"] > 10 < found["judged_on"]
    cured = [each for each in found["mitigations"] if each["still_flip"] == 0]
    assert [each["neuron"] for each in cured] == [3]
    assert "hidden layer 2" in str(result)


def test_one_person_beside_their_twins(loans, lender):
    people = loans.assign(key=[f"A-{at}" for at in range(len(loans))])
    flip = evenhand.audit(lender, people, protected="sex", target="outcome", id="key", **ROWS_ONLY).flips.iloc[0]
    joblib.dump(lender, "model.joblib")
    people.to_csv("people.csv", index=False)
    command = ["explain", "model.joblib", "people.csv", "--protected", "sex", "--target", "outcome"]
    said = " ".join(cli(*command, "--id", "key", "--row", flip.key).out.split())
    assert (
        f"With sex {flip['twin.sex']} instead of {flip.sex}, and all else equal, it would get {flip._twin_decision}"
        in said
    )
    assert f"gets {flip._decision}" in cli(*command, "--row", flip._row).out
    assert "no row 'B-1'" in cli(*command, "--id", "key", "--row", "B-1").err
