import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.domain.realism.neighbours import Neighbours
from evenhand.domain.realism.scoring import Realism
from evenhand.strategies import STRATEGIES
from tests.support import cli, plan_for, twins_of

LINK = {"sex": {"links": {"relationship": {"Male": "Husband", "Female": "Wife"}}}}


def plan_of(frame, target):
    return plan_for(model=len, data=frame, protected="sex", target=target)


@pytest.mark.parametrize("size", [600, 20_000])
def test_unseen_real_rows_pass_and_uniform_ones_do_not(adult, size):
    plan = plan_of(adult, "income")
    realism = Realism(plan.schema, plan.rows[:size])
    assert realism.passes(plan.rows[size:]).mean() >= 0.95
    assert realism.passes(plan.schema.sample(2000, np.random.default_rng(0))).mean() < 0.01


def test_the_nearest_row_equals_brute_force(loans):
    frame = loans.assign(income=loans.income.mask(loans.index % 7 == 0))
    plan = plan_of(frame, "outcome")
    schema = plan.schema
    queries = np.vstack([plan.rows[:20], plan.schema.sample(100, np.random.default_rng(0))])
    gaps = np.abs(queries[:, None] - plan.rows)
    gaps = np.where(schema.is_category, gaps > 0, gaps / schema.span)
    gaps = np.where(np.isnan(gaps), np.isnan(queries[:, None]) != np.isnan(plan.rows), gaps)
    np.testing.assert_allclose(
        Neighbours(schema, plan.rows).distances(queries), gaps.mean(axis=2).min(axis=1), atol=1e-6
    )


@pytest.mark.full
def test_a_realistic_search_makes_people_who_could_exist(adult, boosted):
    options = {"protected": "sex", "target": "income", "twins": LINK, "budget": 8000}
    plausible, free = (evenhand.search(boosted, adult, realistic=on, **options).findings for on in (True, False))
    schooling = set(zip(adult.education, adult.education_num, strict=True))
    known = [
        np.mean([pair in schooling for pair in zip(rows.education, rows.education_num, strict=True)])
        for rows in (plausible, free)
    ]
    assert len(plausible) > 1000
    assert known[0] > 0.98 > known[1]
    assert plausible["_distance"].mean() < free["_distance"].mean()
    assert plausible["_realism"].min() > 0.03 > free["_realism"].median()
    for rows in (
        plausible,
        free,
        twins_of(plausible, ["sex", "relationship"]),
        twins_of(free, ["sex", "relationship"]),
    ):
        assert not (rows.sex + rows.relationship).isin(["FemaleHusband", "MaleWife"]).any()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.full
def test_constraints_and_realism_bind_every_strategy(strategy, loans, lender):
    rules = ["job = owner => age >= 30", "race = C => debts < 7"]
    options = {"protected": ["sex", "race"], "target": "outcome", "constraints": rules, "realistic": True}
    short = {"local_steps": 20} if hasattr(STRATEGIES[strategy], "local_steps") else {}
    findings = evenhand.search(lender, loans, strategy=strategy, budget=4000, set=short, **options).findings
    assert len(findings)
    assert (findings["_realism"] > 0).all()
    for rows in (findings, twins_of(findings, ["job", "age", "race", "debts"])):
        assert rows.query("(job == 'owner' and age < 30) or (race == 'C' and debts >= 7)").empty


def test_synthetic_rows_keep_types_and_dependencies(adult):
    made = evenhand.synthesise(adult.head(6000), 3000)
    assert made.dtypes.equals(adult.dtypes)
    assert (made.sex + made.relationship).isin(["FemaleHusband", "MaleWife"]).mean() < 0.01
    assert made.age.mean() == pytest.approx(adult.age.mean(), abs=1)
    assert len(made.merge(adult.head(6000).drop_duplicates())) < 0.05 * len(made)


def test_synthetic_rows_serve_as_seeds_and_as_a_file(loans, lender):
    class Fitted:
        def sample(self, count):
            return loans.head(count).assign(debts=3)

    options = {
        "protected": "sex",
        "target": "outcome",
        "strategy": "aequitas",
        "seeds": "synthetic",
        "set": {"local_steps": 0},
    }
    assert len(evenhand.search(lender, loans, **options).findings) > 20
    assert set(evenhand.search(lender, loans, synthesiser=Fitted(), **options).findings.debts) == {3}
    loans.to_csv("loans.csv", index=False)
    assert cli("synthesise", "loans.csv", "--rows", 50, "--out", "traffic.csv").status == 0
    assert pd.read_csv("traffic.csv").shape == (50, loans.shape[1])
