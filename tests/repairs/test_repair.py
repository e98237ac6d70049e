import json
import subprocess
import sys
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier

import evenhand
from evenhand.cores.onnx_export import to_onnx
from evenhand.models.adapters.linear import network_of
from evenhand.models.adapters.onnx import open_session
from evenhand.repairs import augmenting
from tests.support import ROWS_ONLY, brute_force, cli, fitted

QUICK = {"target": "outcome", "samples": 500, "budget": 2000}
ROLE = {"sex": {"links": {"role": {"Male": "husband", "Female": "wife"}}}}


@pytest.fixture(scope="module", autouse=True)
def small_searches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 300)
        yield


@pytest.fixture(scope="module")
def people(loans):
    spouse = np.where(loans.sex == "Male", "husband", "wife")
    return loans.assign(role=np.where(loans.index % 3, spouse, "single"))


@pytest.fixture(scope="module")
def coded(people):
    return people.assign(
        **{name: pd.factorize(people[name], sort=True)[0] for name in ("sex", "race", "job", "role", "outcome")}
    )


@pytest.fixture(scope="module")
def comparison(people, tmp_path_factory):
    network = MLPClassifier((8, 8), max_iter=30, learning_rate_init=0.01, random_state=0)
    model = fitted(network, people[:1000], "outcome", scale=True)
    out = tmp_path_factory.mktemp("repair")
    before = joblib.hash(model)
    options = {"protected": ["sex", "race"], "twins": ROLE, "favourable": "approved", "max_accuracy_loss": 30}
    result = evenhand.repair(model, people[:1000], holdout=people[1000:], out=out, **options, **QUICK)
    assert joblib.hash(model) == before
    return model, result, out


def by_method(result):
    return {repair["method"]: repair for repair in result.to_dict()["repairs"]}


def swap_roles(twin, original):
    spouse = np.where(twin.sex == "Male", "husband", "wife")
    return twin.assign(role=np.where(twin.role == "single", "single", spouse))


def test_the_table_equals_what_the_saved_models_do(comparison, people):
    model, result, out = comparison
    rows = people[1000:].drop(columns="outcome")
    truth = people.outcome[1000:]
    values = {"sex": ["Female", "Male"], "race": list("ABC")}
    applied = {name: repair for name, repair in by_method(result).items() if repair["applies"]}
    assert applied.keys() >= {"retrain", "twins", "blind", "average"}
    for repair in applied.values():
        saved = joblib.load(out / repair["model"])
        decisions = saved.predict(rows)
        assert repair["linked"]["flipped"] == brute_force(saved.predict, rows, values, swap_roles).sum()
        assert repair["direct"]["flipped"] == brute_force(saved.predict, rows, values).sum()
        assert repair["accuracy"] == pytest.approx(metrics.accuracy_score(truth, decisions))
        assert repair["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, decisions))
        assert repair["f1"] == pytest.approx(metrics.f1_score(truth, decisions, pos_label="approved"))
        assert repair["auc"] == pytest.approx(
            metrics.roc_auc_score(truth == "approved", saved.predict_proba(rows)[:, 0]), abs=1e-3
        )
        assert repair["changed"]["rows"] == (decisions != model.predict(rows)).sum()
    assert applied["blind"]["linked"]["flipped"] == applied["average"]["linked"]["flipped"] == 0
    assert applied["twins"]["linked"]["flipped"] < 0.3 * result.to_dict()["original"]["linked"]["flipped"]
    assert result.to_dict()["recommended"] in ("blind", "average")


def test_the_average_is_weighted_by_the_training_rows(comparison, people):
    model, result, _ = comparison
    rows = people[1000:1020].drop(columns="outcome")
    shares = people[:1000].value_counts(["sex", "race"], normalize=True)
    expected = sum(
        share * model.predict_proba(swap_roles(rows.assign(sex=sex, race=race), rows))
        for (sex, race), share in shares.items()
    )
    np.testing.assert_allclose(result.model("average").predict_proba(rows.drop(columns=["sex", "race"])), expected)


@pytest.mark.full
def test_a_repaired_model_is_audited_in_another_process(comparison, people):
    people.to_csv("people.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "evenhand",
        "audit",
        comparison[2] / "blind.joblib",
        "people.csv",
        "--protected",
        "race",
    ]
    done = subprocess.run(
        [*command, "--target", "outcome", "--samples", "0", "--budget", "0"], capture_output=True, text=True
    )
    assert done.stdout.startswith("The direct test cannot apply to race"), done.stderr
    assert "0 of 1,500" in done.stdout


def test_a_collapsed_repair_is_rejected_whatever_its_accuracy(loans, lender):
    def give_up(inputs, outcomes):
        return DummyClassifier().fit(inputs, outcomes)

    options = {"protected": "sex", "method": "twins", "train": give_up, "max_accuracy_loss": 100}
    result = evenhand.repair(lender, loans[:1000], holdout=loans[1000:], out="out", **options, **QUICK)
    repair = by_method(result)["twins"]
    assert (repair["flips"]["flipped"], repair["accepted"], result.to_dict()["recommended"]) == (0, False, None)
    assert "collapsed" in repair["reason"]
    assert Path("out/twins.joblib").exists()


@pytest.mark.full
def test_no_held_out_row_takes_part(loans, monkeypatch):
    train = loans[:1000]
    holdout = loans[1000:].assign(income=lambda rows: rows.income + 0.00123, job="pilot", debts=77)
    model = fitted(LogisticRegression(), train, "outcome", scale=True)
    fitted_on = []
    incomes_seen = []
    vote = augmenting.Vote
    search = augmenting.fresh_findings

    def training(inputs, outcomes):
        fitted_on.append(inputs)
        incomes_seen.append(inputs.income.to_numpy())
        return fitted(LogisticRegression(), inputs.assign(y=outcomes), "y", scale=True)

    def watched_vote(space, rows, *rest):
        incomes_seen.append(rows[:, 3])
        return vote(space, rows, *rest)

    def watched_search(study, *rest):
        incomes_seen.append(study.plan.rows[:, 3])
        return search(study, *rest)

    monkeypatch.setattr(augmenting, "Vote", watched_vote)
    monkeypatch.setattr(augmenting, "fresh_findings", watched_search)
    result = evenhand.repair(model, train, holdout=holdout, protected="sex", train=training, rounds=2, **QUICK)
    assert all(by_method(result)[method]["applies"] for method in ("retrain", "twins", "blind"))
    assert len(incomes_seen) == 7  # a vote, two searches, and four fits
    for incomes in incomes_seen:
        assert np.isin(train.income, incomes).all()
        assert not np.isin(holdout.income, incomes).any()
    for inputs in fitted_on:
        assert "pilot" not in set(inputs.job)
        assert inputs.debts.max() == 9


def test_the_output_says_what_remains_and_how_it_was_judged(loans):
    frame = loans.assign(height=(loans.sex == "Male") * 3 + np.random.default_rng(0).normal(size=len(loans)))
    joblib.dump(fitted(LogisticRegression(), frame, "outcome", scale=True), "model.joblib")
    frame.to_csv("rows.csv", index=False)
    flags = "--protected sex --target outcome --favourable approved --method blind --samples 100 --max-accuracy-loss 9"
    said = " ".join(cli("repair", "model.joblib", "rows.csv", *flags.split()).out.split())
    assert "The flips are gone" in said
    assert "Between sex groups, the approval gap " in said
    assert "A proxy remains: other columns predict sex with an AUC of 0.9" in said
    assert "judged against a plain, unrepaired refit" in said


def test_a_network_file_is_repaired_into_onnx(coded):
    inputs = coded.drop(columns="outcome")
    network = network_of(
        MLPClassifier((8, 8), max_iter=60, learning_rate_init=0.01, random_state=0).fit(inputs, coded.outcome)
    )
    Path("model.onnx").write_bytes(to_onnx(network))
    twins = {"sex": {"links": {"role": {1: 0, 0: 2}}}}
    result = evenhand.repair("model.onnx", coded, protected=["sex", "race"], twins=twins, out="out", **QUICK)
    for name in ("blind", "average"):
        session = open_session(Path(f"out/{name}.onnx").read_bytes(), 1)

        def decide(rows, session=session):
            return session.run(None, {"x": rows.to_numpy("float32")})[0][:, 0] > 0.5

        def link(twin, original):
            return twin.assign(role=np.where(twin.role == 1, 1, 2 - 2 * twin.sex))

        assert not brute_force(decide, inputs, {"sex": [0, 1], "race": [0, 1, 2]}, link).any()
        assert (decide(inputs) == coded.outcome).mean() > 0.8
    assert all(by_method(result)[name]["model"] == f"{name}.onnx" for name in ("retrain", "twins"))
    assert by_method(result)["twins"]["judged_against"] == "refit"


OTHERS = {
    "lightgbm": lambda x, y: lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, y), 20
    ),
    "xgboost": lambda x, y: xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(x, y), 10),
    "catboost": lambda x, y: CatBoostClassifier(20, verbose=0, thread_count=1, allow_writing_files=False).fit(x, y),
    "own cut-off": lambda x, y: FixedThresholdClassifier(LogisticRegression(max_iter=500), threshold=0.2).fit(x, y),
    "regressor": lambda x, y: Ridge().fit(x, y),
}


@pytest.mark.parametrize("kind", OTHERS)
@pytest.mark.full
def test_other_kinds_of_model(kind, coded):
    model = OTHERS[kind](coded.drop(columns="outcome"), coded.outcome)
    options = {"protected": "sex", "method": "twins,blind,average", "threshold": 0.5 if kind == "regressor" else None}
    result = evenhand.repair(model, coded, **options, **QUICK)
    repairs = by_method(result)
    original = result.to_dict()["original"]
    assert [repair["reason"] for repair in repairs.values() if not repair["applies"]] == []
    assert (
        repairs["blind"]["flips"]["flipped"]
        == repairs["average"]["flips"]["flipped"]
        == 0
        < original["flips"]["flipped"]
    )
    assert repairs["average"]["approval"] == pytest.approx(original["approval"], abs=0.06)


def test_a_score_function_on_an_array_is_judged_as_an_audit_judges_it(coded):
    def score(rows):
        return 900 - 5 * rows[:, 3] - 40 * rows[:, 1] + 0.5

    options = {"protected": [1], "target": 6, "threshold": 620, "samples": 0, "budget": 0}
    train = coded.to_numpy()[:1000]
    test = coded.to_numpy()[1000:]
    audit = evenhand.audit(score, test, out="out", **options)
    result = evenhand.repair(score, train, holdout=test, method="average", **options)
    assert result.to_dict()["original"]["accuracy"] == audit.to_dict()["quality"]["accuracy"] > 0.7
    assert by_method(result)["average"]["flips"]["flipped"] == 0
    assert evenhand.verify("out", score) == []


def test_a_function_says_which_methods_cannot_apply(loans, lender):
    result = evenhand.repair(lambda rows: lender.predict(rows), loans, protected="sex", **QUICK)
    repairs = by_method(result)
    assert "--train" in repairs["retrain"]["reason"]
    assert "only labels" in repairs["average"]["reason"]
    assert "dense network" in repairs["neurons"]["reason"]
    assert evenhand.audit(result.model("blind"), loans, protected="sex", target="outcome", **ROWS_ONLY).flips.empty


@pytest.mark.full
def test_a_pytorch_module(coded):
    from tests.networks import torch_modules

    frame = coded[["sex", "race", "debts", "income", "outcome"]].assign(income=lambda rows: (rows.income - 50) / 15)
    result = evenhand.repair(torch_modules()["residual"], frame, protected="sex", method="twins,blind,average", **QUICK)
    repairs = by_method(result)
    assert [repair["reason"] for repair in repairs.values() if not repair["applies"]] == []
    assert repairs["twins"]["model"] == "twins.onnx"
    assert repairs["twins"]["accuracy"] > 0.75
    assert repairs["average"]["flips"]["flipped"] == 0


def rows_added_by_retraining(loans, lender, **search):
    fitted_on = []

    def training(inputs, outcomes):
        fitted_on.append(inputs)
        return lender

    options = {"protected": "sex", "method": "retrain", "train": training}
    evenhand.repair(lender, loans[:1000], holdout=loans[1000:], **options, **QUICK, **search)
    return fitted_on[0][1000:]


@pytest.mark.parametrize(
    "search",
    [
        {"strategy": "eidig", "seeds": "fipser", "n_seeds": 20, "set": {"local_steps": 5}},
        {"strategy": "eidig", "seeds": "uniform", "n_seeds": 20, "set": {"local_steps": 5}},
        {"strategy": "random", "realistic": True},
    ],
)
@pytest.mark.full
def test_retrain_adds_the_findings_of_the_search_that_was_asked_for(loans, lender, search):
    added = rows_added_by_retraining(loans, lender, **search)
    # A search pays for its set-up checks from the same budget, so it may end a little sooner than the repair's.
    alone = evenhand.search(lender, loans[:1000], protected="sex", target="outcome", budget=2000, **search).findings
    columns = ["age", "race", "income", "debts", "job"]
    assert 0 < len(alone) <= len(added) / 2 <= 1.5 * len(alone)
    if search["strategy"] == "eidig":
        assert set(added[columns].itertuples(index=False)) == set(alone[columns].itertuples(index=False))


@pytest.mark.full
def test_the_command_passes_the_search_s_flags_to_retrain(files):
    flags = ["--protected", "sex", "--method", "retrain", "--strategy", "aequitas", "--set", "local_steps=3"]
    [repair] = json.loads(cli("repair", *files, *flags, "--json").out)["repairs"]
    assert "findings of aequitas" in repair["note"]


def test_retrain_says_so_if_its_search_cannot_run(loans, lender):
    options = {"protected": "sex", "method": "retrain", **QUICK}
    with pytest.raises(evenhand.ConfigError, match="Did you mean 'eidig'"):
        evenhand.repair(lender, loans, strategy="eidgi", **options)
    result = evenhand.repair(lender, loans, strategy="eidig", labels_only=True, **options)
    assert "needs gradients" in by_method(result)["retrain"]["reason"]
